"""Replay growing tables with real retrains, and score each forecast against the run that follows.

usage: python -m benchmarks.replay [--seconds N]

Trials and retrains are cached, so a run that stops after --seconds resumes where it was.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import msgspec
import pandas as pd

from benchmarks.cache import cached
from benchmarks.timed import timed_retrain
from whitebox_daemon.cli.counted_table import count_table
from whitebox_daemon.evidence.gather import is_outgrown
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.forecast import Forecast, Inputs, RealRun
from whitebox_daemon.values.resources import LIMITED, MEMORY, TIME, Amounts, Resource
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

DAY = 86400
MONTH = 30 * DAY
WARM_UP_RUNS = 3
BREACH_MONTHS = 2


@dataclass(frozen=True)
class Night:
    """One retrain of a replay. `event` names a jump or a change since the one before."""

    when: float
    frame: pd.DataFrame
    workload: Workload
    event: str | None = None

    @property
    def key(self) -> str:
        return f"{self.workload.name} {json.dumps(self.workload.params)} {len(self.frame)}"


@dataclass(frozen=True)
class Played:
    night: Night
    shape: Shape
    shapes: tuple[DatedShape, ...]
    evidence: Evidence
    earlier: tuple[RealRun, ...]
    run: RealRun

    def forecast(self, quota: Amounts | None = None, *, corrected: bool = True) -> Forecast:
        workload = replace(self.night.workload, quota=quota or {})
        runs = self.earlier if corrected else ()
        when = self.night.when
        return make_forecast(
            Inputs(workload, self.shape, self.evidence, shapes=self.shapes, real_runs=runs), when
        )


def tweetings(algorithm: str, params: dict, months: int = 23) -> Iterator[Night]:
    frame = pd.read_csv(Path(os.environ["WHITEBOX_DATA"], "movietweetings/ratings-337k.csv.gz"))
    workload = Workload(f"tweetings {algorithm}", "tweetings", f"surprise.{algorithm}", params)
    for month in range(1, months + 1):
        when = float(min(frame.timestamp.min() + month * MONTH, frame.timestamp.max()))
        yield Night(when, frame[frame.timestamp <= when], workload)


def jumps(algorithm: str, *settings: dict) -> Iterator[Night]:
    """2% more users a week, two imports and a purge, and the next of `settings` twice."""
    frame = generate_ratings(10_000, 4_000, 640_000, seed=11).drop(columns="timestamp")
    factors = {4: 1.6, 9: 1.35, 12: 0.6}
    workload = Workload(f"jumps {algorithm}", "jumps", f"surprise.{algorithm}", settings[0])
    later_settings = dict(zip((6, 14), settings[1:], strict=True))
    users = 3_500.0
    for week in range(16):
        users *= factors.get(week, 1.02)
        workload = replace(workload, params=later_settings.get(week, workload.params))
        event = "jump" if week in factors else "change" if week in later_settings else None
        yield Night(1.7e9 + week * 7 * DAY, frame[frame.user <= users], workload, event)


def replays() -> Iterator[Iterator[Night]]:
    yield tweetings("SVD", {})
    yield tweetings("SVDpp", {"n_epochs": 2})
    # Its matrices pass 4 GiB after that.
    yield tweetings("KNNBasic", {"sim_options": {"user_based": False}}, months=9)
    yield jumps("SVD", {"n_epochs": 10}, {"n_epochs": 20}, {"n_epochs": 20, "n_factors": 30})
    yield jumps(
        "KNNBasic",
        {},
        {"sim_options": {"name": "cosine"}},
        {"sim_options": {"name": "cosine", "user_based": False}},
    )


@contextlib.contextmanager
def _written(night: Night, deadline: float) -> Iterator[Path]:
    if time.monotonic() > deadline:
        sys.exit("stopped; run again to go on")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        night.frame.to_csv(path, index=False)
        yield path


def real_cost(night: Night, deadline: float) -> dict[str, float]:
    def measure() -> dict[str, float]:
        with _written(night, deadline) as path:
            return timed_retrain(path, night.workload.algorithm, night.workload.params)

    return cached("replay-real", night.key, measure)


def watch(night: Night, evidence: Evidence | None, deadline: float) -> tuple:
    """What the daemon knows before the retrain. It runs trials once the last are outgrown."""
    workload, stamps = night.workload, night.frame.get("timestamp")

    def measure() -> list:
        with _written(night, deadline) as path, count_table(TableSettings(path=path)) as counted:
            good = evidence and evidence.params == workload.params
            good = good and not is_outgrown(evidence, workload, counted.shape)
            days = 0 if stamps is None else int(stamps.max() - stamps.min()) // DAY
            daily = counted.table.backfill(days) if days else ()
            return msgspec.to_builtins(
                [counted.shape, daily, evidence if good else counted.run_trials(workload)]
            )

    seen = cached("replay-trials", night.key, measure)
    return msgspec.convert(seen, tuple[Shape, tuple[DatedShape, ...], Evidence])


def play(replays: list[list[Night]], deadline: float) -> list[list[Played]]:
    # The replays take turns, so that no run finds memory and caches warmed by the one before it.
    turns = [night for turn in zip_longest(*replays) for night in turn if night]
    reals = [real_cost(night, deadline) for night in turns]
    by_name: dict[str, list[Played]] = {}
    for night, real in zip(turns, reals, strict=True):
        played = by_name.setdefault(night.workload.name, [])
        shape, daily, evidence = watch(night, played[-1].evidence if played else None, deadline)
        shapes = daily or tuple(DatedShape(each.night.when, each.shape) for each in played)
        run = RealRun(
            night.when,
            "succeeded",
            Scope(definition=night.workload.definition),
            shape,
            {TIME: real["wall_seconds"], MEMORY: real["memory_bytes"]},
            params=night.workload.params,
        )
        played.append(Played(night, shape, shapes, evidence, tuple(p.run for p in played), run))
    return list(by_name.values())


def _line(played: Played, resource: Resource, x) -> float:
    runs = played.earlier
    slope, intercept = statistics.linear_regression(
        [x(r) for r in runs], [r.used.get(resource) for r in runs]
    )
    return intercept + slope * x(played.run)


METHODS = {
    "Whitebox": lambda p, resource: p.forecast().cost.of(resource).expected,
    "Trials alone": lambda p, resource: p.forecast(corrected=False).cost.of(resource).expected,
    "Last run": lambda p, resource: p.earlier[-1].used.get(resource),
    "Line by date": lambda p, resource: _line(p, resource, lambda run: run.finished_seconds),
    "Line by ratings": lambda p, resource: _line(p, resource, lambda run: run.shape.ratings),
}


def median_errors(nights: list[Played], resource: Resource) -> dict[str, float]:
    return {
        name: statistics.median(
            abs(method(p, resource) / p.run.used.get(resource) - 1) for p in nights
        )
        for name, method in METHODS.items()
    }


def hindsight_errors(played: list[Played]) -> Iterator[float]:
    """Of each run's time against a line between its two neighbours: the machine's own noise."""
    for before, now, after in zip(played[2:], played[3:], played[4:], strict=False):
        if not (now.night.event or after.night.event):
            sizes, times = zip(
                *((p.shape.ratings, p.run.used.get(TIME)) for p in (before, after)), strict=True
            )
            slope, intercept = statistics.linear_regression(sizes, times)
            yield abs((intercept + slope * now.shape.ratings) / now.run.used.get(TIME) - 1)


def false_fits(played: list[Played], resource: Resource) -> list[bool]:
    """For each night under quotas at the quartiles of the real costs, which the replay crosses."""
    limits = statistics.quantiles([p.run.used.get(resource) for p in played], n=4)
    return [
        p.forecast({resource: limit}).verdict == "fits"
        for limit in limits
        for p in played
        if p.run.used.get(resource) > limit
    ]


def breach_errors(played: list[Played]) -> Iterator[tuple[float, bool]]:
    """Under a quota of the real peak 60 days later: the date's error, and whether bounds held."""
    distance = BREACH_MONTHS * MONTH
    for now, then in zip(
        played[WARM_UP_RUNS:], played[WARM_UP_RUNS + BREACH_MONTHS :], strict=False
    ):
        if (truth := then.night.when) - now.night.when != distance:
            continue
        breaches = now.forecast({MEMORY: then.run.used.get(MEMORY)}).breaches
        if not breaches:
            yield float("inf"), False
        for breach in breaches:
            held = breach.earliest_seconds <= truth <= (breach.latest_seconds or truth)
            yield abs(breach.expected_seconds - truth) / distance, held


