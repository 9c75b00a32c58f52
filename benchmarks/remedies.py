"""Follow every remedy in a real retrain, and hold what-ifs against tables that really changed.

usage: python -m benchmarks.remedies [memory] [time] [script] [what-if] [lasting]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timed import timed_retrain
from benchmarks.what_if import BY_ITEMS, what_ifs
from whitebox_daemon.cli.counted_table import count_table
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.methods import predict
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.forecast import Inputs
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import MEMORY, TIME, Resource
from whitebox_daemon.values.workload import Script, Workload

TWEETS, SMALL = "movietweetings/ratings-337k.csv.gz", "ml-latest-small/ratings.csv"
BOOKS, EARLY_TWEETS = "goodbooks/ratings-981k.csv.gz", "movietweetings/ratings.dat"
MEMORY_CASES = [
    (EARLY_TWEETS, "surprise.KNNBasic", {}, 0.1),
    (SMALL, "surprise.KNNBasic", BY_ITEMS, 0.4),
    (TWEETS, "surprise.SVD", {"n_factors": 1500, "n_epochs": 1}, 0.7),
    (BOOKS, "surprise.BaselineOnly", {"bsl_options": {"n_epochs": 1}}, 0.8),
]
"""The table, algorithm and parameters, and the quota as a share of the forecast."""
TIME_CASES = [
    (EARLY_TWEETS, "surprise.SVD", {"n_epochs": 150}, 0.5),
    (SMALL, "surprise.SVDpp", {"n_epochs": 5}, 0.5),
]
LEAST_SHARE_OF_BEST = 0.9
DAY = 86400

Checks = Iterator[tuple[bool, str]]


def read(name: str) -> pd.DataFrame:
    layout = {"sep": "::", "engine": "python"} if name.endswith(".dat") else {"header": 0}
    frame = pd.read_csv(Path(os.environ["WHITEBOX_DATA"], name), **{"header": None} | layout)
    names = ["item", "user", "rating"] if name == BOOKS else ["user", "item", "rating", "timestamp"]
    frame = frame.set_axis(names, axis=1)[["user", "item", *names[2:]]]
    return frame.assign(user=frame.user.factorize()[0] + 1, item=frame.item.factorize()[0] + 1)


def kept_by(remedy: Remedy, frame: pd.DataFrame) -> pd.DataFrame:
    if remedy.kind == "window":
        return frame.nlargest(remedy.most, "timestamp").sort_index()
    if remedy.kind not in ("users", "items"):
        return frame
    ids = frame[remedy.kind.removesuffix("s")]
    return frame[ids.isin(ids.value_counts().head(remedy.most).index)]


def cut(remedy: Remedy, frame: pd.DataFrame, folder: Path) -> Path:
    """Write the table as the remedy has it."""
    path = folder / "remedied.csv"
    kept_by(remedy, frame).to_csv(path, index=False)
    return path


def follow(remedy: Remedy, frame: pd.DataFrame, workload: Workload, folder: Path) -> dict:
    path = cut(remedy, frame, folder)
    return timed_retrain(path, workload.algorithm, remedy.params or workload.params)


def breaks_with_more(remedy: Remedy, frame: pd.DataFrame, workload: Workload, folder: Path) -> bool:
    """Whether the quota really breaks once `most` is only the least share of what is kept."""
    more = replace(remedy, most=int(remedy.most / LEAST_SHARE_OF_BEST) + 1)
    return follow(more, frame, workload, folder)["memory_bytes"] > workload.quota[MEMORY]


def breaks_with_more_ratings(
    remedy: Remedy, frame: pd.DataFrame, workload: Workload, folder: Path
) -> bool:
    """The same for a count of users or items, by the ratings that they hold."""
    ratings = frame[remedy.kind.removesuffix("s")].value_counts().cumsum().to_numpy()
    most = int(ratings.searchsorted(ratings[remedy.most - 1] / LEAST_SHARE_OF_BEST)) + 1
    real = follow(replace(remedy, most=most), frame, workload, folder)
    return real["memory_bytes"] > workload.quota[MEMORY]


def _inputs(frame: pd.DataFrame, workload: Workload, folder: Path) -> Inputs:
    frame.to_csv(folder / "ratings.csv", index=False)
    with count_table(TableSettings(path=folder / "ratings.csv")) as counted:
        evidence, past = counted.run_trials(workload), counted.past_shapes
        return Inputs(workload, counted.shape, evidence, past, subsets=counted.subsets)


def _remedies(inputs: Inputs, resource: Resource, share: float) -> tuple[Workload, list[Remedy]]:
    now = inputs.shapes[-1].timestamp_seconds if inputs.shapes else time.time()
    limit = share * make_forecast(inputs, now).cost.of(resource).expected
    limited = replace(inputs.workload, quota={resource: limit})
    return limited, list(make_forecast(replace(inputs, workload=limited), now).remedies)


def followed(resource: Resource, cases: list, folder: Path) -> Checks:
    for name, algorithm, params, share in cases:
        frame = read(name)
        inputs = _inputs(frame, Workload(name, name, algorithm, params), folder)
        workload, remedies = _remedies(inputs, resource, share)
        print(name, algorithm, params)
        for remedy in remedies:
            limit = (remedy.quota or workload.quota)[resource]
            real = follow(remedy, frame, workload, folder)
            used = real["memory_bytes" if resource is MEMORY else "wall_seconds"]
            yield used <= limit, f"{resource.spell(used)} of {resource.spell(limit)}: {remedy.text}"
            if resource is MEMORY and remedy.kind in ("users", "items", "window"):
                enough = breaks_with_more(remedy, frame, workload, folder)
                counted = "ratings" if remedy.kind == "window" else remedy.kind
                yield enough, f"it keeps {LEAST_SHARE_OF_BEST:.0%} of the {counted} that would fit"
                if not enough and counted != "ratings":
                    enough = breaks_with_more_ratings(remedy, frame, workload, folder)
                    yield (
                        enough,
                        f"it keeps {LEAST_SHARE_OF_BEST:.0%} of the ratings that would fit",
                    )


def lasting(folder: Path) -> Checks:
    """Take the advice of a table's earlier self, and see on which day it stops fitting."""
    frame = read(TWEETS)
    start = frame.timestamp.quantile(0.4)
    workload = Workload("w", "t", "surprise.SVD", {"n_factors": 1500, "n_epochs": 1})
    inputs = _inputs(frame[frame.timestamp <= start], workload, folder)
    workload, remedies = _remedies(inputs, MEMORY, 0.7)

    def fits_after(remedy: Remedy, days: float) -> bool:
        then = frame[frame.timestamp <= start + days * DAY]
        if f"at least {remedy.min_ratings} ratings each" in remedy.text:
            counts = then[remedy.kind.removesuffix("s")].value_counts()
            remedy = replace(remedy, most=int((counts >= remedy.min_ratings).sum()))
        with open_table(TableSettings(path=cut(remedy, then, folder))) as table:
            changed = replace(workload, params=remedy.params or workload.params)
            cost = predict(changed, table.scan(), inputs.evidence)
        return cost.of(MEMORY).expected <= (remedy.quota or workload.quota)[MEMORY]

    last = (frame.timestamp.max() - start) / DAY
    for remedy in remedies:
        said = min(remedy.lasts_seconds / DAY, last)
        days = (each for each in np.geomspace(1, last, 40) if not fits_after(remedy, each))
        real = next(days, last)
        yield real >= said / 2, f"said {said:.0f} days, and lasted {real:.0f}: {remedy.text}"


