"""Reading tables, against DuckDB and Polars: python -m benchmarks.tables [CASE...]

Every time is the best of a few runs of a whole fresh process, unless its line says otherwise.
The tables of the races take about 8 GB of the cache's folder `races`.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import xxhash

from benchmarks.datasets import CACHE, table_path
from benchmarks.table_peers import RACES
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
sys.argv[1:1] = ["profile", "--json"]
assert main() == 0
"""
_PANDAS = """
import json, sys
import pandas as pd, psycopg
frame = pd.read_sql("SELECT * FROM ratings", psycopg.connect(sys.argv[1], password=sys.argv[2]))
sides = frame["user"].value_counts(), frame["item"].value_counts()
print(json.dumps([[len(side), len(frame), int(side @ side)] for side in sides]))
"""


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    peak_mib: int
    sums: list[list[float]]
    """For users and then items: how many, their ratings, and their squared degrees."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mib} MiB"


def _run(code: str, *arguments: object) -> Run:
    command = [sys.executable, "-W", "ignore", "-c", code + _PEAK, *map(str, arguments)]
    started = time.perf_counter()
    printed, peak = subprocess.check_output(command).splitlines()
    seconds, sums = time.perf_counter() - started, json.loads(printed)
    if isinstance(shape := sums, dict):
        sums = [
            [shape[f"{side}s"], shape["ratings"], shape[f"{side}_degree_squares"]]
            for side in ("user", "item")
        ]
    return Run(seconds, int(peak), sums)


def _race(name: str, programs: dict[str, list[object]], repeats: int) -> None:
    """The first is ours. They take turns, so that all meet the same spells of the machine."""
    rounds = [[_run(*program) for program in programs.values()] for _ in range(repeats)]
    ours, *peers = best = [min(runs) for runs in zip(*rounds, strict=True)]
    assert all(peer.sums == ours.sums for peer in peers), best
    figures = "; ".join(f"{who} {run}" for who, run in zip(programs, best, strict=True))
    faster = min(peers)
    print(
        f"{name}: {figures}; {faster.seconds / ours.seconds:.2f} times the faster peer's speed "
        f"in {ours.peak_mib / faster.peak_mib:.2f} times its memory",
        flush=True,
    )


def _against_peers(case: str, repeats: int) -> None:
    for name, race in RACES[case].items():
        peers = {who: [code] for who, code in race.peers().items()}
        with race.path().open("rb") as file:  # Or the first to run would wait for the disk.
            hashlib.file_digest(file, xxhash.xxh3_64)
        title = f"{name}, {race.size[2]:,} rows"
        _race(title, {"Whitebox": [_PROFILE, race.path()], **peers}, repeats)


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def scale(folder: Path) -> None:
    """The same users and items, with each rating ten times over."""
    small, large = table_path("generated-20m"), folder / "200m.csv"
    header, body = small.read_bytes().split(b"\n", 1)
    with large.open("wb") as file:
        file.writelines([header, b"\n", *[body] * 10])
    few, many = (min(_run(_PROFILE, path) for _ in range(2)) for path in (small, large))
    assert many.sums == [[ids, 10 * ratings, 100 * squares] for ids, ratings, squares in few.sums]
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
        ours = [_PROFILE, server.url, "--table", "ratings", "--password-file", folder / "password"]
        _race("PostgreSQL, 6M", {"Whitebox": ours, "pandas": [_PANDAS, server.url, PASSWORD]}, 2)


ALONE = {case.__name__: case for case in (scale, append, sample, postgres)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=[*RACES, *ALONE])
    parser.add_argument("--repeats", type=int, default=3, help="of each race")
    arguments = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    for chosen in arguments.cases or [*RACES, *ALONE]:
        if chosen in RACES:
            _against_peers(chosen, arguments.repeats)
        else:
            with TemporaryDirectory(dir=CACHE) as scratch:
                ALONE[chosen](Path(scratch))
