"""Reading tables, against pandas: python -m benchmarks.tables [CASE...]

Every time is the best of a few runs of a whole fresh process, unless its line says otherwise.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.datasets import CACHE, table_path
from tests.support.databases import PASSWORD, postgres_server
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.table import SampleSpec

_PEAK = """
print(*[int(line.split()[1]) >> 10 for line in open("/proc/self/status") if "VmHWM" in line])
"""
_PROFILE = """
import sys
from whitebox_daemon.cli import main
assert main(["profile", "--json", *sys.argv[1:]]) == 0
"""
_PANDAS = """
import json, sys
import pandas as pd
{}
users, items = frame["user"].value_counts(), frame["item"].value_counts()
print(json.dumps(dict(users=len(users), items=len(items), ratings=len(frame))))
"""
_READ_CSV = "frame = pd.read_csv(sys.argv[1], dtype={'user': str, 'item': str})"
_READ_SQL = "import {0}; frame = pd.read_sql('SELECT * FROM ratings', {0}.connect(sys.argv[1]{1}))"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: int
    counts: tuple[int, int, int]

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mib} MiB"


def _run(code: str, *arguments: object, repeats: int = 2) -> Run:
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        command = [sys.executable, "-W", "ignore", "-c", code + _PEAK, *map(str, arguments)]
        printed, peak = subprocess.check_output(command).splitlines()
        counts = tuple(json.loads(printed)[name] for name in ("users", "items", "ratings"))
        runs.append(Run(time.perf_counter() - started, int(peak), counts))
    return min(runs, key=lambda run: run.seconds)


def _race(name: str, reading: str, location: object, *options: object) -> None:
    ours, theirs = _run(_PROFILE, location, *options), _run(_PANDAS.format(reading), location)
    assert ours.counts == theirs.counts
    print(f"{name}: {ours}; pandas {theirs}; {theirs.seconds / ours.seconds:.1f}x", flush=True)


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def csv(folder: Path) -> None:
    for name in ("generated-20m", "generated-6m-shuffled", "generated-3m-text", "goodbooks-981k"):
        try:
            _race(name, _READ_CSV, table_path(name))
        except FileNotFoundError as error:
            print(f"{name}: skipped: {error}")


def formats(folder: Path) -> None:
    frame = pd.read_csv(table_path("generated-6m-shuffled"))
    frame.to_parquet(folder / "r.parquet")
    _race("Parquet, 6M", "frame = pd.read_parquet(sys.argv[1])", folder / "r.parquet")
    frame[:2_000_000].to_json(folder / "r.jsonl", orient="records", lines=True)
    _race("JSON Lines, 2M", "frame = pd.read_json(sys.argv[1], lines=True)", folder / "r.jsonl")
    with closing(sqlite3.connect(folder / "r.db")) as connection:
        frame[:2_000_000].to_sql("ratings", connection, index=False)
    _race("SQLite, 2M", _READ_SQL.format("sqlite3", ""), folder / "r.db")


def scale(folder: Path) -> None:
    """The same users and items, with each rating ten times over."""
    small, large = table_path("generated-20m"), folder / "200m.csv"
    header, body = small.read_bytes().split(b"\n", 1)
    with large.open("wb") as file:
        file.writelines([header, b"\n", *[body] * 10])
    few, many = _run(_PROFILE, small), _run(_PROFILE, large)
    assert many.counts == (*few.counts[:2], 10 * few.counts[2])
    print(f"20M: {few}; 200M: {many}; {many.seconds / few.seconds:.1f} times as long")


def append(folder: Path) -> None:
    path = Path(shutil.copy(table_path("generated-20m"), folder))
    with path.open("rb") as file:
        more = b"".join(file.readlines(path.stat().st_size // 100)[1:])

    def scan(cache: str) -> float:
        return _seconds(open_table(TableSettings(path=path), folder / cache).scan)

    full, appended = min(scan("first"), scan("second")), []
    for _ in range(3):
        with path.open("ab") as file:
            file.write(more)
        appended.append(scan("second"))
    least = min(appended)
    print(f"in one process, 20M: {full:.2f} s; 1% more: {least:.3f} s, {least / full:.1%}")


def sample(folder: Path) -> None:
    for cache_dir in (None, folder / "cache"):
        table = open_table(TableSettings(path=table_path("generated-20m")), cache_dir)
        scan = _seconds(table.scan)
        with table.sampler(folder) as sampler:
            spec = SampleSpec(user_share=0.05)
            reserve, draw = (_seconds(partial(f, spec)) for f in (sampler.reserve, sampler.draw))
        print(
            f"in one process, 20M, {'as the daemon' if cache_dir else 'as estimate'}: "
            f"scan {scan:.2f} s; reserve 1M {reserve:.2f} s; draw 1M {draw:.2f} s"
        )


def postgres(folder: Path) -> None:
    (folder / "password").write_text(PASSWORD)
    with postgres_server() as server, server.connect() as connection:
        connection.execute('CREATE TABLE ratings ("user" integer, item integer, rating real)')
        with connection.cursor().copy("COPY ratings FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(table_path("generated-6m-shuffled").read_bytes())
        connection.execute("VACUUM ANALYZE ratings")
        reading = _READ_SQL.format("psycopg", f", password={PASSWORD!r}")
        options = ["--table", "ratings", "--password-file", folder / "password"]
        _race("PostgreSQL, 6M", reading, server.url, *options)


CASES = {case.__name__: case for case in (csv, formats, scale, append, sample, postgres)}

if __name__ == "__main__":
    CACHE.mkdir(parents=True, exist_ok=True)
    for chosen in sys.argv[1:] or CASES:
        with TemporaryDirectory(dir=CACHE) as scratch:
            CASES[chosen](Path(scratch))
