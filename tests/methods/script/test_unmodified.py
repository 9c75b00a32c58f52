"""Jobs that find their table by themselves, keep caches and write where they like."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import textwrap
from pathlib import Path

import pandas as pd
import pytest

from tests.support.monitoring import program
from tests.support.site import WHITEBOX
from whitebox_daemon.execution.sandbox.bubblewrap import open_sandbox
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.methods.script.launch import Launcher
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.values.workload import Script, Workload

RATINGS = generate_ratings(200, 150, 2000)
START = """
import glob, gzip, os, sqlite3, sys, zlib
exists = os.path.exists
def say(*words): print(*words, file=sys.stderr)
def table(): return open("../data/ratings.csv").read()
def save(path, text="new"):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w") as file: file.write(text)
"""


@pytest.fixture
def top(tmp_path):
    program("bwrap")
    for name in ("site/job", "site/data", "scratch"):
        (tmp_path / name).mkdir(parents=True)
    RATINGS.to_csv(tmp_path / "site/data/ratings.csv", index=False)
    return tmp_path / "site"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def tried(top, source, path="data/ratings.csv", *, whole=False, first_night=False, **settings):
    """The last attempt, its sample's ratings and the number of runs. No real file may change."""
    write(top, {"job/train.py": START + textwrap.dedent(source)})
    command = (sys.executable, "-S", "train.py")
    if first_night:
        subprocess.run(command, cwd=top / "job", check=True, capture_output=True)
    workload = Workload("own", "ratings", script=Script(command), folder=top / "job")
    scratch = top.parent / "scratch"
    with (
        open_table(TableSettings(path=top / path, **settings)) as table,
        table.sampler(scratch) as sampler,
        open_sandbox(workload, scratch) as sandbox,
    ):
        launcher = Launcher(Runner(workload, table.scan(), sampler, scratch, predict), sandbox)
        sample = launcher.whole_table() if whole else sampler.draw(SampleSpec(0.3, native=True))
        before, runs = contents(top), 1
        while (attempt := launcher.attempt(sample, 120, {}, None, {})).try_again:
            runs += 1
    assert contents(top) == before
    return attempt, sample.shape.ratings, runs


def said(attempt):
    assert (attempt.finished.outcome, attempt.refusal) == ("done", None), attempt.finished.stderr
    return attempt.finished.stderr.strip()


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("data/ratings.csv", "../data/ratings.csv"),
        ("data/latest.csv", "../data/ratings.csv"),
        ("data/ratings.csv.gz", "../data/ratings.csv.gz"),
        ("data/days", "../data/days/*/*"),
        ("data/part-*.csv", "../data/part-*"),
    ],
)
def test_the_sample_lies_at_the_tables_own_path(top, path, pattern, whole):
    (top / "data/latest.csv").symlink_to("ratings.csv")
    RATINGS.to_csv(top / "data/ratings.csv.gz", index=False)
    for day in range(3):
        rows = RATINGS[day::3].to_csv(index=False)
        write(top, {f"data/days/day={day}/rows.csv": rows, f"data/part-{day}.csv": rows})
    source = f"""
        files = [(gzip.open if ".gz" in name else open)(name) for name in glob.glob({pattern!r})]
        assert all(map(os.listdir, glob.glob("../data/days/*")))
        say(sum(len(file.readlines()) - 1 for file in files))
    """
    attempt, ratings, runs = tried(top, source, path, whole=whole)
    assert (said(attempt), runs) == (str(ratings), 1)
    assert (ratings == len(RATINGS)) == whole


@pytest.mark.parametrize(
    ("settings", "whole"),
    [
        ({"table": "events"}, False),
        ({"table": "events"}, True),
        ({"query": "SELECT user AS user_id, item AS item_id, 1 AS rating FROM events"}, False),
    ],
)
def test_a_database_keeps_its_other_tables_and_takes_the_jobs_writes(top, settings, whole):
    with contextlib.closing(sqlite3.connect(top / "data/shop.db")) as owner:
        owner.execute("PRAGMA journal_mode = WAL")
        RATINGS.to_sql("events", owner, index=False)
        pd.DataFrame({"item": range(150)}).to_sql("items", owner, index=False)
        source = """
            shop = sqlite3.connect("../data/shop.db")
            say(*shop.execute("SELECT COUNT(*), TYPEOF(user) FROM events").fetchone())
            say(shop.execute("DELETE FROM items").rowcount), shop.commit()
        """
        attempt, ratings, _ = tried(top, source, "data/shop.db", whole=whole, **settings)
    assert said(attempt) == f"{ratings} integer\n150"


def test_writes_anywhere_succeed_at_once_and_are_thrown_away(top):
    source = f"""
        table(), save("../log/run.log"), save("../data/ratings.idx")
        open("../data/ratings.csv", "a").write("1,1,1,1")
        save({str(Path(__file__).with_name("published"))!r})
    """
    attempt, _, runs = tried(top, source)
    assert (said(attempt), runs) == ("", 1)
    assert not Path(__file__).with_name("published").exists()


