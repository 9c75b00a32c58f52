"""The same ratings give the same answers from every source. For Spark, see sql/test_spark.py."""

import stat
from collections import Counter
from dataclasses import astuple, replace
from functools import partial
from itertools import product
from uuid import UUID

import pytest

from tests.support import lakes, sources
from tests.support.ratings import plain_shape, sample_rows, some_ratings, unplaced
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import Columns, TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec

NAMES = ["user_id", "item_id", "rating", "timestamp"]
ROWS = some_ratings()


def pairs(rows):
    return [(str(row[0]), str(row[1]), float(row[2])) for row in rows]


def is_in_order(some, rows):
    remaining = iter(rows)
    return all(row in remaining for row in some)


def shape_and_past(store, folder):
    with open_table(store(NAMES, ROWS)) as table:
        assert table.scan() == plain_shape(ROWS)
        assert list(table.reading().columns.values()) == NAMES
        past = table.backfill(7)
    assert [len(past), past[-1].timestamp_seconds] == [7, ROWS[-1][3]]
    for dated in past:
        then = plain_shape([row for row in ROWS if row[3] <= dated.timestamp_seconds])
        same_ids = {n: getattr(then, n) for n in ("largest_user_id", "largest_item_id", "id_bytes")}
        assert replace(dated.shape, **same_ids) == then


def subsets_by_count_and_age(store, folder):
    rows = [*ROWS, (1, 999, 1.0, None)]
    with open_table(store(NAMES, [*rows, (None, 998, 1.0, ROWS[-1][3])])) as table:
        shape, subsets = table.scan(), table.subsets()
    assert subsets.shape == shape

    def assert_counts(subset, kept):
        assert subset[1:] == astuple(plain_shape(kept))[:5]

    for side, series in enumerate((subsets.users, subsets.items)):
        degrees = Counter(row[side] for row in rows)
        assert [each.bound for each in series] == sorted({*degrees.values()}, reverse=True)
        for subset in series:
            assert_counts(subset, [row for row in rows if degrees[row[side]] >= subset.bound])
    assert len(subsets.newest) > 100
    for subset in subsets.newest:
        assert_counts(subset, [row for row in ROWS if ROWS[-1][3] - row[3] <= subset.bound])


def nulls_and_uuids(store, folder):
    good = [(UUID(int=user), f"00{item}é", rating, at) for user, item, rating, at in ROWS]
    good += [(UUID(int=1), "1001é", 0.0, None)]
    bad = [(None, "x", 1.0, 0), (UUID(int=999), None, 1.0, 0), (UUID(int=999), "y", None, 0)]
    bad += [(UUID(int=999), " ", 1.0, 0)]
    with open_table(store(NAMES, good[:20] + bad + good[20:])) as table:
        shape = table.scan()
    assert unplaced(shape) == plain_shape(good, rejected=4)
    assert "the user id is missing" in shape.first_rejected


def names_that_need_quoting(store, folder):
    names = ["select", 'Who "it" is', "it's `this`"]
    settings = store(names, [(at, user, item) for user, item, _, at in ROWS])
    with open_table(replace(settings, columns=Columns(names[1], names[2]))) as table:
        assert table.scan() == plain_shape(ROWS)
        assert table.reading().columns["rating"] is None


def ids_of_64_bits(store, folder):
    rows = [(2**63 - 1, str(2**63), 1.0, 0), (1, "1", 1.0, 0)]
    with open_table(store(NAMES, rows)) as table:
        assert table.scan() == replace(plain_shape(rows), largest_item_id=None)


def empty(store, folder):
    with open_table(store(NAMES, [])) as table, table.sampler(folder) as sampler:
        assert table.scan() == plain_shape([])
        assert sampler.draw(SampleSpec(user_share=0.5)).shape == plain_shape([])


def mostly_rejected(store, folder):
    settings = store(NAMES, ROWS + [(1, 1, None, 0)] * 100)
    with open_table(settings) as table, pytest.raises(WhiteboxError, match="100 of 700 rows"):
        table.scan()


def samples(store, folder):
    with open_table(store(NAMES, ROWS)) as table, table.sampler(folder / "samples") as sampler:
        whole = table.scan()
        spec = SampleSpec(0.5, 0.8, 0.9, seed=3)
        direct = sampler.draw(spec)
        sampler.reserve(SampleSpec(0.7, seed=3))
        reserved, smaller = sampler.draw(spec), sampler.draw(replace(spec, user_share=0.2))
        header, rows = sample_rows(direct.path)
        assert header == ["user", "item", "rating"]
        assert direct.shape == plain_shape(rows)
        assert 0.3 * whole.users < direct.shape.users <= 0.5 * whole.users + 2
        assert is_in_order(pairs(rows), pairs(ROWS))
        assert sample_rows(reserved.path)[1] == rows
        assert 0 < smaller.shape.ratings < len(rows)
        assert is_in_order(sample_rows(smaller.path)[1], rows)
        assert stat.S_IMODE(direct.path.stat().st_mode) == 0o600
    assert not list((folder / "samples").iterdir())


def native_samples(store, folder):
    spec = SampleSpec(0.5, native=True, user_id_limit=30, largest_ids=True)
    with open_table(store(NAMES, ROWS)) as table, table.sampler(folder / "samples") as sampler:
        whole = table.scan()
        sample = sampler.draw(spec)
        with open_table(TableSettings(path=sample.path)) as again, again.sampler(folder) as every:
            assert replace(again.scan(), storage=None) == sample.shape
            assert list(again.reading().columns.values()) == NAMES
            assert table.exported or again.reading().form in table.reading().form
            rows = sample_rows(every.draw(SampleSpec()).path)[1]
    assert is_in_order(pairs(rows), pairs(ROWS))
    assert 1 <= sum(int(row[0]) > 30 for row in rows) <= 2
    assert sample.shape.largest_user_id == whole.largest_user_id
    assert sample.shape.largest_item_id == whole.largest_item_id


CHECKS = [
    shape_and_past,
    subsets_by_count_and_age,
    nulls_and_uuids,
    names_that_need_quoting,
    ids_of_64_bits,
    empty,
    mostly_rejected,
    samples,
    native_samples,
]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("store", sources.IN_FILES)
def test_files_and_sqlite(store, check, tmp_path):
    check(partial(store, tmp_path), tmp_path)


# Hudi's columns have Avro's names, which never need quoting.
@pytest.mark.parametrize(
    ("lake", "check"),
    [
        each
        for each in product(lakes.LAKES, CHECKS)
        if each != (lakes.Hudi, names_that_need_quoting)
    ],
)
def test_lakes(lake, check, tmp_path):
    check(partial(lakes.stored, lake, tmp_path), tmp_path)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("store", sources.IN_POSTGRES)
def test_postgres(store, check, postgres, tmp_path):
    check(partial(store, postgres), tmp_path)


@pytest.mark.parametrize("store", [sources.sqlite_query, sources.postgres_query])
def test_a_sample_is_not_joined_in_quadratic_time(store, postgres, tmp_path):
    """A second's work, or hours of it."""
    rows = [(f"u{at}", f"i{at}", "1", 0) for at in range(60_000)]
    settings = store(postgres if store in sources.IN_POSTGRES else tmp_path, NAMES, rows)
    table = open_table(replace(settings, timeout_seconds=60))
    assert table.subsets().users[-1].items == 60_000
    with table.sampler(tmp_path) as sampler:
        assert sampler.draw(SampleSpec(0.5)).shape.ratings == pytest.approx(30_000, abs=5)
