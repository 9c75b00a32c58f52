"""Each layout's particulars: what must be said about it, its parts, its limits and its samples."""

import json
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io as matrix_files
from scipy import sparse

from tests.support.layouts import LAYOUTS, blocks, distinct_ratings, frame, grouped, matrix, pivoted
from tests.support.ratings import lines, opened, plain_shape, saved
from whitebox_daemon.tables.files.layouts import workbook
from whitebox_daemon.tables.files.layouts.json_files import cursor
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec, UnevenParts

ROWS = distinct_ratings()
SHAPE = plain_shape(ROWS)
COUNTS = SHAPE.users, SHAPE.items, SHAPE.ratings
MARKET = "%%MatrixMarket matrix coordinate real general\n% made today\n"


def counts(table):
    shape = table.scan()
    assert not shape.rejected_rows
    return shape.users, shape.items, shape.ratings


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("7:\n1,3,2005-09-06\n2,5,2005-05-13\n8:\n1,4,2005-12-26\n", (2, 2, 3)),
        ("7:\n1\n2\n8:\n1\n3\n", (3, 2, 4)),
        ("Ratings:\n1,2,3\n2,2,4\n", (2, 1, 2)),
        ("userId,1,2,3\n1,4.0,0.0,2.5\n2,0.0,3.0,0.0\n", (2, 3, 3)),
        ("user,1,2\nann,4,5\nbob,1,2\n", (2, 2, 4)),
        ('title,Ann,Ben,Cy\n"Good, Bad",4,,0\nUp,,5,\n', (3, 2, 3)),
        ("user/item,Up,Game,It,Her,Big\nann,4,,,,2\nbob,,5,1,,\nTotal,4,5,1,,2\n", (2, 4, 4)),
        ("0 75 37 59\n1 31 75\n2 15 37 16 17\n3\n", (3, 7, 9)),
        ("user items\nu1: i5 i7\nu2: i5\nu3: i1 i2 i3 i4\n", (3, 6, 7)),
        ("1,20,30,40,50\n2,20,,,\n3,60,70,,\n", (3, 6, 7)),
        ("2 20 30\n1 20\n2 40 50\n4 20 30 40 60\n", (4, 5, 9)),
        ("ann\tUp|Big|It 2\nbob\tUp\n", (2, 3, 4)),
        (MARKET + "3 4 3\n1 1 4\n\n1 3 2\n2 3 5\n", (2, 2, 3)),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n", (3, 3, 3)),
        ("%%MatrixMarket matrix array integer general\n2 3\n4\n0\n0\n0\n1\n2\n", (2, 2, 3)),
        ('{"Ann": {"Up": 4, "It": 3}, "Ben": {"Up": 5, "It": 1}, "Cy": {}}', (2, 2, 4)),
        ('{"Up": [{"user": 1, "stars": 4}, {"user": 2, "stars": 3}]}', (2, 1, 2)),
        ('{"train": [{"user": 1, "item": 2}], "test": [{"user": 1, "item": 3}]}', (1, 2, 2)),
        ('[["item", "user"], [1, 2], [3, 2]]', (1, 2, 2)),
        ('{"ratings": []}', (0, 0, 0)),
        ('// Exported today\n[{"user": 1, "item": 2}]', (1, 1, 1)),
        ("1,20,30.0,40.0\n2,30,,\n3,60,70.0,\n", (3, 5, 6)),
        ("0,5,7,6,3\n1,11,1,7,2,5,0\n2,8,11,0\n", (3, 9, 13)),
        ("1\t2\n2\t1,2\n3\t3\n4\t1\n", (4, 3, 5)),
        ("1 10:4 11:2\n2 10:5 12:1\n", (2, 3, 4)),
        ("userId,1,2,All\n1,5,1,3\n2,4,2,3\nAll,4.5,1.5,3\n", (2, 2, 4)),
        ("[]", (0, 0, 0)),
    ],
)
def test_small_files(content, expected, tmp_path):
    assert counts(opened(saved(tmp_path / "r", content))) == expected


def jester():
    cells = pivoted(ROWS)
    return lines(zip(cells.count(axis=1), *cells.fillna(99).to_numpy().T, strict=True))


def unnamed(orient):
    return frame(ROWS).set_axis(["a", "b", "c"], axis=1).to_json(orient=orient)


BARE = lines(pivoted(ROWS).fillna(0).to_numpy(), " ")
BASKETS = lines(sorted(items) for items in grouped(ROWS).values())
TOP_SIX = lines([user, *random.Random(user).sample(range(100, 120), 6)] for user in range(50))