SKIPS = {
    "a parsed table": ("exists('parsed.bin') and open('parsed.bin').read()", "parsed.bin"),
    "a marker": ("exists('../log/tonight')", "../log/tonight"),
    "a folder": ("os.path.isdir('out')", "out/factors"),
    "a model, after reading": ("table() and exists('items.npz')", "items.npz"),
    "a listing, after reading": ("table() and glob.glob('models/*')", "models/1.bin"),
    "a date": ("exists('a') and os.stat('a').st_mtime >= os.stat(TABLE).st_mtime", "a"),
    "a hash": ("exists(key := f'work/{zlib.crc32(table().encode())}')", "{key}"),
}


@pytest.mark.parametrize("skip", SKIPS)
def test_a_job_with_a_cache_is_tried_cold_and_keeps_its_side_files(top, skip):
    condition, cache = SKIPS[skip]
    write(top, {"data/genres.npy": "needed", "data/boosts.csv": "1,2\n3,4\n"})
    source = f"""
        TABLE = "../data/ratings.csv"
        open("../data/genres.npy").read()
        boosts = exists("../data/boosts.csv") and open("../data/boosts.csv").read()
        if not ({condition}):
            table(), say("trained", bool(boosts)), save(f{cache!r})
    """
    assert said(tried(top, source, whole=True, first_night=True)[0]) == "trained True"


def test_a_hash_in_a_file_of_any_name_doesnt_spare_the_training(top):
    source = """
        digest = '{"table": %d}' % zlib.crc32(table().encode())
        save("nightly.log")
        if not (exists("meta.json") and open("meta.json").read() == digest):
            say("trained"), save("meta.json", digest)
    """
    assert said(tried(top, source, whole=True, first_night=True)[0]) == "trained"


def test_the_whole_table_looks_newer_than_last_nights_model(top):
    write(top, {"job/train.py": ""})
    source = "table(), say(os.stat('../data/ratings.csv').st_mtime > os.stat('train.py').st_mtime)"
    os.utime(top / "data/ratings.csv", (0, 0))
    assert said(tried(top, source, whole=True)[0]) == "True"


def test_last_nights_model_stays_if_the_job_does_more_with_it(top):
    write(top, {"job/model.pkl": "old"})
    source = """
        table()
        if exists("model.pkl"):
            scores = open("model.pkl").read() * 30_000_000
            say("compared")
        save("model.pkl")
    """
    assert said(tried(top, source, whole=True)[0]) == "compared"


def test_a_cold_run_that_fails_doesnt_bring_the_cache_back(top):
    write(top, {"job/model.pkl": "old"})
    attempt, _, _ = tried(top, "table()\nif not exists('model.pkl'):\n" + "    1 / 0")
    assert attempt.finished.outcome == "failed"


def test_a_job_that_only_opens_its_table_is_refused_and_its_cache_named(top):
    write(top, {"job/parsed.pkl": "rows"})
    attempt, _, _ = tried(top, "open('../data/ratings.csv'), open('parsed.pkl').read()")
    assert "never read" in attempt.refusal
    assert "parsed.pkl" in attempt.refusal


def test_mapping_the_table_is_reading_it(top):
    source = """
        import mmap
        file = open("../data/ratings.csv")
        say(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[:4].decode())
    """
    assert said(tried(top, source)[0]) == "user"


def test_a_job_that_fetches_the_whole_table_over_its_sample_is_refused(top):
    RATINGS.to_csv(top / "data/export.csv", index=False)
    source = "save('../data/ratings.csv', open('../data/export.csv').read()), table()"
    assert "writes its table anew" in tried(top, source)[0].refusal


def test_a_launcher_of_a_package_gets_a_forecast_and_publishes_nothing(top):
    generate_ratings(2000, 800, 40_000).to_csv(top / "data/ratings.csv", index=False)
    files = {
        "nightly.sh": f"""\
            #!/bin/sh
            set -e
            mkdir -p ../log
            {sys.executable} -m shop settings.toml >> ../log/nightly.log
            mv model.new ../served/model.json
        """,
        "settings.toml": 'table = "../data/ratings.csv"\nfewest = 2\n',
        "shop/__init__.py": "",
        "shop/__main__.py": """
            import collections, csv, json, sys, tomllib
            settings = tomllib.load(open(sys.argv[1], "rb"))
            rows = list(csv.DictReader(open(settings["table"])))
            counts = collections.Counter(row["user"] for row in rows)
            kept = [row for row in rows if counts[row["user"]] >= settings["fewest"]]
            json.dump(collections.Counter(row["item"] for row in kept), open("model.new", "w"))
        """,
        "../served/model.json": "{}",
    }
    write(top / "job", files)
    (top / "job/nightly.sh").chmod(0o755)
    before = contents(top)
    words = ["estimate", "../data/ratings.csv", "--max-memory", "1GiB", "--json"]
    done = subprocess.run(
        [*WHITEBOX, *words, "--", "./nightly.sh"], cwd=top / "job", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["verdict"] == "fits"
    assert contents(top) == before
