"""Repeat the thesis's comparisons, and print them beside its figures.

usage: python -m benchmarks.neighbors_thesis

Saranya Soundar Rajan, "Effect of Neighborhood Approximation on Downstream Analytics" (2019).
Every fold is cached, so a stopped run goes on where it was.
"""

import statistics
from dataclasses import asdict
from functools import cache, partial

import numpy as np
from implicit.als import AlternatingLeastSquares
from lightfm import LightFM
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.neighbors import binary_matrix
from benchmarks.printing import print_sections, table
from whitebox_daemon.neighbors import SLIM, ItemKNN
from whitebox_daemon.neighbors.evaluation import TOP_N, hit_rate, leave_one_out
from whitebox_daemon.neighbors.study import LEVELS, study_neighbors
from whitebox_daemon.values.neighbor_study import FOLDS, SIGNIFICANCE, study_from

TABLES = ("ml-100k", "ml-1m")
CLOSE = 0.015
STUDY_SECONDS = 300


def _best_unrated(scores: np.ndarray, train) -> np.ndarray:
    scores[train.nonzero()] = -np.inf
    return np.argpartition(-scores, TOP_N, axis=1)[:, :TOP_N]


def own(model, train, seed: int, **params) -> np.ndarray:
    return model(**params, threads=1).fit(train).recommend(train, TOP_N)


def als(train, seed: int, **params) -> np.ndarray:
    model = AlternatingLeastSquares(**params, use_gpu=False, num_threads=1, random_state=seed)
    model.fit(csr_matrix(train), show_progress=False)
    return _best_unrated(model.user_factors @ model.item_factors.T, train)


def light(loss: str, train, seed: int, epochs: int, **params) -> np.ndarray:
    model = LightFM(loss=loss, random_state=seed, **params).fit(train, epochs=epochs)
    return _best_unrated(model.user_embeddings @ model.item_embeddings.T + model.item_biases, train)


_SLOW, _QUICK = ({"learning_rate": rate, "epochs": 10} for rate in (0.01, 0.05))
# For each table, the parameters and the hit rate of the thesis's Table 4.
METHODS = {
    "ItemKNN": (partial(own, ItemKNN), ({"k": 10}, 0.275), ({"k": 10}, 0.184)),
    "SLIM": (partial(own, SLIM), ({"l2": 2, "l1": 2}, 0.332), ({"l2": 1, "l1": 2}, 0.248)),
    "ALS": (als, ({"factors": 10}, 0.311), ({"factors": 20}, 0.281)),
    "BPR": (partial(light, "bpr"), (_SLOW, 0.237), (_QUICK, 0.149)),
    "WARP": (partial(light, "warp"), (_SLOW, 0.286), (_QUICK, 0.179)),
    "k-OS": (partial(light, "warp-kos"), (_SLOW, 0.274), (_QUICK, 0.175)),
}
# Its Table 3, from 50% recall up.
P_VALUES = {
    "ml-100k": (0.0015, 0.0002, 0.0003, 0.0015, 0.0226, 0.4699, 0.6013, 0.5443, 0.9173, None),
    "ml-1m": (3.39e-6, 3.12e-6, 4.41e-5, 6.36e-5, 0.0091, 0.0462, 0.0557, 0.1221, 0.8546, 0.8979),
}

matrix_of = cache(binary_matrix)


def mean_hit_rate(name: str, method: str, params: dict) -> float:
    def on_fold(seed: int) -> float:
        fold = leave_one_out(matrix_of(name), seed)
        return hit_rate(fold, METHODS[method][0](fold.train, seed, **params))

    return statistics.fmean(
        cached("hit-rate", f"{name} {method} {params} {seed}", partial(on_fold, seed))
        for seed in range(FOLDS)
    )


def hit_rates() -> str:
    rows = []
    for method, (_, *by_table) in METHODS.items():
        for name, (params, thesis) in zip(TABLES, by_table, strict=True):
            found = mean_hit_rate(name, method, params)
            settings = ", ".join(f"{key} {value}" for key, value in params.items())
            differs = f"**{found - thesis:+.3f}**" if abs(found - thesis) > CLOSE else "no"
            rows.append((method, name, settings, f"{found:.3f}", thesis, differs))
    return table(("Method", "Table", "Settings", "Here", "Thesis", f"Over {CLOSE} apart"), rows)


def significance() -> str:
    rows = []
    for name in TABLES:
        measure = partial(study_neighbors, matrix_of(name), 10, STUDY_SECONDS)
        study = study_from(cached("study", name, lambda: asdict(measure())))  # noqa: B023
        rows.append((name, "exact", "", "1x", f"{study.exact_hit_rate:.3f}", "", "", ""))
        for each in reversed(study.approximations):
            thesis = P_VALUES[name][LEVELS.index(each.level)]
            agrees = thesis is None or (thesis < SIGNIFICANCE) == (each.p_value < SIGNIFICANCE)
            measured = (f"{each.speedup:.2f}x", f"{each.hit_rate:.3f}", f"{each.p_value:.2g}")
            compared = ("" if thesis is None else f"{thesis:.2g}", "" if agrees else "**yes**")
            settings = f"{each.alpha}, {each.gamma}"
            rows.append((name, f"{each.recall:.2f}", settings, *measured, *compared))
    header = ("Table", "Recall", "alpha, gamma", "Speed-up", "Hit rate", "p", "Thesis's p")
    return table((*header, f"Other side of {SIGNIFICANCE}"), rows)


def main() -> None:
    with threadpool_limits(1):
        sections = {"significance": significance(), "hit rates": hit_rates()}
    print_sections(sections)


if __name__ == "__main__":
    main()
