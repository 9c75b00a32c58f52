"""Regular blocks skip the parsers. Whatever the bytes, the answer must be the parsers' own."""

import json
import random
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.ratings import lines, opened, plain_shape, sample_rows, saved, some_ratings
from whitebox_daemon.tables.arrays import texts
from whitebox_daemon.tables.cells import Texts
from whitebox_daemon.tables.files import jsonlines
from whitebox_daemon.tables.files.delimited import Delimited
from whitebox_daemon.tables.files.text import recognize_text
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.table import SampleSpec

ROWS = some_ratings(30)
NAMES = ["user", "item", "rating", "timestamp"]


def parsed(found, block):
    batch = found._parse(block, "native")
    checked, rows = batch.checked, batch.checked.rows
    ids = [column.decoded().to_pylist() for column in (rows.user, rows.item)]
    ratings = list(map(float, rows.rating.decoded().to_pylist()))
    native = rows.extras["native"].to_pylist()
    return ids, ratings, native, checked.rejected, checked.first_rejected, batch.lines


def damaged(text, rng):
    pieces = [*'",\\\n \t{}:0.e-é', "", "", "null", '\\"', "\\u00e9", "\\N"]
    for _ in range(rng.choice([0, 1, 1, 1, 2])):
        at = rng.randrange(len(text) - 1)
        text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(3) : -1] + "\n"
    return text.encode()


@pytest.mark.parametrize("seed", range(8))
def test_json_lines_like_the_first_are_read_as_the_decoder_reads_them(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    spell = rng.choice([int, str, "é{}, x".format])
    keys, separators = rng.sample([*NAMES, "noté"], 5), rng.choice([None, (",", ":")])
    objects = [
        dict(zip([*NAMES, "noté"], [spell(user), item, rating, at, "a/b"], strict=True))
        for user, item, rating, at in ROWS[:6]
    ]
    text = "".join(
        json.dumps({key: each[key] for key in keys}, separators=separators, ensure_ascii=False)
        + "\n"
        for each in objects
    )
    path = saved(tmp_path / "r.jsonl", text)
    found = jsonlines.JsonLines.recognize(
        recognize_text(path, path.stat().st_size, "utf-8"), text.splitlines(), Columns()
    )
    assert jsonlines.values_by_key(text.encode(), NAMES[:2], NAMES[2:])
    blocks = [damaged(text, rng) for _ in range(60)]
    quickly = [parsed(found, block) for block in blocks]
    monkeypatch.setattr(jsonlines, "values_by_key", lambda *_: None)
    assert quickly == [parsed(found, block) for block in blocks]


@pytest.mark.parametrize("separator", [",", "\t", "::", " "])
def test_regular_lines_are_split_as_the_parsers_split_them(separator, tmp_path, monkeypatch):
    rng, text = random.Random(separator), lines([NAMES, *ROWS[:6]], separator)
    table = opened(saved(tmp_path / "r.csv", text))
    table.scan()
    found = table._files._scan.first().format
    blocks = [damaged(text, rng) for _ in range(60)]
    quickly = [parsed(found, block) for block in blocks]
    monkeypatch.setattr(Delimited, "_directly", lambda *_: None)
    assert quickly == [parsed(found, block) for block in blocks]


def test_texts_that_differ_in_one_or_two_bytes_have_different_hashes():
    values = {"\0" * length for length in range(140)}
    for first in range(0, 136, 3):
        for second in (7, 15, 63, 71):
            for pair in ("01", "10", "19", "91", "22"):
                spelt = list("5" * 136)
                spelt[first], spelt[second] = pair
                values.add("".join(spelt))
    values = sorted(values, key=len)
    hashes = Texts.of(texts(values)).hashes
    assert len(np.unique(hashes)) == len(values)
    for count in (1, 9, 17, 66):
        assert Texts.of(texts(values[:count])).hashes.tolist() == hashes[:count].tolist()


@pytest.mark.parametrize("odd", [None, "007", "00", "1a", "-1", "", "123456789", "1:", "/1", "é"])
def test_texts_are_taken_as_numbers_only_if_spelt_as_those_are(odd):
    numbers = [0, *(10**power + step for power in range(8) for step in (-1, 0, 1)), 10**8 - 1]
    found = Texts.of(texts([*map(str, numbers), *([] if odd is None else [odd])])).numbers
    assert (found and found.array.to_pylist()) == (numbers if odd is None else None)


def test_an_id_is_the_same_whichever_type_a_part_gives_it(tmp_path):
    rows = [(user << 40, -item, rating) for user, item, rating, _ in some_ratings()]
    kinds = [pa.int64(), pa.float64(), pa.string()]
    (folder := tmp_path / "parts").mkdir()
    for at, kind in enumerate(kinds):
        users, items, ratings = map(pa.array, zip(*rows[at :: len(kinds)], strict=True))
        columns = [users.cast(kind), items.cast(kind), ratings]
        pq.write_table(pa.table(columns, NAMES[:3]), folder / f"{at}.parquet")
    table = opened(folder)
    assert table.scan() == replace(plain_shape(rows), largest_item_id=0)
    with table.sampler(tmp_path) as sampler:
        assert len(sample_rows(sampler.draw(SampleSpec()).path)[1]) == len(rows)
