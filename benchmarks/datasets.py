"""The tables that benchmarks run on, each written once as a clean user,item,rating CSV."""

import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from whitebox_daemon.generated import generate_ratings

CACHE = Path(os.environ.get("WHITEBOX_BENCH_CACHE", "~/.cache/whitebox-benchmarks")).expanduser()
COLUMNS = ["user", "item", "rating"]


def _real(variable: str, name: str, order: tuple[int, ...] = (0, 1, 2), **options) -> pd.DataFrame:
    if variable not in os.environ:
        raise FileNotFoundError(f"set {variable} to the folder that holds {name}")
    frame = pd.read_csv(Path(os.environ[variable], name), dtype=str, **options)
    return frame.iloc[:, list(order)].set_axis(COLUMNS, axis=1)


def _shared(name: str, **options) -> Callable[[], pd.DataFrame]:
    return lambda: _real("WHITEBOX_DATA", name, **options)


def _own_copy(name: str) -> Callable[[], pd.DataFrame]:
    """A table whose terms forbid passing it on, so whoever runs the benchmark brings it."""
    return lambda: _real("WHITEBOX_EXTRA_DATA", name)


def _generated(users: int, items: int, ratings: int, **options) -> pd.DataFrame:
    return generate_ratings(users, items, ratings, **options)[COLUMNS]


def _shuffled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sample(frac=1, random_state=0)


def _text_ids(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(
        user=frame["user"].map("customer-{:012x}".format), item=frame["item"].map("B{:09d}".format)
    )


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "ml-latest-small": _shared("ml-latest-small/ratings.csv"),
    "tweetings-142k": _shared("movietweetings/ratings.dat", sep="::", header=None, engine="python"),
    "tweetings-337k": _shared("movietweetings/ratings-337k.csv.gz"),
    "goodbooks-981k": _shared("goodbooks/ratings-981k.csv.gz", order=(1, 0, 2)),
    "goodbooks-298k": _shared("goodbooks/ratings-user-sample.csv.gz"),
    "ml-100k": _own_copy("ml-100k.csv"),
    "ml-1m": _own_copy("ml-1m.csv"),
    "gowalla": _own_copy("gowalla.csv"),
    "generated-dense": lambda: _generated(4_000, 2_000, 2_000_000, seed=1, skew=0.3),
    "generated-3m-text": lambda: _text_ids(
        _shuffled(_generated(200_000, 15_000, 3_000_000, seed=2))
    ),
    "generated-6m": lambda: _generated(53_424, 10_000, 6_000_000, seed=3, skew=0.6),
    "generated-6m-shuffled": lambda: _shuffled(
        _generated(53_424, 10_000, 6_000_000, seed=3, skew=0.6)
    ),
    "generated-10m": lambda: _generated(69_878, 10_677, 10_000_000, seed=4),
    "generated-12m-shuffled": lambda: _shuffled(_generated(300_000, 20_000, 12_000_000, seed=6)),
    "generated-20m": lambda: _generated(138_493, 26_744, 20_000_000, seed=5),
    "generated-wide": lambda: _shuffled(_generated(16_000, 11_000, 260_000, seed=7, skew=0.8)),
    "generated-2m-shuffled": lambda: _shuffled(_generated(90_000, 7_000, 2_200_000, seed=8)),
    "generated-5m-text": lambda: _text_ids(_generated(120_000, 9_000, 5_000_000, seed=9, skew=0.8)),
    "generated-20m-text": lambda: _text_ids(
        _shuffled(_generated(400_000, 30_000, 20_000_000, seed=10))
    ),
    "generated-21m-narrow": lambda: _generated(250_000, 8_000, 21_000_000, seed=11, skew=0.7),
    "generated-30m-shuffled": lambda: _shuffled(
        _generated(700_000, 50_000, 30_000_000, seed=12, skew=0.9)
    ),
}


def table_path(name: str) -> Path:
    """Return the table's file. Raises FileNotFoundError when a real table isn't at hand."""
    path = CACHE / "tables" / f"{name}.csv"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        TABLES[name]().to_csv(partial, index=False)
        partial.rename(path)
    return path
