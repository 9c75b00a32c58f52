"""No output replaces an input, and a bad output path is refused before any work."""

import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest

from tests.support.ratings import lines, saved, some_ratings
from whitebox_daemon.cli import main

TEXT = lines(some_ratings())
PAGE = "<!DOCTYPE html><p>An earlier report"
BASELINE = ["--algorithm", "surprise.BaselineOnly"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("t.csv", "parts/a.csv", "elsewhere/b.csv", "notes.txt"):
        saved(tmp_path / name, TEXT)
    saved(tmp_path / "parts/empty.csv", "")
    saved(tmp_path / "page.html", PAGE)
    (tmp_path / "parts/more").symlink_to("../elsewhere")
    (tmp_path / "soft.html").symlink_to("t.csv")
    (tmp_path / "dangling.html").symlink_to("parts/new.html")
    (tmp_path / "loop.html").symlink_to("loop.html")
    (tmp_path / "hard.html").hardlink_to("parts/empty.csv")
    with closing(sqlite3.connect("shop.db")) as shop, shop:
        shop.execute("CREATE TABLE ratings (user, item, rating, time)")
        shop.executemany("INSERT INTO ratings VALUES (?, ?, ?, ?)", some_ratings())
    return tmp_path


@pytest.fixture
def refusal(folder, capsys):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    def run(*words):
        before = contents()
        code = main(words)
        printed = capsys.readouterr()
        assert contents() == before
        assert (code, printed.out) == (2, "")
        [line] = printed.err.splitlines()
        return line

    return run


@pytest.mark.parametrize("command", [["estimate", *BASELINE], ["neighbors"]], ids=lambda c: c[0])
@pytest.mark.parametrize(
    ("table", "report", "message"),
    [
        ("t.csv", "t.csv", "part of the table"),
        ("t.csv", "parts/../t.csv", "part of the table"),
        ("t.csv", "soft.html", "part of the table"),
        ("parts", "hard.html", "part of the table"),
        ("parts", "parts/new.html", "part of the table"),
        ("parts", "dangling.html", "part of the table"),
        ("parts", "elsewhere/new.html", "part of the table"),
        ("parts/*", "parts/new.html", "part of the table"),
        ("shop.db", "shop.db", "part of the table"),
        ("sqlite:///shop.db", "shop.db-wal", "part of the table"),
        ("shop.db", "shop.db-journal", "part of the table"),
        ("t.csv", "notes.txt", "not an HTML page"),
        ("t.csv", "parts", "not a file"),
        ("t.csv", "missing/r.html", "no folder"),
        ("t.csv", "t.csv/r.html", "no folder"),
        ("t.csv", "loop.html", "symbolic links"),
    ],
)
def test_a_bad_report_is_refused(command, table, report, message, refusal):
    assert message in refusal(*command, table, "--report", report)


@pytest.mark.parametrize(
    "words",
    [
        ["--", sys.executable, "train.py", "{ratings}", "page.html"],
        ["--", sys.executable, "train.py", "{ratings}", "--template=./page.html"],
        ["--", "sh", "-c", "train {ratings} <'page.html'"],
        [*BASELINE, "--env", "TEMPLATE=page.html"],
        [*BASELINE, "--python", "./page.html"],
        [*BASELINE, "--password-file", "page.html"],
    ],
)
def test_a_report_replaces_no_file_that_the_job_names(words, refusal):
    assert "give another name" in refusal("estimate", "t.csv", "--report", "page.html", *words)


def test_a_report_replaces_an_earlier_one_beside_the_parts_of_a_glob(folder):
    assert main(["estimate", "*.csv", *BASELINE, "--report", "page.html"]) == 0
    first = (folder / "page.html").read_text()
    assert "surprise.BaselineOnly" in first
    assert main(["estimate", "*.csv", *BASELINE, "--report", "page.html"]) == 0


@pytest.mark.parametrize(
    ("table", "cache", "message"),
    [
        ("parts", "parts", "inside the table"),
        ("parts", "parts/cache", "inside the table"),
        ("parts/*", "elsewhere", "inside the table"),
        ("counts.*", ".", "part of the table"),
        ("t.csv", "t.csv", "no folder"),
        ("t.csv", "arrays", "not Whitebox's cache"),
    ],
)
def test_a_bad_cache_is_refused(table, cache, message, folder, refusal):
    (folder / "arrays").mkdir()
    np.savez(folder / "arrays/counts.npz", mine=[1])
    assert message in refusal("profile", table, "--cache", cache)


@pytest.mark.parametrize("cache", [".", "new/cache", "parts/.cache"])
def test_a_cache_is_reused_and_removes_nobodys_drafts(cache, folder):
    draft = saved(folder / "chapter.draft", "mine")
    for _ in range(2):
        assert main(["profile", "parts", "--cache", cache]) == 0
    assert (folder / cache / "counts.npz").exists()
    assert draft.exists()
