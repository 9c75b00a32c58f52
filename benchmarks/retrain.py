"""A plain full retrain, written as a user would write it: the ground truth for a forecast.

usage: python retrain.py RATINGS.csv SVD '{"n_factors": 50}'

It shares no code with the trials. Time it from outside; it prints its own peak memory.
"""

import json
import re
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd


def high_water_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def surprise_steps(name: str, params: dict):
    import surprise

    def load(frame: pd.DataFrame):
        ratings = frame[frame.columns[2]]
        reader = surprise.Reader(rating_scale=(ratings.min(), ratings.max()))
        dataset = surprise.Dataset.load_from_df(frame, reader)
        return dataset, dataset.build_full_trainset()

    return load, lambda data: getattr(surprise, name)(**params).fit(data[1])


def retrain(path: str, algorithm: str, params: str = "{}") -> dict[str, float]:
    load, fit = surprise_steps(algorithm.removeprefix("surprise."), json.loads(params))
    before = time.monotonic()
    data = load(pd.read_csv(path, usecols=range(3)))
    between, loaded_bytes = time.monotonic(), high_water_bytes()
    with redirect_stdout(sys.stderr):
        fit(data)
    return {
        "load_seconds": between - before,
        "fit_seconds": time.monotonic() - between,
        "loaded_bytes": loaded_bytes,
        "memory_bytes": high_water_bytes(),
    }


if __name__ == "__main__":
    print(json.dumps(retrain(*sys.argv[1:])))
