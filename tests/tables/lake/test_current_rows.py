"""Only a lake table's current rows count, whatever else its files still hold."""

import base64
import json
import shutil
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.lakes import LAKES, Delta, Hudi, Iceberg
from tests.support.ratings import opened, plain_shape, sample_rows, saved, some_ratings
from tests.support.sources import arrow_table
from whitebox_daemon.tables.footprint import folder_is_in_table, is_in_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec

NAMES = ["user_id", "item_id", "rating", "timestamp"]
ROWS = some_ratings(200)
TABLE = arrow_table(NAMES, ROWS)
CHANGES = st.tuples(st.sampled_from(["append", "overwrite", "delete"]), st.integers(2, 25))


def assert_holds(path, rows, scratch):
    with opened(path) as table, table.sampler(scratch / "samples") as sampler:
        assert table.scan() == plain_shape(rows)
        sampled = sample_rows(sampler.draw(SampleSpec()).path)[1]
    assert sorted(row[:2] for row in sampled) == sorted((str(r[0]), str(r[1])) for r in rows)


@pytest.mark.filterwarnings("ignore:Delete operation did not match")
@pytest.mark.parametrize("kind", LAKES)
@settings(max_examples=6)
@given(changes=st.lists(CHANGES, min_size=2, max_size=4))
def test_after_any_commits(kind, tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("lake")
    lake, rows = kind(folder / "my lake", TABLE), ROWS
    table = opened(lake.folder)
    for change, number in changes:
        before, token = rows, table.change_token()
        assert (table.scan(), table.change_token()) == (plain_shape(rows), token)
        if change == "delete":
            lake.delete_below("user_id", number)
            rows = [row for row in rows if row[0] >= number]
        else:
            new = some_ratings(100, seed=number)
            getattr(lake, change)(arrow_table(NAMES, new))
            rows = rows + new if change == "append" else new
        assert table.change_token() != token or rows == before
    assert_holds(lake.folder, rows, folder)


@pytest.mark.parametrize("kind", LAKES)
def test_samples_are_of_the_version_that_was_counted(kind, tmp_path):
    lake = kind(tmp_path / "t", TABLE)
    with opened(lake.folder, tmp_path / "cache") as table, table.sampler(tmp_path) as sampler:
        table.scan()
        lake.append(TABLE)
        assert sampler.draw(SampleSpec()).shape == plain_shape(ROWS)


@pytest.mark.parametrize("kind", LAKES)
def test_a_moved_table_is_read_and_left_as_it_is(kind, tmp_path):
    moved = kind(tmp_path / "t", TABLE).folder.rename(tmp_path / "moved #1?")
    before = {path: path.stat().st_ctime_ns for path in moved.rglob("*")}
    assert_holds(moved, ROWS, tmp_path)
    assert {path: path.stat().st_ctime_ns for path in moved.rglob("*")} == before
    table = TableSettings(path=moved)
    assert is_in_table(table, moved / "_delta_log/new") and folder_is_in_table(table, moved / ".x")
    assert not is_in_table(table, tmp_path / "report.html")


@pytest.mark.parametrize("kind", LAKES)
def test_a_damaged_file_is_an_error(kind, tmp_path):
    [file] = kind(tmp_path, TABLE).folder.rglob("*.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(WhiteboxError, match="damaged"):
        opened(tmp_path).scan()


@pytest.mark.parametrize("kind", LAKES)
def test_a_missing_file_is_an_error(kind, tmp_path):
    [file] = kind(tmp_path, TABLE).folder.rglob("*.parquet")
    file.unlink()
    with pytest.raises(
        WhiteboxError, match=r"log names is missing|misses files that commits wrote"
    ):
        opened(tmp_path).scan()


def test_without_its_extra_a_table_is_refused(tmp_path, monkeypatch):
    Delta(tmp_path, TABLE)
    monkeypatch.setattr("whitebox_daemon.tables.find_spec", lambda name: None)
    with pytest.raises(WhiteboxError, match=r"Delta format, needs: .*whitebox-daemon\[delta\]"):
        opened(tmp_path)


def test_delta_partitioned_by_user(tmp_path):
    rows = [("marked", *row[1:]) for row in ROWS]
    Delta(tmp_path / "t", arrow_table(NAMES, rows), partition_by=["user_id"])
    assert_holds(tmp_path / "t", rows, tmp_path)
    shutil.rmtree(tmp_path / "t/user_id=marked")
    with pytest.raises(WhiteboxError) as error:
        opened(tmp_path / "t").scan()
    assert "marked" not in str(error.value)


def test_a_delta_deletion_vector(tmp_path):
    """deltalake doesn't write one, so it is added as the protocol spells it."""
    lake = Delta(tmp_path / "t", TABLE, configuration={"delta.enableDeletionVectors": "true"})
    [log] = lake.folder.glob("_delta_log/*.json")
    [add] = (line["add"] for line in map(json.loads, log.read_text().splitlines()) if "add" in line)
    # Delta's magic number, and then one roaring bitmap with one array of 50 row numbers.
    bitmap = struct.pack("<IQIIIHHI50H", 1681511377, 1, 0, 12346, 1, 0, 49, 16, *range(50))
    vector = {"storageType": "i", "pathOrInlineDv": base64.z85encode(bitmap).decode()}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 50}
    actions = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector}},
    ]
    saved(log.with_stem(f"{1:020}"), "\n".join(map(json.dumps, actions)))
    assert_holds(lake.folder, ROWS[50:], tmp_path)


