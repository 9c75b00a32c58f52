"""One table gives the same answers in every layout."""

import gzip
import random
from dataclasses import astuple, replace

import pytest

from tests.support.layouts import DELIMITED, LAYOUTS, TEXT, distinct_ratings
from tests.support.ratings import opened, plain_shape, sample_rows, saved
from whitebox_daemon.tables.files import text
from whitebox_daemon.tables.files.layouts import npz
from whitebox_daemon.tables.files.layouts.json_files import cursor
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec

ROWS = distinct_ratings()


@pytest.fixture
def rng(request, monkeypatch):
    """Files are read in tiny pieces, so that every kind of boundary is met."""
    generator = random.Random(request.node.name)
    monkeypatch.setattr(text, "BLOCK_BYTES", generator.choice([300, 4000]))
    monkeypatch.setattr(cursor, "WINDOW_CHARS", generator.choice([40, 500, 9000]))
    monkeypatch.setattr(npz, "_PIECE", generator.choice([17, 64]))
    return generator


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_table_and_its_samples_are_read_back(layout, seed, rng, tmp_path):
    rows = distinct_ratings(rng.choice([150, 300, 700]), rng.random())
    table = opened(saved(tmp_path / "ratings", LAYOUTS[layout](rows)))
    assert table.scan() == plain_shape(rows)
    is_rated = table.reading().columns["rating"] is not None
    assert is_rated != (layout in ("lists", "lists in a field", "pandas' lists", "nested ids"))
    with table.sampler(tmp_path) as sampler:
        found = sample_rows(sampler.draw(SampleSpec()).path)[1]
        assert sorted((int(u), int(i), float(r)) for u, i, r in found) == sorted(
            (user, item, rating if is_rated else 1) for user, item, rating in rows
        )
        sample = sampler.draw(SampleSpec(0.7, 0.8, seed=seed, native=True))
        again = opened(sample.path)
        assert replace(again.scan(), storage=None) == sample.shape
        assert again.reading() == table.reading()


@pytest.mark.parametrize("layout", ["pivot", "blocks", "lists", "csr", "nested", "Matrix Market"])
def test_the_counts_behind_remedies(layout, tmp_path):
    subsets = opened(saved(tmp_path / "ratings", LAYOUTS[layout](ROWS))).subsets()
    assert subsets.users[-1][1:] == subsets.items[-1][1:] == astuple(plain_shape(ROWS))[:5]


SAVED = {
    "CRLF and a BOM": lambda content: content.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda content: content.encode("utf-16"),
    "gzip, no last newline": lambda content: gzip.compress(content.rstrip().encode()),
}
TYPED = {
    "tabs": lambda content: content.replace(",", "\t"),
    "decimal commas": lambda content: content.replace(",", ";").replace(".", ","),
    "a title": lambda content: f"Our ratings of 2024:\n\n{content}\n\n",
    "a padded title": lambda content: f"Exported,2024-01-31,,\n,,,\n{content}",
    "trailing separators": lambda content: content.replace("\n", ",\n"),
    "spaces after commas": lambda content: content.replace(",", ", "),
}


@pytest.mark.parametrize("layout", TEXT)
def test_as_people_save_them(layout, tmp_path, subtests):
    content = TEXT[layout](ROWS)
    for name, change in (SAVED | TYPED if layout in DELIMITED else SAVED).items():
        with subtests.test(name):
            assert opened(saved(tmp_path / name, change(content))).scan() == plain_shape(ROWS)


@pytest.mark.parametrize("layout", ["pivot", "blocks", "lists", "a user on each line"])
def test_scans_of_a_growing_file_agree_with_fresh_ones(layout, rng, tmp_path):
    lines = LAYOUTS[layout](ROWS).splitlines(keepends=True)
    for count in sorted(rng.sample(range(12, len(lines)), 4)):
        path = saved(tmp_path / "ratings", "".join(lines[:count]))
        assert opened(path, tmp_path / "cache").scan() == opened(path).scan()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_damaged_file_gives_a_shape_or_an_error(layout, rng, tmp_path):
    whole = saved(tmp_path / "ratings", LAYOUTS[layout](ROWS[:60])).read_bytes()
    for faults in (1, 3, 20):
        content = bytearray(whole)
        for at in rng.choices(range(len(content)), k=faults):
            content[at : at + rng.randrange(3)] = rng.choices(b'",\\\n \xff{}[]:1e-', k=2)
        table = opened(saved(tmp_path / "ratings", bytes(content)), max_rejected_share=0.9)
        try:
            with table.sampler(tmp_path) as sampler:
                assert sampler.draw(SampleSpec(native=True)).shape.ratings == table.scan().ratings
        except WhiteboxError as error:
            assert "\n" not in str(error)
