"""Time the exact item graph against its peers.

usage: python -m benchmarks.neighbors [TABLE...]

Named tables are timed afresh; the others come from the cache. Leave the machine idle.
"""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import similaripy
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.cache import cache_path, cached
from benchmarks.datasets import table_path
from benchmarks.printing import hardware, table
from whitebox_daemon.neighbors import item_graph

NEIGHBORS = {
    "ml-1m": 10,
    "gowalla": 10,
    "generated-10m": 20,
    "goodbooks-981k": 20,
    "ml-latest-small": 20,
}
REPEAT_SECONDS = 1.5

# Each peer counts an item among its own neighbours, so it is asked for one more.
PEERS: dict[str, Callable] = {
    "similaripy": lambda matrix, k: similaripy.cosine(
        matrix.T, k=k + 1, verbose=False, format_output="csr", num_threads=1
    ),
    "implicit": lambda matrix, k: CosineRecommender(k + 1, 1).fit(matrix, show_progress=False),
    "scikit-learn": lambda matrix, k: (
        NearestNeighbors(n_neighbors=k, metric="cosine", algorithm="brute")
        .fit(matrix.T.tocsr())
        .kneighbors_graph(mode="distance")
    ),
}
OURS: dict[str, Callable] = {
    "exact": lambda matrix, k: item_graph(matrix, k, threads=1),
    "two threads": lambda matrix, k: item_graph(matrix, k, threads=2),
}


def binary_matrix(name: str) -> sparse.csr_matrix:
    frame = pd.read_csv(table_path(name), usecols=["user", "item"]).drop_duplicates()
    codes = tuple(frame[column].factorize(sort=True)[0] for column in frame)
    return sparse.csr_matrix((np.ones(len(frame), np.float32), codes))


def best_seconds(build: Callable, matrix: sparse.csr_matrix, k: int) -> float:
    build(sparse.csr_matrix(matrix.data[:2500].reshape(50, 50)), k)
    times: list[float] = []
    while sum(times) < REPEAT_SECONDS and len(times) < 10:
        started = time.perf_counter()
        build(matrix, k)
        times.append(time.perf_counter() - started)
    return min(times)


def measure(name: str) -> dict[str, dict[str, float]]:
    binary = binary_matrix(name)
    weighted = binary.copy()
    weighted.data = np.random.default_rng(0).uniform(0.5, 5, binary.nnz).astype(np.float32)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return {
            kind: {
                who: best_seconds(build, matrix, NEIGHBORS[name])
                for who, build in (PEERS | OURS).items()
            }
            for kind, matrix in (("binary", binary), ("real-valued", weighted))
        }


def main(afresh: list[str]) -> None:
    rows = []
    for name, k in NEIGHBORS.items():
        if name in afresh:
            cache_path("neighbors", name).unlink(missing_ok=True)
        elif afresh and not cache_path("neighbors", name).exists():
            continue
        for kind, seconds in cached("neighbors", name, lambda: measure(name)).items():  # noqa: B023
            lead = min(seconds[peer] for peer in PEERS) / seconds["exact"]
            threads = seconds["exact"] / seconds["two threads"]
            times = (f"{seconds[who]:.3g}" for who in (*PEERS, "exact"))
            rows.append((name, kind, k, *times, f"**{lead:.1f}x**", f"{threads:.2f}x"))
    header = ("Table", "Ratings", "k", *PEERS, "`exact`", "Against the best peer", "Two threads")
    print(f"{table(header, rows)}\n\nOn {hardware('numba', *PEERS)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
