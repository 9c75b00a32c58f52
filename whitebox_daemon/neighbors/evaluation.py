"""The thesis's measures: leave-one-out hit rate, recall of a graph, and Welch's test."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from whitebox_daemon.neighbors.compiling import Array

TOP_N = 10
"""The length of the recommended list in which a held-out item counts as a hit."""
_TIE = 1 - 1e-12
"""Similarities whose ratio is at least this differ only by rounding."""


class Fold(NamedTuple):
    train: Any
    users: Array
    """Those with at least two ratings. One of each is held out, and the rest are in `train`."""
    held_out: Array


def leave_one_out(matrix: Any, seed: int) -> Fold:
    """Each seed draws its own rating from every user. The matrix must have no repeated pair."""
    degrees = np.diff(matrix.indptr)
    users = np.flatnonzero(degrees > 1)
    entries = matrix.indptr[users] + np.random.default_rng(seed).integers(degrees[users])
    train = sparse.csr_array(matrix, copy=True)
    train.data[entries] = 0
    train.eliminate_zeros()
    return Fold(train, users, matrix.indices[entries])


def hit_rate(fold: Fold, recommended: Array) -> float:
    """The share of tested users whose held-out item is in their row of `recommended`."""
    return float((recommended[fold.users] == fold.held_out[:, None]).any(axis=1).mean())


def recall(found: Any, exact: Any) -> float:
    """The mean share of an item's true neighbours that were found.

    One that ties with the last true neighbour is as good as it, whichever of them `exact` kept.
    """
    wanted = np.diff(exact.indptr)
    rows = np.flatnonzero(wanted)
    if not len(rows):
        return 1.0
    floors = np.full(len(wanted), np.inf)
    floors[rows] = np.minimum.reduceat(exact.data, exact.indptr[rows])
    owners = np.repeat(np.arange(len(wanted)), np.diff(found.indptr))
    hits = np.bincount(owners[found.data >= floors[owners] * _TIE], minlength=len(wanted))
    return float(np.minimum(hits[rows] / wanted[rows], 1).mean())


def welch_p_value(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Two-sided, for equal means. None where either side has a single value.

    scipy.stats has this test, but gives NaN for constant samples and takes long to import.
    """
    if min(len(first), len(second)) < 2:
        return None
    sizes = np.array([len(first), len(second)])
    errors = np.array([np.var(first, ddof=1), np.var(second, ddof=1)]) / sizes
    difference = abs(np.mean(first) - np.mean(second))
    if not errors.any():
        return 0.0 if difference else 1.0
    freedom = errors.sum() ** 2 / (errors**2 / (sizes - 1)).sum()
    return float(2 * special.stdtr(freedom, -difference / np.sqrt(errors.sum())))
