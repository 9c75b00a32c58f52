"""Top-N lists from weights between items."""

from typing import Any

import numpy as np

from whitebox_daemon.neighbors.compiling import Array, kernel
from whitebox_daemon.neighbors.heaps import Heaps, best_first, empty_heaps, offer
from whitebox_daemon.neighbors.ratings import GraphError, as_csr, binarize, csr_parts, whole_number


class ItemRecommender:
    """Scores item i for a user as Σ_j r_uj · weights[i, j]."""

    weights: Any = None
    """Items x items in CSR form, once fitted."""

    def __init__(self, binary: bool, threads: int | None) -> None:
        self.binary, self.threads = binary, threads

    def prepare(self, matrix: Any) -> Any:
        return binarize(matrix) if self.binary else as_csr(matrix)

    def recommend(self, matrix: Any, n: int = 10) -> Array:
        """Each row's n best unrated items, best first, with ties to the lower id.

        Where fewer than n have a positive score, the list ends in -1s.
        """
        ratings = self.prepare(matrix)
        if self.weights is None or ratings.shape[1] != self.weights.shape[0]:
            raise GraphError("call fit first, on a matrix with as many items as this one")
        heaps = empty_heaps(ratings.shape[0], whole_number("n", n, 1))
        by_source = csr_parts(self.weights.T.tocsr(), np.float64)
        _recommend(*csr_parts(ratings, np.float64), *by_source, np.zeros(ratings.shape[1]), heaps)
        return best_first(heaps).ids


@kernel
def _recommend(
    starts: Array,
    items: Array,
    ratings: Array,
    target_starts: Array,
    targets: Array,
    weights: Array,
    scores: Array,
    heaps: Heaps,
) -> None:
    for user in range(len(starts) - 1):
        rated = items[starts[user] : starts[user + 1]]
        for entry in range(starts[user], starts[user + 1]):
            for place in range(target_starts[items[entry]], target_starts[items[entry] + 1]):
                scores[targets[place]] += ratings[entry] * weights[place]
        for item in rated:
            scores[item] = 0
        for item in rated:
            for target in targets[target_starts[item] : target_starts[item + 1]]:
                if scores[target] > 0:
                    offer(heaps, user, np.int64(target), scores[target])
                scores[target] = 0
