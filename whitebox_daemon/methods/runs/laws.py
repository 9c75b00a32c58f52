"""The laws that a job's cost may follow: a constant plus up to three terms, none negative.

Nobody chooses the tables that real runs are on, and their counts tend to grow together. So no
single law is picked. Each is weighed by how well it fits, and forecasts are drawn from them all.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whitebox_daemon.values.table import Shape

Array = NDArray[np.float64]

_MOST_TERMS = 3
"""Beside the constant."""
_USUAL, _COMMON, _RARE = 1.0, 0.25, 0.02
"""The odds that a job's cost has a term, before any run is seen."""
_TRIES = 512
"""Sets of coefficients that are drawn for each law."""
_DRAWS = 4000
"""Those that are kept of all laws together, each law's in proportion to its probability."""


class Term(NamedTuple):
    name: str
    size: Callable[[Shape], float]
    odds: float


MEMORY_TERMS = (
    Term("the number of ratings", lambda s: s.ratings, _USUAL),
    Term("the number of users", lambda s: s.users, _COMMON),
    Term("the number of items", lambda s: s.items, _COMMON),
    Term("users squared", lambda s: s.users**2, _COMMON),
    Term("items squared", lambda s: s.items**2, _COMMON),
    Term("users x items", lambda s: s.users * s.items, _COMMON),
    Term("the pairs of items that a user has rated", lambda s: s.user_degree_squares, _RARE),
    Term("the pairs of users who have rated an item", lambda s: s.item_degree_squares, _RARE),
)
TIME_TERMS = (
    *MEMORY_TERMS,
    # Similarities from a dense matrix, and a solver on them.
    Term("users squared x items", lambda s: s.users**2 * s.items, _RARE),
    Term("users x items squared", lambda s: s.users * s.items**2, _RARE),
    Term("users cubed", lambda s: s.users**3, _RARE),
    Term("items cubed", lambda s: s.items**3, _RARE),
)


class Laws:
    """Every law of these terms. Each term's size counts as 1 on the table `unit`."""

    def __init__(self, terms: Sequence[Term], unit: Shape) -> None:
        self.terms = terms
        self._unit = [max(term.size(unit), 1) for term in terms]
        chosen = [
            each
            for count in range(_MOST_TERMS + 1)
            for each in itertools.combinations(range(1, len(terms) + 1), count)
        ]
        # A row for each law, of places in `sizes`. The last place holds 0, and pads a short law.
        self.columns = np.array([(0, *each, *[-1] * (_MOST_TERMS - len(each))) for each in chosen])
        self.used = self.columns >= 0
        self.log_odds = np.array([0, *(math.log(t.odds) for t in terms), 0])[self.columns].sum(1)

    def sizes(self, shape: Shape) -> Array:
        pairs = zip(self.terms, self._unit, strict=True)
        return np.array([1, *(term.size(shape) / unit for term, unit in pairs), 0])

    def design(self, sizes: Array, costs: Array) -> Array:
        """By law, run and term. Noise is a share of the cost, so each run should come to 1."""
        design: Array = (sizes / costs[:, None])[:, self.columns].transpose(1, 0, 2)
        return design

    def draw(self, sizes: Array, costs: Array, noise: Array) -> Array:
        """Laws that the runs leave open, each a row of coefficients for `sizes`.

        This is Bayesian linear regression. Beforehand, any term may be any part of the last cost.
        """
        design = self.design(sizes, costs / costs[-1]) / noise[:, None]
        precision = design.mT @ design + np.eye(_MOST_TERMS + 1)
        fitted = np.linalg.solve(precision, design.mT @ (1 / noise)[:, None])
        misfit = np.sum(((design @ fitted)[..., 0] - 1 / noise) ** 2, 1) + np.sum(fitted**2, (1, 2))
        log_weights = self.log_odds - (misfit + np.linalg.slogdet(precision).logabsdet) / 2
        # The prior has only the positive half of each coefficient's range.
        log_weights += math.log(2) * self.used.sum(1)

        normal = np.random.default_rng(0).standard_normal((_MOST_TERMS + 1, _TRIES))
        scatter = np.linalg.solve(np.linalg.cholesky(precision).mT, normal)
        tries = (fitted + scatter) * self.used[..., None]
        law, each = np.nonzero(np.all(tries >= 0, axis=1))
        weights = np.cumsum(np.exp(log_weights[law] - log_weights[law].max()))
        kept = np.searchsorted(weights, (np.arange(_DRAWS) + 0.5) / _DRAWS * weights[-1])
        law, each = law[kept], each[kept]
        draws = np.zeros((_DRAWS, sizes.shape[1]))
        np.put_along_axis(draws, self.columns[law], tries[law, :, each] * costs[-1], axis=1)
        return draws