def script(folder: Path) -> Checks:
    """EASE drops the least active users and items by itself, so dropping those saves nothing."""
    frame, program = read(EARLY_TWEETS), Path(__file__).with_name("jobs") / "programs/ease/ease.py"
    shutil.copy(program, folder)
    command = Script((sys.executable, "ease.py", "--ratings", "{ratings}"))
    inputs = _inputs(frame, Workload("w", "t", script=command, folder=folder), folder)
    workload, remedies = _remedies(inputs, MEMORY, 0.7)
    for remedy in remedies:
        source = program.read_text()
        if remedy.kind == "step":
            source = source.replace("np.ones(len(frame))", "np.ones(len(frame), 'float32')")
            source = source.replace("np.linalg.inv(gram)", "linalg.inv(gram, overwrite_a=True)")
            source = source.replace("import sparse", "import linalg, sparse")
        (folder / "remedied.py").write_text(f"{source}\nprint(open('/proc/self/status').read())")
        line = [sys.executable, "remedied.py", "--ratings", cut(remedy, frame, folder)]
        status = subprocess.check_output(line, cwd=folder, text=True)
        used = 1024 * int(status.split("VmHWM:")[1].split()[0])
        limit = (remedy.quota or workload.quota)[MEMORY]
        yield used <= limit, f"{MEMORY.spell(used)} of {MEMORY.spell(limit)}: {remedy.text}"


PARTS: dict[str, Callable[[Path], Checks]] = {
    "memory": partial(followed, MEMORY, MEMORY_CASES),
    "time": partial(followed, TIME, TIME_CASES),
    "script": script,
    "what-if": lambda folder: what_ifs(read(EARLY_TWEETS), folder),
    "lasting": lasting,
}


def main() -> int:
    passed = []
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for holds, text in PARTS[name](Path(folder)):
                passed.append(holds)
                print(f"  {'ok  ' if holds else 'MISS'} {text}", flush=True)
    print(f"{sum(passed)} of {len(passed)} checks passed")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
