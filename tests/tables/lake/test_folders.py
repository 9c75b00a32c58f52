"""The files of a lake table are never counted as plain files."""

import pytest

from tests.support.ratings import opened, saved
from whitebox_daemon.values.errors import WhiteboxError

LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/v1.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}
PLACES = ["", "lake/t/day=1", "lake/t/*/*.parquet", "lake/t/day=1/a.parquet", "**/*.parquet"]


@pytest.mark.parametrize("place", [*PLACES, "links", "links/a.parquet", "links/folder"])
@pytest.mark.parametrize("name", LOGS)
def test_any_path_that_takes_in_its_files_is_refused(name, place, tmp_path):
    table = tmp_path / "lake/t"
    saved(table / LOGS[name], "{}")
    file = saved(table / "day=1/a.parquet", "PAR1")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/a.parquet").symlink_to(file)
    (tmp_path / "links/folder").symlink_to(file.parent)
    with pytest.raises(WhiteboxError, match=f"the {name} table {table}, and may hold replaced"):
        opened(tmp_path / place).change_token()


@pytest.mark.parametrize("name", LOGS)
def test_a_text_file_that_was_saved_in_its_folder_is_read(name, tmp_path):
    saved(tmp_path / LOGS[name], "{}")
    assert opened(saved(tmp_path / "export/r.csv", "user,item\n1,2\n")).scan().ratings == 1


def test_a_folder_named_metadata_makes_no_lake(tmp_path):
    saved(tmp_path / "metadata/movies.metadata.json", "{}")
    assert opened(saved(tmp_path / "ratings/part-0", "user,item\n1,2\n")).scan().ratings == 1