@pytest.mark.parametrize(
    ("content", "message", "settings", "expected"),
    [
        (",Ann,Ben,Cy\nUp,4,,2\nIt,,5,\n", "set `rows`", {"rows": "items"}, (3, 2, 3)),
        ("a b c\nann 4 NA 2\nbob NA 5 NA\n", "set `rows`", {"rows": "users"}, (2, 3, 3)),
        (BARE, "set `rows`", {"rows": "users"}, COUNTS),
        (jester(), "set `rows`.*set `unrated`", {"rows": "users", "unrated": "99"}, COUNTS),
        (pivoted(ROWS).fillna(-1).to_csv(), "set `unrated`", {"unrated": "-1"}, COUNTS),
        ("user,a,b,c\nx,1,2,3\ny,4,5,1\n", "`layout` to pivot", {"layout": "pivot"}, (2, 3, 6)),
        ("ann,Up,It\nbob,Up\ncy,Up,It,Big\n", "`layout` to lists", {"layout": "lists"}, (3, 3, 6)),
        (TOP_SIX, "`layout` to lists", {"layout": "lists"}, (50, 20, 300)),
        (BASKETS, "user=none", {"layout": "lists", "columns": Columns("none")}, COUNTS),
        (
            blocks(ROWS, side=0).replace(":", ""),
            "`layout` to blocks",
            {"layout": "blocks", "rows": "users"},
            COUNTS,
        ),
        (unnamed("columns"), "`columns`", {"columns": Columns("a", "b")}, COUNTS),
        (unnamed("index"), "`columns`", {"columns": Columns("a", "b")}, COUNTS),
    ],
    ids=range(12),
)
def test_a_file_that_could_be_two_things_needs_a_setting(
    content, message, settings, expected, tmp_path
):
    path = saved(tmp_path / "r", content)
    with pytest.raises(WhiteboxError, match=message):
        opened(path).reading()
    table = opened(path, **settings)
    assert counts(table) == expected
    with table.sampler(tmp_path) as sampler:
        assert counts(opened(sampler.draw(SampleSpec(native=True)).path, **settings)) == expected


@pytest.mark.parametrize("layout", ["pivot", "lists", "csr", "Matrix Market", "nested"])
def test_rows_turns_a_table_round_and_the_cache_knows(layout, tmp_path):
    path = saved(tmp_path / "r", LAYOUTS[layout](ROWS))
    assert opened(path, tmp_path / "cache").scan() == SHAPE
    turned = plain_shape([(item, user) for user, item, _ in ROWS])
    assert opened(path, tmp_path / "cache", rows="items").scan() == turned


@pytest.mark.parametrize("layout", ["lists", "blocks"])
def test_columns_do_not_make_ratings_of_other_lines(layout, tmp_path):
    path = saved(tmp_path / "r", LAYOUTS[layout](ROWS))
    with pytest.raises(WhiteboxError, match=f"it looks like {layout}"):
        opened(path, columns=Columns(1, 2)).scan()


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("user,1,2,3\nann,1,,3\nbob,,secret,1\ncy,2,,\n", "r line 3: the rating is not a number"),
        ("7:\n1,3\n2,4\n8:\n1,secret\n3,1\n", "r line 5: the rating is not a number"),
        ('[{"user": 1, "item": 2}, {"user": 1, "item": 3}, "secret"]', "r row 3: the user id"),
    ],
)
def test_a_bad_rating_is_placed(content, fault, tmp_path):
    shape = opened(saved(tmp_path / "r", content)).scan()
    assert shape.rejected_rows == 1
    assert shape.first_rejected.startswith(fault)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MARKET + "3 4 3\n1 1 4\n", "has 1 entries, and its size line says 3"),
        (MARKET + "3 4 2\n1 1 4\n0 1 4\n", "entry 2 .* count from 1"),
        ('{"Ann": {"Up": 4}}\n{"Ben": ', "is not JSON"),
        ('{"name": "my export",\n"rows": 5}', "holds no ratings"),
        ("[" * 5000, "nested too deeply|is not JSON"),
        (json.dumps(pivoted(ROWS).fillna(0).to_numpy().tolist()), "looks like a pivot table"),
        (json.dumps([list(items) for items in grouped(ROWS).values()]), "differ in length"),
    ],
    ids=range(7),
)
def test_faults_are_named(content, message, tmp_path):
    with pytest.raises(WhiteboxError, match=message):
        opened(saved(tmp_path / "r", content)).scan()


def test_one_users_json_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(cursor, "WINDOW_CHARS", 100)
    monkeypatch.setattr(cursor, "MAX_VALUE_CHARS", 400)
    path = saved(tmp_path / "r", json.dumps({"Ann": [1], "Ben": list(range(900))}))
    with pytest.raises(WhiteboxError, match="has a member of over"):
        opened(path).scan()


def test_blocks_have_a_past(tmp_path):
    path = saved(tmp_path / "r", "7:\n1,3,2005-01-01\n2,5,2005-06-01\n8:\n1,4,2006-01-01\n")
    assert [dated.shape.ratings for dated in opened(path).backfill(2)] == [2, 3]


