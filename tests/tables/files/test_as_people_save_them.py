import bz2
import gzip
import lzma
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from tests.support.ratings import lines, opened, plain_shape, saved, some_ratings, unplaced
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec

ROWS = some_ratings(400)
HEADER = "userId,movieId,rating,timestamp\n"
BODY = lines(ROWS)
CLEAN = HEADER + BODY


def each(form):
    return "".join(form.format(*row) + "\n" for row in ROWS)


FORMS = {
    "no header": BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": BODY.replace(",", "::"),
    "spaces": BODY.replace(",", " "),
    "aligned with spaces": each("{:>6} {:>8} {:>5}  {} "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quotes after spaces": each('"{}", "{}", "{}", "a, b"'),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": each("{};{};{}").replace(".", ","),
    "decimal commas between spaces": each("{} {} {}").replace(".", ","),
    "quoted decimal commas": HEADER + each('{},{},"{}",{}').replace(".", ","),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 100),
    "no last newline": CLEAN.rstrip(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "BOM, no header": BODY.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": ("user,item,rating,note\n" + each("{},{},{},café “crème”")).encode("cp1252"),
    "title": "Ratings, as of today\n\n" + CLEAN,
    "padded title": "Ratings export,,,\n,,,\n" + CLEAN,
    "title with a date": "Exported,2024-01-31,by,admin\n" + CLEAN,
    "title, no header": "All ratings\n" + BODY,
    "comments": "# ratings, 2024\n# user, item: ids\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n", 50) + "\n\n",
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "times left out": HEADER + lines(ROWS[:200]) + lines(row[:3] for row in ROWS[200:]),
    "joined with cat": HEADER + lines(ROWS[:200]) + HEADER + lines(ROWS[200:]),
    "unknown names": "who,what,how good,moment\n" + BODY,
    "other order and case": "TIME;Score;book_id;User-ID\n" + each("{3};{2};{1};{0}"),
    "pandas' index": ",a,b,c\n"
    + "".join(f"{n},{u},{i},{r}\n" for n, (u, i, r, _) in enumerate(ROWS)),
    "time before the rating": each("{0},{1},{3},{2}"),
    "more commas than tabs": each("{}\t{}\t{}\t{:,}\ta,b,c"),
    "more commas than semicolons": each("{};{};{};a,b,c,d,e"),
    "one space among tabs": each("{}\t{}\t{}\tseen").replace("seen", "seen twice", 1),
    "more bars than commas": each("{},{},{},a|b|c|d|e"),
    "doubled quotes": "review,user,item,rating\n" + each('"a ""b"", c",{},{},{}'),
    "backslashed quotes": "review,user,item,rating\n" + each(r'"a \"b\", c\\",{},{},{}'),
    "a field ending in a backslash": "path,user,item,rating\n" + each(r'"C:\",{},{},{}'),
    "a bare quote": "size,user,item,rating\n" + each('12" single,{},{},{}'),
    "lines within a field": "user,review,item,rating\n" + each('{},"one;\n\n1,2,3,4\nend",{},{}'),
    "JSON Lines of mixed types": each('{{"asin": "{1}", "overall": {2}, "reviewerID": {0}}}'),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_answer(form, tmp_path):
    table = opened(saved(tmp_path / "ratings.dat", FORMS[form]))
    assert table.scan() == plain_shape(ROWS)
    with table.sampler(tmp_path) as sampler:
        frame = pd.read_csv(sampler.draw(SampleSpec()).path)
        assert list(frame.itertuples(index=False)) == [row[:3] for row in ROWS]
        half = sampler.draw(SampleSpec(user_share=0.5, native=True))
        assert half.path.name == "ratings.dat"
        assert replace(opened(half.path).scan(), storage=None) == half.shape


@pytest.mark.parametrize(
    "form", ["double colons", "CRLF", "UTF-16", "cp1252", "title", "lines within a field", "BOM"]
)
def test_a_whole_native_sample_is_the_file(form, tmp_path):
    path = saved(tmp_path / "r.csv", FORMS[form])
    with opened(path).sampler(tmp_path) as sampler:
        assert sampler.draw(SampleSpec(native=True)).path.read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("User-ID;ISBN;Book-Rating\n1;034545104X;0\n", ["User-ID", "ISBN", "Book-Rating", None]),
        ("userID\tartistID\tweight\n2\t51\t13883\n", ["userID", "artistID", "weight", None]),
        ("id,title,movie_id,user_id,stars\n1,Up,3,4,5\n", ["user_id", "movie_id", "stars", None]),
        ("user,item,seen\n1,2,1700000000\n", ["user", "item", None, "seen"]),
        ("user,item,session_id\n1,2,3\n", ["user", "item", None, None]),
        ("user,item,value\n1,2,2024-01-31\n", ["user", "item", None, "value"]),
        (
            "ann,up,1700000000000\nbob,up,1700000000001\n",
            ["column 1", "column 2", None, "column 3"],
        ),
        ("ann,up,2024-01-31 10:00\n", ["column 1", "column 2", None, "column 3"]),
        ("Ann B 1,2.5,3\nBob C 2,2.5,3\n", ["column 1", "column 2", "column 3", None]),
        ("#1;2;1 381 945 744\n2;2;1 381 945 745\n", ["column 1", "column 2", None, "column 3"]),
        ("ann,up\nbob,up\n", ["column 1", "column 2", None, None]),
        ("user_id:token\titem_id:token\n1\t2\n", ["user_id:token", "item_id:token", None, None]),
    ],
)
def test_columns_are_found(text, columns, tmp_path):
    table = opened(saved(tmp_path / "r.csv", text))
    assert list(table.reading().columns.values()) == columns
    assert table.scan().ratings == text.count("\n") - (columns[0] != "column 1")


