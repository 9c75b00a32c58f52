"""Seeded random tables, read in tiny blocks so that every kind of boundary is met."""

import contextlib
import csv
import gzip
import io
import random
from collections import Counter

import numpy as np
import pytest

from tests.support.ratings import lines, opened, plain_shape, sample_rows, saved, some_ratings
from whitebox_daemon.tables.degrees import Degrees
from whitebox_daemon.tables.files import text
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec


@pytest.fixture
def rng(request, monkeypatch):
    generator = random.Random(request.param)
    monkeypatch.setattr(text, "BLOCK_BYTES", generator.choice([97, 500, 4000]))
    return generator


def odd_text(rng):
    return "".join(["<", *rng.choices('ab07é漢 ,;\t|"\n', k=rng.choice([1, 3, 7, 20])), ">"])


@pytest.mark.parametrize("rng", range(40), indirect=True)
def test_what_a_csv_writer_wrote_is_read_back(rng, tmp_path):
    users, items = ([odd_text(rng) for _ in range(15)] for _ in range(2))
    rows = [(rng.choice(users), rng.choice(items), str(rng.randint(0, 5))) for _ in range(80)]
    order = rng.sample(range(4), 4)
    written = io.StringIO()
    csv.writer(
        written,
        delimiter=rng.choice(",;\t|"),
        quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    ).writerows(
        [row[at] for at in order]
        for row in [("user", "item", "rating", "note"), *((*row, odd_text(rng)) for row in rows)]
    )
    content = written.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    table = opened(saved(tmp_path / "r.csv", rng.choice([bytes, gzip.compress])(content)))
    assert table.scan() == plain_shape(rows)
    with table.sampler(tmp_path) as sampler:
        assert sample_rows(sampler.draw(SampleSpec()).path)[1] == rows


@pytest.mark.parametrize("rng", range(15), indirect=True)
def test_scans_of_a_growing_file_agree_with_fresh_ones(rng, tmp_path):
    rows = [row if rng.random() < 0.95 else row[:1] for row in some_ratings(150, rng.random())]
    whole = lines([("user", "item", "rating", "time"), *rows]).replace("\n", rng.choice("\n\r"))
    content = whole.replace("\r", "\r\n").encode(rng.choice(["utf-8", "utf-16"]))
    for size in sorted(rng.sample(range(200, len(content), 2), 6)):
        path = saved(tmp_path / "r.csv", content[:size])
        followed = opened(path, tmp_path / "cache", max_rejected_share=0.9).scan()
        assert followed == opened(path, max_rejected_share=0.9).scan()


@pytest.mark.parametrize("rng", range(60), indirect=True)
def test_a_damaged_file_gives_a_shape_or_one_line_of_error(rng, tmp_path):
    rows = some_ratings(30)
    as_json = "".join(f'{{"user": {u}, "item": "{i}", "rating": {r}}}\n' for u, i, r, _ in rows)
    content = bytearray(
        rng.choice([lines(rows), lines(rows, "::"), lines(rows, " "), as_json]), "ascii"
    )
    for _ in range(rng.choice([1, 5, 100])):
        at = rng.randrange(len(content))
        content[at : at + rng.randrange(3)] = rng.choices(b'",\\\n\r \0\xff\xc3{:1e-', k=2)
    table = opened(saved(tmp_path / "r.csv", bytes(content)), max_rejected_share=0.9)
    with contextlib.suppress(WhiteboxError), table.sampler(tmp_path) as sampler:
        shape = table.scan()
        assert max(shape.users, shape.items) <= shape.ratings <= len(content.splitlines())
        assert len(sample_rows(sampler.draw(SampleSpec()).path)[1]) == shape.ratings
        assert all(dated.shape.ratings <= shape.ratings for dated in table.backfill())


@pytest.mark.parametrize("seed", range(5))
def test_degrees_count_like_a_counter(seed):
    rng = np.random.default_rng(seed)
    # Alike in their low bits, so that they collide.
    pool = rng.integers(1, 2**54, 30_000, dtype=np.uint64) << np.uint64(10)
    degrees, counter = Degrees(), Counter()
    for size in (0, 1, 50, 20_000, 20_000):
        hashes = rng.choice(pool, size)
        new = degrees.add(hashes, np.ones(size, np.int64))
        assert sorted(hashes[new].tolist()) == sorted(set(hashes.tolist()) - set(counter))
        counter.update(hashes.tolist())
    hashes, counts = degrees.items()
    assert dict(zip(hashes.tolist(), counts.tolist(), strict=True)) == counter
    assert len(degrees) == len(counter)
    assert counts[np.argsort(degrees.ranks(hashes))].tolist() == sorted(counts, reverse=True)
