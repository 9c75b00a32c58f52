"""A plain full retrain, written as a user would write it: the ground truth for a forecast.

usage: python retrain.py RATINGS.csv SVD '{"n_factors": 50}'
       python retrain.py RATINGS.csv lightfm.LightFM '{"loss": "warp", "epochs": 20}'

It shares no code with the trials. Time it from outside; it prints its own peak memory.
"""

from __future__ import annotations

import importlib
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


def matrix_steps(algorithm: str, params: dict):
    from scipy.sparse import csr_matrix

    library, name = algorithm.split(".")
    module = importlib.import_module("whitebox_daemon.neighbors" if library == "topn" else library)

    def load(frame: pd.DataFrame):
        users, items, ratings = (frame[column] for column in frame.columns)
        rows, columns = users.factorize()[0], items.factorize()[0]
        return frame, rows, columns, csr_matrix((ratings.to_numpy("float32"), (rows, columns)))

    def fit(data):
        matrix = data[-1]
        if library == "lightfm":
            of_fit = {key: params.pop(key) for key in ("epochs", "num_threads") if key in params}
            return module.LightFM(**params).fit(matrix, **of_fit)
        if library == "topn":
            return getattr(module, name)(**params).fit(matrix)
        homes = (module.als, module.bpr, module.nearest_neighbours)
        model = next(getattr(home, name) for home in homes if hasattr(home, name))(**params)
        matrix = matrix.astype("float64") if name == "ItemItemRecommender" else matrix
        return model.fit(matrix, show_progress=False)

    return load, fit


def retrain(path: str, algorithm: str, params: str = "{}") -> dict[str, float]:
    name = algorithm.replace("surprise.", "")
    load, fit = (matrix_steps if "." in name else surprise_steps)(name, json.loads(params))
    before = time.monotonic()
    data = load(pd.read_csv(path, usecols=range(3)))
    between, loaded_bytes, cpu = time.monotonic(), high_water_bytes(), time.process_time()
    with redirect_stdout(sys.stderr):
        fit(data)
    return {
        "load_seconds": between - before,
        "fit_seconds": time.monotonic() - between,
        "fit_cpu_seconds": time.process_time() - cpu,
        "loaded_bytes": loaded_bytes,
        "memory_bytes": high_water_bytes(),
    }


if __name__ == "__main__":
    print(json.dumps(retrain(*sys.argv[1:])))
