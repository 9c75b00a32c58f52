"""Which sample to give a script next.

Every mix of a share of users, of items and of their ratings is a candidate. Its shape is foreseen
from the table's degrees, and its cost from the laws so far.
"""

import dataclasses
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from whitebox_daemon.laws.fit import Fit
from whitebox_daemon.laws.terms import Array, Sizes, as_index, sizes_of
from whitebox_daemon.values.table import SampleSpec, Shape

Mask = NDArray[np.bool_]

# Scripts ask for so many neighbours or factors, and crash on a table that has fewer.
_FEWEST_IDS = 200
_FIRST_IDS, _FIRST_RATINGS = 500, 5000
_STEPS = 28
_RATING_SHARES = (1.0, 0.5, 0.25, 0.1, 0.04, 0.015, 0.005)
_ID_SHARES = (1.0, 0.6, 0.4, 0.25, 0.125, 1 / 32, 1 / 128)
_QUANTILES = np.array([NormalDist().inv_cdf((step + 0.5) / 12) for step in range(12)])


def _side(
    count: int, ratings: int, squares: float, share: Array, kept: Array
) -> tuple[Array, Array]:
    """The ids and the sum of squared degrees, when each rating of a chosen id stays with `kept`."""
    mean = ratings / count
    spread = np.log(max(squares / count / mean**2, 1.0))
    degrees = np.maximum(mean * np.exp(np.sqrt(spread) * _QUANTILES - spread / 2), 1)
    present = 1 - np.mean((1 - kept[:, None]) ** degrees, axis=1)
    return count * share * present, share * kept * (kept * squares + (1 - kept) * ratings)


def possible_cost(fit: Fit, shares: Array, *, rare: bool) -> Array:
    """The expected cost, or what any one term may come to if all the growth seen was its own."""
    ceilings = _ceilings(fit) * [rare or not term.rare for term in fit.terms]
    return np.maximum(fit.expected(shares), fit.start + np.max(shares * ceilings, axis=1))


def _ceilings(fit: Fit) -> Array:
    """The most that each term can cost on the table."""
    room = fit.costs - fit.start + 2 * fit.noise
    # What the cheapest trial already pays for a term tells nothing about it.
    extra = np.maximum(fit.tried - fit.tried[np.argmin(fit.costs)], fit.tried / 2)
    ceilings: Array = np.min(room[:, None] / np.maximum(extra, 1e-30), axis=0)
    return ceilings


class Candidates:
    def __init__(self, table: Shape, seed: int, *, limit_ids: bool) -> None:
        """With `limit_ids`, also samples of the low ids only."""
        self._table, self._seed = table, seed
        users, items = (
            np.unique(np.geomspace(min(_FEWEST_IDS / count, 0.25), 1, _STEPS))
            for count in (table.users, table.items)
        )
        id_shares = _ID_SHARES if limit_ids else (1.0,)
        self._grid = np.array(np.meshgrid(users, items, _RATING_SHARES, id_shares)).reshape(4, -1)
        user, item, rating, low = self._grid
        user_id, item_id = as_index(table.largest_user_id), as_index(table.largest_item_id)
        user, item = user * (low if user_id else 1), item * (low if item_id else 1)
        ratings = table.ratings
        m, user_squares = _side(
            table.users, ratings, table.user_degree_squares, user, item * rating
        )
        n, item_squares = _side(
            table.items, ratings, table.item_degree_squares, item, user * rating
        )
        r = ratings * user * item * rating
        self.sizes = Sizes(m, n, r, user_squares, item_squares, user_id * low, item_id * low)
        self.open: Mask = (m >= min(_FEWEST_IDS, table.users / 4) / 2) & (
            n >= min(_FEWEST_IDS, table.items / 4) / 2
        )
        self.thinned: Mask = rating < 1

    def spec(self, index: int) -> SampleSpec:
        user, item, rating, low = map(float, self._grid[:, index])
        spec = SampleSpec(user, item, rating, seed=self._seed, native=True, largest_ids=True)
        return spec if low == 1 else limited(spec, self._table, low)

    def first(self, growth: float) -> int:
        """The fullest sample of about this size, which no law makes expensive."""
        sizes = self.sizes
        ids, ratings = _FIRST_IDS * growth, _FIRST_RATINGS * growth**2
        excess = np.max([sizes.users / ids, sizes.items / ids, sizes.ratings / ratings], axis=0)
        usable = self.open & ~self.thinned & (self._grid[3] == 1)
        # Leave room to grow even in a tiny table, or there would be no law to find.
        excess = np.maximum(excess, 8 * sizes.ratings / self._table.ratings / growth**2)
        merit = np.where(excess <= 1, sizes.ratings, -excess)
        return int(np.argmax(np.where(usable, merit, -np.inf)))

    def close_near(self, index: int) -> None:
        """Another trial so like this one would tell nothing new."""
        sizes = np.log(np.maximum(self.sizes, 1e-9))
        self.open &= np.max(np.abs(sizes - sizes[:, [index]]), axis=0) > 0.1

    def close_beyond(self, shape: Shape) -> None:
        """This shape cost too much, and so would any that is nearly as large in every way."""
        bound = np.array(sizes_of([shape]))
        self.open &= ~np.all(np.array(self.sizes) >= 0.8 * bound, axis=0)

    def most_telling(self, fits: Sequence[Fit], allowed: Mask) -> int:
        """The sample that would most lower the ceilings of the terms, if it cost as expected."""
        gain = np.zeros(len(allowed))
        for fit in fits:
            shares = fit.shares(self.sizes)
            work = np.maximum(fit.expected(shares) - fit.start, 0)
            room = work + 2 * fit.resource.noise(fit.start, work)
            before = _ceilings(fit)
            after = np.minimum(before, room[:, None] / np.maximum(shares, 1e-30))
            whole = fit.constant + fit.coefficients.sum()
            weights = [0.3 if term.rare else 1.0 for term in fit.terms]
            gain += np.log((before + whole) / (after + whole)) @ weights
        return int(np.argmax(np.where(allowed, gain, -np.inf)))

    def most_alike(self, fits: Sequence[Fit], allowed: Mask) -> int:
        """The largest sample whose cost is made up like the table's, so that errors in how the
        law divides the cost cancel.
        """
        size = np.zeros(len(allowed))
        for fit in fits:
            parts = fit.coefficients / (fit.constant + fit.coefficients.sum())
            size += np.log(np.maximum(fit.shares(self.sizes), 1e-30)) @ parts
        breadth = np.log(self.sizes.users * self.sizes.items * self.sizes.ratings**2)
        return int(np.argmax(np.where(allowed, size + 0.02 * breadth - self.thinned, -np.inf)))


def limited(spec: SampleSpec, table: Shape, share: float) -> SampleSpec:
    user_id, item_id = as_index(table.largest_user_id), as_index(table.largest_item_id)
    return dataclasses.replace(
        spec,
        largest_ids=False,
        user_id_limit=int(user_id * share) if user_id else None,
        item_id_limit=int(item_id * share) if item_id else None,
    )
