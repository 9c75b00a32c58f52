"""Times every command that reads a table or a config: python -m benchmarks.commands

The tables are used by no other benchmark, and each is ten times the one before.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.cache import cached
from benchmarks.printing import hardware, table
from tests.support.site import WHITEBOX, Site
from whitebox_daemon.generated import generate_ratings

SIZES = [(2_500, 1_500, 80_000), (15_000, 5_000, 800_000), (90_000, 16_000, 8_000_000)]
COMMANDS = [
    "profile ratings.csv",
    "estimate ratings.csv --algorithm surprise.SVD",
    "estimate ratings.csv --algorithm surprise.KNNBasic --max-memory 200MiB --report report.html",
    "compare ratings.csv --algorithm surprise.NMF --algorithm surprise.SlopeOne --no-rmse",
    "neighbors ratings.csv --budget 3s",
    "validate --config config.yaml",
    "run --once --config config.yaml",
    "what-if nightly --config config.yaml --growth 1.3",
    "record nightly --config config.yaml --time 1m",
    "retrain nightly --config config.yaml -- true",
]


def time_commands(users: int, items: int, ratings: int) -> list[float]:
    start = int(time.time()) - 365 * 86400
    frame = generate_ratings(users, items, ratings, seed=ratings, start_timestamp=start)
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), frame[:2])
        frame.to_csv(site.table, index=False)
        for command in COMMANDS:
            started = time.perf_counter()
            subprocess.run(
                [*WHITEBOX, *command.split()], cwd=folder, capture_output=True, check=True
            )
            seconds.append(time.perf_counter() - started)
    return seconds


def main() -> None:
    columns = [
        cached("commands", repr((size, COMMANDS)), lambda size=size: time_commands(*size))
        for size in SIZES
    ]
    rows = [
        [
            f"`{command.replace(' --config config.yaml', '')}`",
            *(f"{each:.2f} s" for each in seconds),
        ]
        for command, *seconds in zip(COMMANDS, *columns, strict=True)
    ]
    header = ["Command", *(f"{ratings:,} ratings" for _, _, ratings in SIZES)]
    print(f"{table(header, rows)}\n\nOne run each, on {hardware()}.")


if __name__ == "__main__":
    main()
