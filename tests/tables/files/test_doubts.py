"""A file that could be misread is refused with its cause, and its ordinary lookalikes are read."""

import gzip
import io
import pickle
import random
import tarfile

import pandas as pd
import pytest

from tests.support.ratings import lines, opened, plain_shape, saved, some_ratings
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.errors import WhiteboxError

ROWS = some_ratings(400)
RNG = random.Random(0)
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 326611506\n"


def each(form):
    return "".join(form.format(*row) + "\n" for row in ROWS)


def tarred():
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("ratings.csv"))
    return gzip.compress(stream.getvalue())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LFS, "a Git LFS pointer.*git lfs pull"),
        (LFS.replace("\n", "\r\n").encode("utf-16"), "a Git LFS pointer"),
        ("/annex/objects/SHA256E-s31390--f50d.csv\n", "git annex get"),
        ("\n<!DOCTYPE html>\n<p>Not found, sorry</p>\n", "a web page"),
        (pickle.dumps(ROWS), "a pickle"),
        (b"SQLite format 3\0" + bytes(100), "set `table` or `query`"),
        (tarred(), "a tar archive"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_is_no_table_is_named(content, message, tmp_path):
    with pytest.raises(WhiteboxError, match=rf"r\.jsonl is .*{message}"):
        opened(saved(tmp_path / "r.jsonl", content)).reading()


@pytest.mark.parametrize(
    ("form", "item", "cause"),
    [
        ("{0}\t2009-05-03T15:48:25Z\t{1}\tA Band\tt-{1}", 3, "column 2 seems to hold times"),
        ("{0};03.05.2009 15:48;52.5;13.4;{1}", 5, "column 2 seems to hold times"),
        ("{0},{3},{1},{2}", 3, "column 2 seems to hold times"),
        ("{0},{3}000,i{1}", 3, "column 2 seems to hold times"),
        ("{0},{3},Film {1} (1995)", 3, "column 2 seems to hold times"),
        ("{0},2009051{2:.0f},{1}", 3, "column 2 seems to hold times"),
        ("{0},{2},{1}", 3, "column 2 has only 10 small numbers"),
        ("{0},{2:.0f},2005-09-06,{1}", 4, "column 2 has only 6 small numbers"),
        ("{0},row-{3},{1},{2}", 3, "column 2 hardly ever repeats"),
    ],
)
def test_doubtful_ids_are_refused_until_columns_are_named(form, item, cause, tmp_path):
    path = saved(tmp_path / "r.txt", each(form))
    with pytest.raises(WhiteboxError, match=f"{cause}.*set `columns`"):
        opened(path).scan()
    shape = opened(path, columns=Columns(1, item, "none")).scan()
    assert (shape.users, shape.items) == (plain_shape(ROWS).users, plain_shape(ROWS).items)


@pytest.mark.parametrize("form", ["{0},2024-01-31 10:00,{1}", "3 May 2009\t{0}\t{1}\t{2}"])
def test_a_date_is_passed_over_where_that_leaves_no_choice(form, tmp_path):
    table = opened(saved(tmp_path / "r.txt", each(form)))
    assert table.scan() == plain_shape(ROWS)
    assert table.reading().columns["timestamp"]


def test_a_pivot_table_in_parquet_is_not_taken_for_rows(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["user", "item", "rating", "time"]).astype({"item": str})
    frame.pivot_table("rating", "user", "item", fill_value=0).to_parquet(tmp_path / "r.parquet")
    with pytest.raises(WhiteboxError, match="looks like a pivot table"):
        opened(tmp_path / "r.parquet").scan()


def drawn(*columns, count=600):
    return [tuple(map(RNG.choice, columns)) for _ in range(count)]


STARS, PLAYS, MANY = range(1, 6), range(1, 500), range(10**6)
ORDINARY = {
    "one row": [(1, 2, 3)],
    "tiny, from 0": [(0, 0, 5), (1, 0, 3), (2, 1, 0)],
    "tiny, with times": [(1, 1, 5, 881250949), (2, 3, 4, 891717742), (3, 2, 1, 878887116)],
    "a diagonal": [(n, n, 1 + n % 5) for n in range(500)],
    "five items and stars": drawn(range(200), STARS, STARS),
    "five items alone": drawn(range(200), STARS),
    "five items, each once": [(u, i, u + 20) for u in range(99) for i in RNG.sample(STARS, 3)],
    "five named items": drawn(range(200), "abcde", PLAYS),
    "five users": drawn(STARS, range(200), PLAYS),
    "sorted by item": sorted(drawn(range(400), range(40), PLAYS, count=9000), key=lambda r: r[1]),
    "sorted by user": sorted(drawn(range(3), range(4000), PLAYS, count=900)),
    "users that seldom repeat": drawn(MANY, range(900), STARS),
    "large ids": drawn(range(10**9, 10**9 + 300), range(16 * 10**8, 16 * 10**8 + 900), PLAYS),
    "large ids in order": [(7, 10**9 + 3 * n, n % 90) for n in range(400)],
    "large item ids": drawn(range(200), range(10**9, 17 * 10**8, 10**5), STARS),
    "ids of 18 digits": drawn(range(10**17, 10**17 + 99), range(10**17, 10**18, 10**15), PLAYS),
    "titles with years": drawn(range(99), ["May (2002)", "Toy Story 2 (1999)", "1984"], PLAYS),
    "ISBNs with dashes": drawn(range(99), ["0-19-852663-6", "1-56-19909-3"], PLAYS),
    "flags after the stars": drawn(MANY, range(900), STARS, *[(0, 0, 1)] * 19),
    "numbers after the plays": drawn(range(999), range(900), PLAYS, range(99), (0, 1), STARS),
}


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_tables_are_read(name, header, tmp_path):
    rows = ORDINARY[name]
    top = [[f"field {chr(97 + at)}" for at in range(len(rows[0]))]] if header else []
    shape = opened(saved(tmp_path / "r.csv", lines(top + rows))).scan()
    assert shape == plain_shape(rows)