def report(replayed: list[list[Played]]) -> bool:
    """Print the figures, and return whether every target is met."""
    met = []

    def target(text: str, reached: bool) -> None:
        met.append(reached)
        print(f"{'met   ' if reached else 'MISSED'} {text}")

    later = [p for played in replayed for p in played[WARM_UP_RUNS:]]
    events = [p for p in later if p.night.event]
    groups = {played[0].night.workload.name: played[WARM_UP_RUNS:] for played in replayed}
    groups |= {"all": later, "jumps and changes": events}
    print("Median error, time / memory".ljust(30), *(name.rjust(16) for name in METHODS))
    for name, nights in groups.items():
        times, memories = (median_errors(nights, resource).values() for resource in (TIME, MEMORY))
        cells = (f"{t:.1%} / {m:.1%}".rjust(16) for t, m in zip(times, memories, strict=True))
        print(f"{name} ({len(nights)})".ljust(30), *cells)

    noise = statistics.median(error for played in replayed for error in hindsight_errors(played))
    print(f"With hindsight, the runs before and after give a time to within {noise:.1%}")

    for resource, most in ((TIME, 0.05), (MEMORY, 0.02)):
        error = median_errors(later, resource)["Whitebox"]
        target(f"{resource} after three runs: {error:.1%}, at most {most:.0%}", error <= most)
        ours, _, *rivals = median_errors(events, resource).values()
        text = f"{resource} across jumps and changes: {ours:.1%}, best rival {min(rivals):.1%}"
        target(text, ours <= min(rivals) / 2)
    every = [p for played in replayed for p in played]
    for resource in LIMITED:
        wrong = [each for played in replayed for each in false_fits(played, resource)]
        above = sum(p.run.used.get(resource) > p.forecast().cost.of(resource).high for p in every)
        text = f"false fits on {resource}: {sum(wrong)} of {len(wrong)} runs over a quota"
        target(f"{text}; {above} of {len(every)} runs above high", not any(wrong))
    for played in replayed:
        if scores := list(breach_errors(played)):
            errors, held = zip(*scores, strict=True)
            median, near = statistics.median(errors), sum(error <= 0.2 for error in errors)
            text = (
                f"memory breach 60 days out, {played[0].night.workload.name}: median {median:.0%}"
            )
            counts = f"{near} of {len(errors)} dates within 20%, {sum(held)} within their bounds"
            target(f"{text}; {counts}", median <= 0.2)
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=float("inf"), help="then stop measuring")
    deadline = time.monotonic() + parser.parse_args().seconds
    return 0 if report(play([list(nights) for nights in replays()], deadline)) else 1


if __name__ == "__main__":
    sys.exit(main())