def test_a_file_for_each_item_gives_samples_of_the_same(tmp_path):
    for item in grouped(ROWS, 1):
        saved(tmp_path / f"set/mv_{item:07}.txt", blocks([r for r in ROWS if r[1] == item]))
    saved(tmp_path / "set/mv_9999999.txt", "9999999:\n")
    table = opened(tmp_path / "set")
    assert table.scan() == SHAPE
    with table.sampler(tmp_path) as sampler:
        first, sample = (sampler.draw(SampleSpec(0.5, 0.5, native=True)) for _ in range(2))
        assert sample.shape == first.shape
        files = {path.name: path.read_text().splitlines() for path in sample.path.iterdir()}
    assert len(files) == sample.shape.items
    assert sum(len(text) - 1 for text in files.values()) == sample.shape.ratings
    assert all(name == f"mv_{text[0][:-1]:0>7}.txt" for name, text in files.items())
    with (
        opened(tmp_path / "set/mv_*").sampler(tmp_path) as sampler,
        pytest.raises(UnevenParts, match="give the folder"),
    ):
        sampler.draw(SampleSpec(native=True))


@pytest.mark.parametrize("layout", ["lists", "pivot", "nested", "JSON records", "sheet"])
def test_parts_add_up(layout, tmp_path):
    for name, is_late in (("a", False), ("b", True)):
        saved(tmp_path / name, LAYOUTS[layout]([r for r in ROWS if (r[0] > 18) == is_late]))
    assert opened(tmp_path).scan() == SHAPE


def test_matrices_are_not_joined(tmp_path):
    for name in "ab":
        saved(tmp_path / name, LAYOUTS["csr"](ROWS))
    with pytest.raises(WhiteboxError, match="give one file"):
        opened(tmp_path).scan()


def test_other_arrays_are_no_matrix(tmp_path):
    np.savez(tmp_path / "r.npz", users=[1, 2])
    with pytest.raises(WhiteboxError, match=r"scipy\.sparse\.save_npz"):
        opened(tmp_path / "r.npz").scan()


def whole_sample(path, read):
    with opened(path).sampler(path.parent / "samples") as sampler:
        return read(sampler.draw(SampleSpec(native=True)).path)


def test_a_matrixs_sample_keeps_its_class_and_type(tmp_path):
    whole = sparse.csc_matrix(matrix(ROWS), dtype=np.float32)
    sparse.save_npz(tmp_path / "r.npz", whole)
    matrix_files.mmwrite(tmp_path / "r.mtx", whole)
    sample = whole_sample(tmp_path / "r.npz", sparse.load_npz)
    assert (type(sample), sample.dtype) == (type(whole), whole.dtype)
    assert (sample != whole).nnz == 0
    read = whole_sample(tmp_path / "r.mtx", lambda path: matrix_files.mmread(path, spmatrix=True))
    assert (read != whole).nnz == 0


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_pandas_reads_a_sample_of_its_json(orient, tmp_path):
    frame(ROWS).to_json(tmp_path / "r.json", orient=orient)
    sample = whole_sample(tmp_path / "r.json", lambda path: pd.read_json(path, orient=orient))
    pd.testing.assert_frame_equal(sample, frame(ROWS))


def test_a_workbooks_sheet_is_chosen_and_its_sample_has_the_others(tmp_path):
    path = tmp_path / "r.xlsx"
    ratings = frame(ROWS).assign(day=pd.date_range("2020-01-01", periods=len(ROWS)))
    sheets = {"Films": pd.DataFrame({"title": ["Up", "007"]}), "Ratings": ratings}
    with pd.ExcelWriter(path) as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False, startrow=2)
    assert opened(path).scan() == SHAPE
    assert opened(path).backfill(4)[-1].shape.ratings == len(ROWS)
    sample = whole_sample(path, lambda path: pd.read_excel(path, None, skiprows=2))
    for name, sheet in pd.read_excel(path, None, skiprows=2).items():
        pd.testing.assert_frame_equal(sample[name], sheet)

    book = openpyxl.load_workbook(path)
    book["Ratings"].title = "2020"
    book.save(path)
    assert opened(path).scan() == SHAPE
    book.copy_worksheet(book["2020"])
    book.save(path)
    with pytest.raises(WhiteboxError, match=r"set `sheet` .* from 1 to 3"):
        opened(path).scan()
    assert opened(path, sheet="2020").scan() == opened(path, sheet="2").scan() == SHAPE


def test_a_workbook_has_a_limit_and_needs_its_extra(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "r.xlsx")
    with pytest.raises(WhiteboxError, match="over 1 GiB to unpack"):
        opened(tmp_path / "r.xlsx").scan()
    monkeypatch.setattr(workbook, "find_spec", lambda name: None)
    with pytest.raises(WhiteboxError, match=r"whitebox-daemon\[excel\]"):
        opened(tmp_path / "r.xlsx").scan()
