"""Measure what isn't in the cache yet, then print the figures."""

import argparse
import functools
import itertools
import math
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.default import measure_busy, measure_estimate, measure_growth, measure_warm
from benchmarks.accuracy.plan import GROUPS, PARTS
from benchmarks.accuracy.real import LONGEST_SECONDS, measure_real
from benchmarks.accuracy.samples import SERIES, drawn, measure_series
from benchmarks.accuracy.stored import forget, store, stored
from benchmarks.datasets import table_path
from benchmarks.printing import hardware
from benchmarks.timed import RETRAIN

LARGEST_BYTES = 12 << 30


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=PARTS, help="run this part alone; may be repeated")
    add("--cells", action="append", metavar="WORDS", help="only cells whose name has all of them")
    add("--group", choices=GROUPS, help="only this group of cells")
    add("--redo", action="store_true", help="forget the chosen parts' and cells' results first")
    add("--report-only", action="store_true", help="measure nothing")
    add("--no-report", action="store_true", help="only measure")
    add("--stop-after", type=float, default=math.inf, metavar="SECONDS", help="start no more cells")
    add("--paper-budget", type=float, default=3, metavar="SECONDS", help="for repeats, a cell")
    add("--script", type=Path, default=RETRAIN, help="the real retrain")
    add("--plots", type=Path, metavar="FOLDER", help="also draw the plots there")
    return parser


def _chosen(part: str, group: str | None, patterns: list[str] | None) -> list[Cell]:
    def matches(cell: Cell, pattern: str) -> bool:
        return all(word in cell.key for word in pattern.split())

    cells = [cell for cell in PARTS[part] if cell in GROUPS.get(group, PARTS[part])]
    cells = [cell for cell in cells if any(matches(cell, each) for each in patterns or [""])]
    return sorted(cells, key=lambda cell: cell.table)


def _is_too_large(cell: Cell) -> bool:
    forecast = stored("default", cell.key) or {}
    limits = {"time_seconds": LONGEST_SECONDS, "memory_bytes": LARGEST_BYTES}
    return any(
        (forecast.get(name) or {}).get("expected", 0) > most for name, most in limits.items()
    )


def _at_hand(table: str) -> bool:
    try:
        return table_path(table).exists()
    except FileNotFoundError as error:
        print(f"skipping {table}: {error}")
        return False


def _measure(part: str, cells: list[Cell], arguments: argparse.Namespace) -> Iterator[Cell]:
    """Yields each cell once it is measured."""
    measures = {
        "default": measure_estimate,
        "real": functools.partial(measure_real, script=arguments.script),
        "busy": measure_busy,
        "warm": measure_warm,
        "growth": measure_growth,
    }
    missing = [cell for cell in cells if stored(part, cell.key) is None]
    for name, group in itertools.groupby(missing, lambda cell: cell.table):
        if not _at_hand(name):
            continue
        if part in SERIES:
            with drawn(name) as table:
                for cell in group:
                    options = (table, cell, part, arguments.paper_budget)
                    store(part, cell.key, functools.partial(measure_series, *options))
                    yield cell
            continue
        for cell in group:
            if part == "real" and _is_too_large(cell):
                print(f"skipping {cell.key}: predicted above 12 GiB or 15 minutes")
                continue
            store(part, cell.key, functools.partial(measures[part], cell))
            yield cell


def _measure_all(arguments: argparse.Namespace) -> None:
    started = time.monotonic()
    chosen = {
        part: _chosen(part, arguments.group, arguments.cells) for part in arguments.only or PARTS
    }
    if not any(chosen.values()):
        raise SystemExit(f"no cell matches {arguments.cells}")
    for part, cells in chosen.items() if arguments.redo else ():
        for cell in cells:
            forget(part, cell.key)
    store("hardware", "accuracy", lambda: hardware("scikit-surprise", "pandas"))
    for part, cells in chosen.items():
        for cell in _measure(part, cells, arguments):
            print(f"{time.monotonic() - started:6.1f} s  {part}: {cell.key}", flush=True)
            if time.monotonic() - started > arguments.stop_after:
                print("stopping here; run again, without --redo, to go on")
                return


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    if arguments.redo and not (arguments.only or arguments.group or arguments.cells):
        parser.error("--redo needs --only, --group or --cells")
    if not arguments.report_only:
        _measure_all(arguments)
    if not arguments.no_report:
        # Matplotlib and scikit-learn are slow to import.
        from benchmarks.accuracy.report import report

        report(arguments.plots)


if __name__ == "__main__":
    main()
