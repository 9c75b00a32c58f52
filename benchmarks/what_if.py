"""What-ifs against the forecasts made after a table has really changed: a part of `remedies`."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timed import timed_retrain

MOST_WHAT_IF_ERROR = 0.03
MOST_WHAT_IF_SECONDS = 1.0
BY_ITEMS = {"sim_options": {"user_based": False}}
DENSE_SCRIPT = """
import sys
import numpy as np
import pandas as pd
frame = pd.read_csv(sys.argv[1])
users, items = frame.user.factorize()[0], frame.item.factorize()[0]
dense = np.ones((users.max() + 1, items.max() + 1), "int8")
dense[users, items] = frame.rating
"""


def with_newcomers(frame: pd.DataFrame, side: str, count: int, degree: int | None) -> pd.DataFrame:
    """Copies of present ones, or ones that each rate `degree` of the other side."""
    other, random = "item" if side == "user" else "user", np.random.default_rng(0)
    first, present = frame[side].max() + 1, frame[side].unique()
    if degree is None:
        models = random.choice(present, count, replace=False)
        new = frame[frame[side].isin(models)]
        return pd.concat([frame, new.assign(**{side: first + new[side].factorize()[0]})])
    ids = frame[other].unique()
    rated = np.concatenate([random.choice(ids, degree, replace=False) for _ in range(count)])
    new = frame.sample(len(rated), replace=True, random_state=0)
    new = new.assign(**{side: first + np.arange(len(rated)) // degree, other: rated})
    return pd.concat([frame, new])


def table_changes(frame: pd.DataFrame) -> dict[str, tuple[list[str], pd.DataFrame]]:
    """What an operator would ask, and the table after it has happened."""
    users, items = frame.user.nunique() * 3 // 10, frame.item.nunique() * 3 // 10
    gone = frame.user.drop_duplicates().sample(users, random_state=0)
    many, old = 4 * len(frame) // frame.user.nunique(), len(frame) // 4
    return {
        "users like today's": (
            ["--users", f"+{users}"],
            with_newcomers(frame, "user", users, None),
        ),
        "users with one rating": (
            ["--users", f"+{users}", "--ratings", f"+{users}"],
            with_newcomers(frame, "user", users, 1),
        ),
        "very active users": (
            ["--users", f"+{users}", "--ratings", f"+{users * many}"],
            with_newcomers(frame, "user", users, many),
        ),
        "items like today's": (
            ["--items", f"+{items}"],
            with_newcomers(frame, "item", items, None),
        ),
        "users leave": (["--users", f"-{users}"], frame[~frame.user.isin(gone)]),
        "old ratings go": (["--ratings", f"-{old}"], frame.nlargest(len(frame) - old, "timestamp")),
    }


def _whitebox(folder: Path, command: str, *words: str) -> str:
    line = [sys.executable, "-m", "whitebox_daemon", command, "--config", "config.yaml", *words]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True).stdout


def _record_runs(frame: pd.DataFrame, folder: Path) -> None:
    """Real retrains on the table's earlier selves."""
    lines = ["finished,time,memory,outcome"]
    for moment in frame.timestamp.quantile(np.linspace(0.3, 1, 6)).astype(int):
        frame[frame.timestamp <= moment].to_csv(folder / "then.csv", index=False)
        real = timed_retrain(folder / "then.csv", "surprise.SVD", {"n_factors": 600, "n_epochs": 1})
        finished = pd.Timestamp(moment, unit="s", tz="UTC").isoformat()
        lines.append(f"{finished},{real['wall_seconds']:.2f}s,{real['memory_bytes']}B,succeeded")
    (folder / "runs.csv").write_text("\n".join(lines) + "\n")
    _whitebox(folder, "record", "by-runs", "--from", "runs.csv")


def what_ifs(frame: pd.DataFrame, folder: Path) -> Iterator[tuple[bool, str]]:
    (folder / "dense.py").write_text(DENSE_SCRIPT)
    workloads = {
        "svd": {"algorithm": "surprise.SVD"},
        "user-knn": {"algorithm": "surprise.KNNBasic"},
        "item-knn": {"algorithm": "surprise.KNNBasic", "params": BY_ITEMS},
        "als": {"algorithm": "implicit.AlternatingLeastSquares"},
        "script": {"command": [sys.executable, "dense.py", "{ratings}"]},
        "by-runs": {},
    }
    config = {
        "tables": {"ratings": {"path": "ratings.csv"}},
        "workloads": {name: {"table": "ratings", **each} for name, each in workloads.items()},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    frame.to_csv(folder / "ratings.csv", index=False)
    _record_runs(frame, folder)
    _whitebox(folder, "run", "--once")
    changes, said = table_changes(frame), {}
    for name in workloads:
        for change, (words, _) in changes.items():
            started = time.perf_counter()
            answer = json.loads(_whitebox(folder, "what-if", name, "--json", *words))
            said[change, name] = answer["memory_bytes"]["expected"], time.perf_counter() - started
    for change, (_, after) in changes.items():
        after.to_csv(folder / "ratings.csv", index=False)
        _whitebox(folder, "run", "--once")
        for name, status in json.loads(_whitebox(folder, "status", "--json"))["workloads"].items():
            error = said[change, name][0] / status["memory_bytes"]["expected"] - 1
            yield abs(error) <= MOST_WHAT_IF_ERROR, f"{error:+.1%} for {name}: {change}"
    slowest = max(seconds for _, seconds in said.values())
    yield slowest < MOST_WHAT_IF_SECONDS, f"the slowest answer took {slowest:.2f} s"
