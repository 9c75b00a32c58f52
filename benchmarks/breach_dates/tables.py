"""The growing tables of the back-test: real ones by their timestamps, and generated ones."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.table import Shape

DAY = 86400
_GENERATED_DAYS = 1000
_START = 1_600_000_000


@dataclass(frozen=True)
class Table:
    name: str
    times: np.ndarray
    counts: np.ndarray
    """A row for each time: users, items, ratings, and the two sums of squared degrees."""
    days_ahead: tuple[int, ...] = (14, 30, 60, 120)
    since: float = 0.0
    """No forecast is made before this."""

    def shape_at(self, when: float) -> Shape:
        return Shape(*self.counts[self.times.searchsorted(when, "right") - 1].tolist())

    def until(self, when: float) -> Table:
        kept = self.times <= when
        return replace(self, times=self.times[kept], counts=self.counts[kept])


def _of_rows(name: str, frame: pd.DataFrame, **options) -> Table:
    frame = frame.sort_values("timestamp", kind="stable")
    user, item = (frame.groupby(side).cumcount().to_numpy() for side in ("user", "item"))
    added = np.column_stack([user == 0, item == 0, user >= 0, 2 * user + 1, 2 * item + 1])
    return Table(name, frame["timestamp"].to_numpy(float), added.cumsum(axis=0), **options)


def _real(name: str, path: Path, days_ahead=Table.days_ahead, **reading) -> Table:
    frame = pd.read_csv(path, **reading).set_axis(["user", "item", "rating", "timestamp"], axis=1)
    return _of_rows(name, frame, days_ahead=days_ahead)


def _versions(path: Path) -> Table:
    frame = pd.read_csv(path).assign(unknown=0)
    counts = frame[["users", "items", "ratings", "unknown", "unknown"]].to_numpy()
    return Table("MovieTweetings, published versions", frame["timestamp"].to_numpy(float), counts)


Pace = Callable[[np.random.Generator, np.ndarray], np.ndarray]
"""The ratings that each day gains, in any unit."""


def _bursty(rng, days):
    """Campaigns, every two to four weeks on average, that fade over days."""
    starts = rng.random(len(days)) < 1 / rng.uniform(14, 28)
    fade = np.exp(-1 / rng.uniform(1, 4))
    return 1 + lfilter([1], [1, -fade], starts * rng.lognormal(1.2, 0.7, len(days)))


def _seasonal(rng, days):
    year = 1 + rng.uniform(0.25, 0.5) * np.sin(2 * np.pi * (days / 365.25 + rng.random()))
    return year * np.where(days % 7 < 2, 1.6, 1)


def _drifting(rng, days):
    return np.exp(rng.normal(0, 0.025, len(days)).cumsum())


def _compound(rng, days):
    return 2 ** (days / rng.uniform(150, 365))


def _weekly(rng, days):
    return (days % 7 == 0) * _drifting(rng, days) ** 0.5


_PACES: dict[str, Pace] = {
    "bursty": _bursty,
    "seasonal": _seasonal,
    "bursty and seasonal": lambda rng, days: _bursty(rng, days) * _seasonal(rng, days),
    "drifting": _drifting,
    "compound": _compound,
    "weekly loads": _weekly,
}


def _generated(seeds: range) -> Iterator[Table]:
    """Rows arrive in their generated order, at each pace, with days that scatter by 20%."""
    for seed in seeds:
        rows = _of_rows("", generate_ratings(15_000, 25_000, 300_000, seed=seed))
        for index, (name, pace) in enumerate(_PACES.items()):
            rng, days = np.random.default_rng([seed, index]), np.arange(_GENERATED_DAYS)
            total = (pace(rng, days) * rng.lognormal(0, 0.2, len(days))).cumsum()
            # Its last rows are left out, since the generator runs out of newcomers there.
            shares = np.linspace(0, 1.5, len(rows.times))
            times = np.interp(shares[shares < 1], [0, *total / total[-1]], [*days, len(days)])
            yield Table(f"generated, {name}", _START + times * DAY, rows.counts[: len(times)])


def _data(name: str) -> Path:
    return Path(os.environ["WHITEBOX_DATA"], name)


def _movielens_small() -> tuple[Table, float]:
    """And its middle. It gains only 30 users a year, so its dates are taken further ahead."""
    table = _real("MovieLens small", _data("ml-latest-small/ratings.csv"), (120, 365))
    return table, (table.times[0] + table.times[-1]) / 2


def tuning() -> Iterator[Table]:
    yield _real("MovieTweetings", _data("movietweetings/ratings-337k.csv.gz"))
    table, middle = _movielens_small()
    yield replace(table.until(middle), name=f"{table.name}, first half")
    yield from _generated(range(2))


def held_out() -> Iterator[Table]:
    """For judging a change to the method, once it is settled on the others."""
    yield _versions(_data("movietweetings/versions.csv"))
    table, middle = _movielens_small()
    yield replace(table, name=f"{table.name}, second half", since=middle)
    extra = Path(os.environ.get("WHITEBOX_EXTRA_DATA", _data("")))
    if (path := extra / "u.data").exists():
        yield _real("MovieLens 100K", path, sep="\t", header=None)
    yield from _generated(range(100, 102))