def test_columns_can_be_chosen(tmp_path):
    path = saved(tmp_path / "r.csv", CLEAN)
    swapped = opened(path, columns=Columns(user="MovieID", item=1, rating="none"))
    assert swapped.scan() == plain_shape([(item, user) for user, item, *_ in ROWS])
    with swapped.sampler(tmp_path) as sampler:
        assert set(pd.read_csv(sampler.draw(SampleSpec()).path)["rating"]) == {1}
    with pytest.raises(WhiteboxError, match=r"r\.csv: columns\.user: there is no column 'uid'"):
        opened(path, columns=Columns(user="uid")).scan()


def test_ids_are_text_and_late_surprises_count(tmp_path):
    rows = [(7, 1, 3)] * 30_000 + [("007", "1.0", 3.5), ("NA", "x,y", 1)]
    table = opened(saved(tmp_path / "r.csv", lines(rows).replace("x,y", '"x,y"')))
    assert table.scan() == plain_shape(rows)
    with table.sampler(tmp_path) as sampler:
        frame = pd.read_csv(sampler.draw(SampleSpec()).path, dtype=str, keep_default_na=False)
    assert frame.tail(2).to_numpy().tolist() == [["007", "1.0", "3.5"], ["NA", "x,y", "1"]]


def test_an_encoding_that_shows_late_keeps_ids_apart(tmp_path):
    text = "a,b,1\n" * 30_000 + "rené,b,1\nrenè,b,1\n"
    assert opened(saved(tmp_path / "r.csv", text.encode("cp1252"))).scan().users == 3


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("secret,2,,4", "the rating is not a number"),
        ("secret,2,nan,4", "the rating is not a number"),
        (",secret,3,4", "the user id is missing"),
        ("secret,\\N,3,4", "the item id is missing"),
        ("secret" * 200 + ",2,3,4", "the user id is missing or over 1 KiB"),
        ("secret,2,3,5,4", "it has 5 fields, not 4"),
        ("secret", "it has 1 field, not 4"),
        ('secret,2,3,"4', "a quote is not closed"),
    ],
)
@pytest.mark.parametrize("before", [200, 400])
def test_a_bad_row_is_counted_and_named_without_its_ids(row, reason, before, tmp_path):
    text = f"A title\n{HEADER}{lines(ROWS[:before])}\n{row}\n{lines(ROWS[before:])}"
    shape = opened(saved(tmp_path / "r.csv", text)).scan()
    assert unplaced(shape) == plain_shape(ROWS, rejected=1)
    assert shape.first_rejected.startswith(f"r.csv line {before + 4}: {reason}")
    assert "secret" not in shape.first_rejected


def test_a_bad_first_row_is_no_header(tmp_path):
    shape = opened(saved(tmp_path / "r.csv", "ann,up,\n" + each("u{},i{},{}"))).scan()
    assert (shape.ratings, shape.rejected_rows) == (len(ROWS), 1)


def test_json_lines_below_a_comment(tmp_path):
    text = "// exported today\n" + FORMS["JSON Lines of mixed types"]
    assert unplaced(opened(saved(tmp_path / "r", text)).scan()) == plain_shape(ROWS, rejected=1)


def test_a_name_with_brackets_is_no_pattern(tmp_path):
    saved(tmp_path / "a1.csv", "1,2,3\n")
    assert opened(saved(tmp_path / "a[1].csv", CLEAN)).scan() == plain_shape(ROWS)


def test_parts_from_split_follow_the_first_header(tmp_path):
    swapped = [(item, user, *rest) for user, item, *rest in ROWS]
    saved(tmp_path / "xaa", "item,user,rating,time\n" + lines(swapped[:100]))
    saved(tmp_path / "xab", lines(swapped[100:]))
    saved(tmp_path / "README.txt", "These are ratings.\n")
    assert opened(tmp_path).scan() == plain_shape(ROWS)


def test_a_folder_of_different_tables_is_refused(tmp_path):
    saved(tmp_path / "movies.csv", "movieId,title,genres\n1,Up,Comedy\n")
    saved(tmp_path / "ratings.csv", CLEAN)
    with pytest.raises(WhiteboxError, match=r"ratings\.csv has other columns than .*movies\.csv"):
        opened(tmp_path).scan()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(CLEAN.encode())[:-20], "cut short or damaged"),
        (b"PAR1" + bytes(100), "cut short or damaged"),
        (b"PK\x03\x04" + bytes(100), "cut short or damaged"),
        (bytes(range(256)) * 10, "not text or Parquet"),
        ("\n" * 500 + CLEAN, "empty lines"),
        ("one\ntwo\n", "only one column"),
        ('[\n {"user": 1,\n "item": 2},\n', "cut short or is not JSON"),
    ],
)
def test_other_files_get_a_clear_error(content, message, tmp_path):
    with pytest.raises(WhiteboxError, match=rf"r\.csv.*{message}"):
        opened(saved(tmp_path / "r.csv", content)).scan()


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("ml-latest-small/ratings.csv", (100_004, 671, 9_066)),
        ("movietweetings/ratings.dat", (141_695, 21_081, 12_611)),
        ("movietweetings/ratings-337k.csv.gz", (336_672, 34_105, 19_498)),
        ("goodbooks/ratings-981k.csv.gz", (981_756, 53_424, 10_000)),
        ("goodbooks/ratings-user-sample.csv.gz", (298_176, 2_672, 9_990)),
    ],
)
def test_public_tables(name, counts):
    if "WHITEBOX_DATA" not in os.environ:
        pytest.skip("WHITEBOX_DATA is not set")
    shape = opened(Path(os.environ["WHITEBOX_DATA"], name)).scan()
    assert (shape.ratings, shape.users, shape.items, shape.rejected_rows) == (*counts, 0)
