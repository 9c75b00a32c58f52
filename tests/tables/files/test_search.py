"""Which files a folder or a glob takes in."""

import glob
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.ratings import opened, saved
from tests.support.site import WHITEBOX
from whitebox_daemon.tables.files.parts import list_parts
from whitebox_daemon.tables.footprint import folder_is_in_table, is_in_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError

NAMES = ["a.csv", "b.txt", "x/a.csv", "x/.a.csv", "x/y/a.csv", "x/y/z/b.csv", ".h/a.csv", "w/b.csv"]
GLOBS = ["*.csv", "*/*.csv", "**/*.csv", "x/**/b.csv", "**/y/**/*.csv", "[wx]/?.csv", ".h/*.csv"]
GLOBS += ["*/a.csv", "x/../w/*.csv", "**/**/a.csv"]
# Root reads any folder, unless it gives up that right.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in NAMES:
        saved(tmp_path / name, "user,item\n1,2\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("pattern", GLOBS)
def test_a_glob_takes_what_the_standard_librarys_does(pattern, folder):
    expected = set(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    assert sorted(part.path for part in list_parts(Path(pattern))) == sorted(expected)


@pytest.mark.parametrize("pattern", [*GLOBS, ".", "x", "x/*", "x/**"])
def test_a_file_is_known_to_be_a_part_before_it_exists(pattern, folder):
    taken = {part.path.resolve() for part in list_parts(Path(pattern))}
    for name in NAMES:
        (folder / name).unlink()
    table = TableSettings(path=Path(pattern))
    assert {folder / name for name in NAMES if is_in_table(table, Path(name))} == taken


@pytest.mark.parametrize(
    ("table", "inside", "outside"),
    [
        ("x", ["x", "x/state", "x/y/new/state", "w/state"], [".", "x/.state", "xx"]),
        ("x/**/*.csv", ["x", "x/state/deeper", "w"], ["state", "x/.state"]),
        ("x/*", ["x", "x/state"], ["state"]),
        ("x/*.csv", [], ["x", "x/state"]),
        ("a.csv", [], [".", "state"]),
    ],
)
def test_which_folders_lie_inside_a_table(table, inside, outside, folder):
    (folder / "x/linked").symlink_to(folder / "w")
    settings = TableSettings(path=folder / table)
    assert [name for name in inside + outside if folder_is_in_table(settings, Path(name))] == inside


@pytest.mark.parametrize("mode", [0o000, 0o400])
@pytest.mark.parametrize("table", ["x", "**/*.csv", "*/*/*.csv", "*/*/a.csv", "x/*"])
def test_a_folder_that_cannot_be_read_is_an_error(table, mode, folder):
    saved(folder / "x/open/a.csv", "user,item\n1,2\n")
    (folder / "x/y").chmod(mode)
    try:
        command = [*UNPRIVILEGED, *WHITEBOX, "profile", table]
        done = subprocess.run(command, capture_output=True, text=True)
    finally:
        (folder / "x/y").chmod(0o700)
    assert "x/y" in done.stderr
    assert "Permission denied" in done.stderr


def test_a_link_to_a_folder_that_is_gone_is_an_error(folder):
    (folder / "mounted").symlink_to(folder / "nowhere")
    with pytest.raises(WhiteboxError, match="mounted: can't be read"):
        opened("*/a.csv").change_token()


def test_a_partition_is_counted_whatever_it_is_called(tmp_path):
    for name in ("day=1", "_day=2", "license=mit", "site=shop.md", "_temporary", "lost+found"):
        saved(tmp_path / name / "part.csv", "user,item\n1,2\n")
    assert opened(tmp_path).scan().ratings == 4


def test_a_row_that_is_taken_for_the_header_is_not_stored(tmp_path):
    path = saved(tmp_path / "r.csv", "marked,book,unrated\n" + "ann,book,3\n" * 9)
    assert opened(path, tmp_path / "cache").scan().ratings == 9
    [stored] = (tmp_path / "cache").iterdir()
    assert b"marked" not in stored.read_bytes()