def add_iceberg_deletes(lake, content, deletes):
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
    from pyiceberg.typedef import Record

    pq.write_table(deletes, path := lake.folder / "data/deletes.parquet")
    file = DataFile.from_args(
        content=DataFileContent[content],
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=len(deletes),
        file_size_in_bytes=path.stat().st_size,
    )
    with lake.table.transaction() as changes, changes.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(file)


def test_iceberg_deletes_by_position_and_by_value(tmp_path):
    lake = Iceberg(tmp_path / "t", TABLE)
    [task] = lake.table.scan().plan_files()
    positions = pa.table({"file_path": [task.file.file_path] * 50, "pos": range(50)})
    add_iceberg_deletes(lake, "POSITION_DELETES", positions)
    assert_holds(lake.folder, ROWS[50:], tmp_path)
    add_iceberg_deletes(lake, "EQUALITY_DELETES", pa.table({"user_id": [1]}))
    with pytest.raises(WhiteboxError, match=r"equality deletes.*with `spark`"):
        opened(lake.folder).scan()


def test_which_iceberg_metadata_is_current(tmp_path):
    dropped = Iceberg(tmp_path / "t", TABLE)
    dropped.append(TABLE)
    dropped.append(TABLE)
    lake = Iceberg(dropped.folder, TABLE.slice(0, 50))
    assert_holds(lake.folder, ROWS[:50], tmp_path)

    named = lake.table.metadata_location.removeprefix("file://")
    shutil.copy(named, lake.folder / "metadata/00001-lost-the-race.metadata.json")
    with pytest.raises(WhiteboxError, match="two writers made version 1"):
        opened(lake.folder).scan()
    assert_holds(named, ROWS[:50], tmp_path)

    lake.append(TABLE.slice(50))
    assert_holds(lake.folder, ROWS, tmp_path)
    with pytest.raises(WhiteboxError, match="an old version"):
        opened(named).scan()


def test_an_unfinished_hudi_commit_is_not_counted(tmp_path):
    lake = Hudi(tmp_path / "t", TABLE)
    token = opened(lake.folder).change_token()
    lake.overwrite(TABLE.slice(0, 10), ending="inflight")
    assert opened(lake.folder).change_token() == token
    assert_holds(lake.folder, ROWS, tmp_path)


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"hoodie.bootstrap.base.path": "/old"}, "bootstrapped"),
        ({"hoodie.table.type": "MERGE_ON_READ", "hoodie.table.precombine.field": "a.b"}, "nested"),
        ({"hoodie.table.version": 99}, "table version"),
        ({}, "renamed"),
    ],
)
def test_hudi_tables_that_the_library_would_misread(properties, cause, tmp_path):
    Hudi(tmp_path, TABLE, **properties)
    schemas = [{"fields": [{"id": 0, "name": name}]} for name in ("user_id", "who")]
    saved(tmp_path / ".hoodie/.schema/1.schemacommit", json.dumps({"schemas": schemas}))
    with pytest.raises(WhiteboxError, match=cause):
        opened(tmp_path).scan()
