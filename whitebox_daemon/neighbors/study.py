"""What approximating the graph saves on one table, and what it costs in recommendations.

Times are one thread's CPU time, which other load disturbs least.
"""

import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np

from whitebox_daemon.neighbors.evaluation import (
    TOP_N,
    Fold,
    hit_rate,
    leave_one_out,
    recall,
    welch_p_value,
)
from whitebox_daemon.neighbors.graph import approximate_graphs, item_graph, stand_ins
from whitebox_daemon.neighbors.ratings import GraphError, even_keys
from whitebox_daemon.neighbors.recommending import ItemRecommender
from whitebox_daemon.values.neighbor_study import FOLDS, Approximation, NeighborStudy

LEVELS = tuple(percent / 100 for percent in range(50, 100, 5))
"""The recalls for which the quickest setting is wanted: 50% to 95%."""
_ALPHAS = (1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100)
"""The candidates to try for each item, as multiples of k."""
_MOST_GAMMA = 20
"""The most rounds of improvement to try."""
_LEAST_GAIN = 0.005
"""A round that adds less recall than this ends the search for its alpha."""
_PILOT_RATINGS = 50_000
"""The size of the first sample that is timed to find how many users can be studied."""
_PILOTS_A_STUDY = 20 * FOLDS
"""The search on one fold builds about twenty graphs' worth of the pilot's."""
_LEAST_GROWTH = 1.3
"""The sample is final once there is no time for one this many times larger."""
_MOST_GROWTH = 8
"""The sample grows at most this many times between two timings."""
_SEARCH_PARTS = FOLDS + 3
"""The search for settings gets one of this many parts of the time. Scoring gets the rest."""


class _Setting(NamedTuple):
    alpha: int
    gamma: int


class _Result(NamedTuple):
    seconds: float
    recall: float
    hit_rate: float = 0.0


def study_neighbors(
    matrix: Any,
    k: int,
    seconds: float,
    *,
    top_n: int = TOP_N,
    seed: int = 0,
) -> NeighborStudy:
    """Search alpha and gamma for each recall level, on as many users as `seconds` allows."""
    if not (np.diff(matrix.indptr) > 1).any():
        raise GraphError("no user has two ratings, so no two items are neighbours")
    for tiny in stand_ins(matrix.shape[1], None if (matrix.data == 1).all() else matrix.dtype):
        item_graph(tiny, 1, "approx")
        _hit_rate(leave_one_out(tiny, seed), item_graph(tiny, 1), top_n)
    deadline = time.monotonic() + seconds
    matrix = _affordable(matrix, k, seconds, seed)
    exact_results: list[_Result] = []
    results: dict[_Setting, list[_Result]] = {}
    levels: dict[_Setting, float] = {}
    for number in range(FOLDS):
        fold, started = leave_one_out(matrix, seed + number), time.thread_time()
        exact = item_graph(fold.train, k, threads=1)
        exact_results.append(
            _Result(time.thread_time() - started, 1, _hit_rate(fold, exact, top_n))
        )
        if not number and exact.nnz:
            # Every fold, this one included, builds the chosen settings again and scores them.
            levels = _choose(_search(fold, exact, k, (deadline - time.monotonic()) / _SEARCH_PARTS))
        began = time.monotonic()
        for setting, result in _score(fold, exact, k, list(levels), top_n):
            results.setdefault(setting, []).append(result)
        if 2 * time.monotonic() - began > deadline:
            break
    approximations = (_summary(each, levels[each], results[each], exact_results) for each in levels)
    return NeighborStudy(
        users=int(np.count_nonzero(np.diff(matrix.indptr))),
        items=int(np.count_nonzero(np.bincount(matrix.indices))),
        ratings=int(matrix.nnz),
        user_degree_squares=float((np.diff(matrix.indptr) ** 2.0).sum()),
        k=k,
        top_n=top_n,
        folds=len(exact_results),
        exact_seconds=statistics.median(each.seconds for each in exact_results),
        exact_hit_rate=statistics.fmean(each.hit_rate for each in exact_results),
        approximations=tuple(sorted(approximations, key=lambda each: each.recall)),
    )


