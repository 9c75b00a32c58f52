"""SLIM, from Ning and Karypis, "SLIM: Sparse Linear Methods" (ICDM 2011).

For each item j: minimise ½‖r_j - R·s‖² + ½·l2·‖s‖² + l1·‖s‖₁, with s ≥ 0 and s_j = 0.
Coordinate descent on RᵀR never goes back to the ratings, at the price of 4 bytes a pair of items.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse

from whitebox_daemon.neighbors.compiling import Array, kernel
from whitebox_daemon.neighbors.graph import thread_count
from whitebox_daemon.neighbors.ratings import GraphError, csr_parts, whole_number
from whitebox_daemon.neighbors.recommending import ItemRecommender
from whitebox_daemon.neighbors.threads import ranges, share

_ITEMS_A_TASK = 8
"""How many items a thread solves at a time. Their weights are dense meanwhile."""


class SLIM(ItemRecommender):
    def __init__(
        self,
        l1: float = 2.0,
        l2: float = 2.0,
        *,
        max_sweeps: int = 50,
        tolerance: float = 1e-3,
        binary: bool = True,
        threads: int | None = None,
    ) -> None:
        """An item is done when a sweep moves no weight by more than `tolerance`."""
        super().__init__(binary, threads)
        if not all(0 <= value < np.inf for value in (l1, l2, tolerance)):
            raise GraphError("l1, l2 and tolerance must be finite and not negative")
        self.l1, self.l2, self.tolerance = float(l1), float(l2), float(tolerance)
        self.max_sweeps = whole_number("max_sweeps", max_sweeps, 1)

    def fit(self, matrix: Any) -> Self:
        self.weights = self.solve(self.products(matrix), np.arange(matrix.shape[1]))
        return self

    def products(self, matrix: Any) -> Array:
        """RᵀR, dense."""
        rows = self.prepare(matrix).astype(np.float32, copy=False)
        by_user, by_item = csr_parts(rows, np.float32), csr_parts(rows.tocsc(), np.float32)
        products = np.zeros((rows.shape[1],) * 2, np.float32)
        share(
            ranges(len(products)),
            self._threads(products),
            lambda _, span: _multiply(*by_user, *by_item, products, *span),
        )
        if not np.isfinite(products.diagonal()).all():
            raise GraphError("ratings must be finite, and their squares must fit a float32")
        return products

    def solve(self, products: Array, items: Array) -> Any:
        """One row of weights for each of `items`."""
        diagonal, firsts = products.diagonal().copy(), range(0, len(items), _ITEMS_A_TASK)
        blocks = {0: sparse.csr_array((0, len(products)), dtype=np.float32)}
        settings = (self.l1, self.l2, self.tolerance, self.max_sweeps)

        def solve_some(_: int, first: int) -> None:
            some = items[first : first + _ITEMS_A_TASK].astype(np.int64)
            weights = np.zeros((len(some), len(products)), np.float32)
            _descend(products, diagonal, some, weights, np.empty_like(diagonal), *settings)
            blocks[first] = sparse.csr_array(weights)

        share(firsts, self._threads(products), solve_some)
        return sparse.vstack([blocks[first] for first in sorted(blocks)], format="csr")

    def _threads(self, products: Array) -> int:
        return thread_count(self.threads, products.size)


@kernel
def _multiply(
    starts: Array,
    items: Array,
    ratings: Array,
    item_starts: Array,
    users: Array,
    item_ratings: Array,
    products: Array,
    first: int,
    last: int,
) -> None:
    for item in range(first, last):
        row = products[item]
        for entry in range(item_starts[item], item_starts[item + 1]):
            user, rating = users[entry], item_ratings[entry]
            for place in range(starts[user], starts[user + 1]):
                row[items[place]] += rating * ratings[place]


@kernel
def _descend(
    products: Array,
    diagonal: Array,
    items: Array,
    solutions: Array,
    residuals: Array,
    l1: float,
    l2: float,
    tolerance: float,
    max_sweeps: int,
) -> None:
    """residuals[i] is r_i · (r_j - R·s), kept current as each weight moves."""
    for index in range(len(items)):
        item, weights = items[index], solutions[index]
        for other in range(len(residuals)):
            residuals[other] = products[item, other]
        for _ in range(max_sweeps):
            largest = 0.0
            for source in range(len(residuals)):
                if (weights[source] == 0 and residuals[source] <= l1) or source == item:
                    continue
                pull = residuals[source] + diagonal[source] * weights[source]
                change = np.float32(max(0.0, pull - l1) / (diagonal[source] + l2) - weights[source])
                weights[source] += change
                largest = max(largest, abs(float(change)))
                row = products[source]
                for other in range(len(residuals)):
                    residuals[other] -= change * row[other]
            if largest <= tolerance:
                break
