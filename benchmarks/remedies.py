"""Follow every remedy for a broken time quota, retrain for real, and see whether it fits.

usage: python -m benchmarks.remedies
"""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.cache import cached
from benchmarks.timed import timed_retrain
from whitebox_daemon.cli.counted_table import count_table
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.forecast import Inputs
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import TIME
from whitebox_daemon.values.workload import Workload

CASES = [
    ("movietweetings/ratings.dat", "surprise.SVD", {"n_epochs": 150}),
    ("ml-latest-small/ratings.csv", "surprise.SVDpp", {"n_epochs": 5}),
]
SHARE_OF_FORECAST = 0.5


def cut(remedy: Remedy, frame: pd.DataFrame, folder: Path) -> Path:
    """Write the table as the remedy has it, in the costliest way that its words allow."""
    if remedy.kind == "window":
        frame = frame.nlargest(remedy.most, "timestamp").sort_index()
    elif remedy.kind in ("users", "items"):
        ids = frame[remedy.kind.removesuffix("s")]
        counts = ids.value_counts()
        random = "at random" in remedy.text
        kept = counts.sample(remedy.most, random_state=0) if random else counts.head(remedy.most)
        frame = frame[ids.isin(kept.index)]
    path = folder / "remedied.csv"
    frame.to_csv(path, index=False)
    return path


def follow(remedy: Remedy, frame: pd.DataFrame, workload: Workload, folder: Path) -> dict:
    path = cut(remedy, frame, folder)
    return timed_retrain(path, workload.algorithm, remedy.params or workload.params)


def measure(name: str, algorithm: str, params: dict) -> list[tuple[str, float, float]]:
    """Each remedy's text, real time and time quota."""
    layout = {"sep": "::", "engine": "python"} if name.endswith(".dat") else {"header": 0}
    columns = ["user", "item", "rating", "timestamp"]
    frame = pd.read_csv(Path(os.environ["WHITEBOX_DATA"], name), names=columns, **layout)
    workload, now = Workload(name, name, algorithm, params), float(frame.timestamp.max())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        frame.to_csv(path, index=False)
        with count_table(TableSettings(path=path)) as counted:
            shape, evidence = counted.shape, counted.run_trials(workload)
            past = counted.table.backfill()
        seconds = make_forecast(Inputs(workload, shape, evidence), now).cost.of(TIME).expected
        limited = Workload(name, name, algorithm, params, quota={TIME: SHARE_OF_FORECAST * seconds})
        return [
            (
                remedy.text,
                follow(remedy, frame, workload, Path(folder))["wall_seconds"],
                (remedy.quota or limited.quota)[TIME],
            )
            for remedy in make_forecast(Inputs(limited, shape, evidence, shapes=past), now).remedies
        ]


def main() -> int:
    fitted = []
    for case in CASES:
        print(*case)
        for text, seconds, limit in cached("remedies", repr(case), lambda c=case: measure(*c)):
            fitted.append(seconds <= limit)
            print(
                f"  {'fits' if fitted[-1] else 'OVER'} {seconds:5.1f} s of {limit:4.1f} s  {text}"
            )
    print(f"{sum(fitted)} of {len(fitted)} remedies fit")
    return 0 if fitted and all(fitted) else 1


if __name__ == "__main__":
    sys.exit(main())