def _affordable(matrix: Any, k: int, seconds: float, seed: int) -> Any:
    """The ratings of as many users as can be studied in time, spread along the degree ranking."""
    degrees = np.diff(matrix.indptr)
    keys = even_keys(degrees, np.random.default_rng(seed).random())
    # Without a user who has two ratings there would be nothing to measure.
    share = max(min(1.0, _PILOT_RATINGS / matrix.nnz), keys[degrees > 1].min())
    while True:
        sample, started = matrix[keys <= share], time.monotonic()
        for method in ("exact", "approx"):
            item_graph(sample, k, method, threads=1)
        growth = seconds / _PILOTS_A_STUDY / (time.monotonic() - started)
        if share >= 1 or growth < _LEAST_GROWTH:
            return sample
        share *= min(growth, _MOST_GROWTH)


def _graphs(fold: Fold, k: int, alpha: int) -> Iterator[tuple[Any, float]]:
    """The graph for gamma = 0, 1, ..., and what building it from the start takes."""
    searching, started = 0.0, time.thread_time()
    for build in approximate_graphs(fold.train, k, alpha):
        searched = time.thread_time()
        searching += searched - started
        built = build(), searching + time.thread_time() - searched
        yield built
        started = time.thread_time()
    yield from repeat(built)


def _search(fold: Fold, exact: Any, k: int, seconds: float) -> dict[_Setting, _Result]:
    deadline, found = time.monotonic() + seconds, {}
    for alpha in _ALPHAS:
        reached = 0.0
        for gamma, (graph, spent) in enumerate(islice(_graphs(fold, k, alpha), _MOST_GAMMA + 1)):
            before, reached = reached, recall(graph, exact)
            found[_Setting(alpha, gamma)] = _Result(spent, reached)
            if reached >= LEVELS[-1] or reached - before < _LEAST_GAIN:
                break
            if time.monotonic() > deadline:
                return found
        if reached >= LEVELS[-1] or time.monotonic() + spent > deadline:
            break
    return found


def _choose(found: Mapping[_Setting, _Result]) -> dict[_Setting, float]:
    """The quickest setting whose recall lies between each level and the next."""
    quickest: dict[float, _Setting] = {}
    for setting in sorted(found, key=lambda each: found[each].seconds):
        if met := [level for level in LEVELS if found[setting].recall >= level]:
            quickest.setdefault(met[-1], setting)
    return {setting: level for level, setting in quickest.items()}


def _score(
    fold: Fold, exact: Any, k: int, settings: Sequence[_Setting], top_n: int
) -> Iterator[tuple[_Setting, _Result]]:
    for alpha in {setting.alpha for setting in settings}:
        gammas = {setting.gamma for setting in settings if setting.alpha == alpha}
        for gamma, (graph, spent) in enumerate(islice(_graphs(fold, k, alpha), max(gammas) + 1)):
            if gamma in gammas:
                result = _Result(spent, recall(graph, exact), _hit_rate(fold, graph, top_n))
                yield _Setting(alpha, gamma), result


def _hit_rate(fold: Fold, graph: Any, top_n: int) -> float:
    recommender = ItemRecommender(binary=False, threads=1)
    recommender.weights = graph
    return hit_rate(fold, recommender.recommend(fold.train, top_n))


def _summary(
    setting: _Setting, level: float, results: Sequence[_Result], exact: Sequence[_Result]
) -> Approximation:
    seconds = statistics.median(each.seconds for each in results)
    hit_rates = [each.hit_rate for each in results]
    return Approximation(
        level=level,
        alpha=setting.alpha,
        gamma=setting.gamma,
        recall=statistics.fmean(each.recall for each in results),
        seconds=seconds,
        speedup=statistics.median(each.seconds for each in exact) / seconds,
        hit_rate=statistics.fmean(hit_rates),
        p_value=welch_p_value(hit_rates, [each.hit_rate for each in exact]),
    )
