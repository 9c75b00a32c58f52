"""Which sample to give a script next.

Every mix of a share of users, of items and of their ratings is a candidate. Its shape is foreseen
from the table's degrees, and its cost from the laws so far.
"""

import dataclasses
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.terms import Array, Sizes, as_index, sizes_of
from whitebox_daemon.values.table import Choice, SampleSpec, Shape

Mask = NDArray[np.bool_]

# Scripts ask for so many neighbours or factors, and crash on a table that has fewer.
_FEWEST_IDS = 120
_FIRST_IDS, _FIRST_RATINGS = 400, 3000
"""The most users or items, and the most ratings, in the first sample."""
FIRST_ID_SHARE = 1 / 8
"""The first sample's ids come from this lowest share of their range."""
_STEPS = 32
"""Candidate shares of the users, and of the items."""
_RATING_SHARES = (1.0, 0.7, 0.5, 0.35, 0.25, 0.15, 0.05, 0.015)
"""Candidate shares of the chosen users' ratings."""
_ID_SHARES = (1.0, 0.7, 0.5, 0.35, 0.25, 0.18, 0.125, 0.06, 0.03, 0.015, 1 / 128)
"""Candidate shares of the range of ids."""
# The table's sizes as they are, with twice the users, and with twice the items.
_GROWTHS = np.array([(1, 1, 1, 1, 1, 1, 1), (2, 1, 2, 2, 4, 2, 1), (1, 2, 2, 4, 2, 1, 2)])
_GROWTH_WEIGHTS = (1.0, 0.25, 0.25)
"""How much each of those three tables counts in choosing a sample."""
_QUANTILES = np.array([NormalDist().inv_cdf((step + 0.5) / 12) for step in range(12)])


def _top(share: Array, shift: float) -> Array:
    """What the busiest ids hold of a sum of degrees, or of their squares at twice the `shift`."""
    normal = NormalDist()
    distinct, places = np.unique(share, return_inverse=True)
    held = [normal.cdf(normal.inv_cdf(each) + shift) if each < 1 else 1.0 for each in distinct]
    return np.array(held)[places]


class _Side:
    """The users, or the items, that each candidate chooses. Degrees are taken to be log-normal."""

    def __init__(self, count: int, ratings: int, squares: float, share: Array, by: Choice) -> None:
        mean = ratings / count
        spread = np.log(max(squares / count / mean**2, 1.0))
        self.rating_share, squares_share = (
            _top(share, power * np.sqrt(spread)) if by == "busiest" else share for power in (1, 2)
        )
        self._count = count * share
        self._ratings, self._squares = ratings * self.rating_share, squares * squares_share
        degrees = np.maximum(mean * np.exp(np.sqrt(spread) * _QUANTILES - spread / 2), 1)
        self._degrees = (self.rating_share / share)[:, None] * degrees

    def thinned(self, kept: Array) -> tuple[Array, Array]:
        """The ids and their sum of squared degrees, when each rating stays with `kept`."""
        present = 1 - np.mean((1 - kept[:, None]) ** self._degrees, axis=1)
        return self._count * present, kept * (kept * self._squares + (1 - kept) * self._ratings)


class Candidates:
    def __init__(
        self,
        table: Shape,
        seed: int,
        choice: Choice,
        *,
        limit_ids: bool,
        coped_with: Sequence[Shape] = (),
    ) -> None:
        """With `limit_ids`, also samples of the low ids only. They may have as few users and items
        as a shape that the script has `coped_with`.
        """
        self._table, self._seed, self.choice, self.limits_ids = table, seed, choice, limit_ids
        users, items = (
            np.unique(np.geomspace(min(_FEWEST_IDS / count, 0.25), 1, _STEPS // (1 + limit_ids)))
            for count in (table.users, table.items)
        )
        id_shares = _ID_SHARES if limit_ids else (1.0,)
        self._grid = np.array(np.meshgrid(users, items, _RATING_SHARES, id_shares)).reshape(4, -1)
        user, item, rating, low = self._grid
        user_low, item_low = id_shares_of(table, low)
        user, item = user * user_low, item * item_low
        ratings = table.ratings
        of_users = _Side(table.users, ratings, table.user_degree_squares, user, choice)
        of_items = _Side(table.items, ratings, table.item_degree_squares, item, choice)
        m, user_squares = of_users.thinned(of_items.rating_share * rating)
        n, item_squares = of_items.thinned(of_users.rating_share * rating)
        r = ratings * of_users.rating_share * of_items.rating_share * rating
        whole = sizes_of([table])
        ids = whole.user_id * user_low, whole.item_id * item_low
        self.sizes = Sizes(m, n, r, user_squares, item_squares, *ids)
        fewest_users = min([_FEWEST_IDS / 2, table.users / 8, *(s.users for s in coped_with)])
        fewest_items = min([_FEWEST_IDS / 2, table.items / 8, *(s.items for s in coped_with)])
        self.open: Mask = (m >= fewest_users) & (n >= fewest_items)
        self._thinned: Mask = rating < 1

    def spec(self, index: int) -> SampleSpec:
        user, item, rating, low = map(float, self._grid[:, index])
        spec = SampleSpec(
            user, item, rating, self.choice, self._seed, native=True, largest_ids=True
        )
        return spec if low == 1 else limited(spec, self._table, low)

    def first(self, growth: float) -> int:
        """The fullest sample of about this size, which no law makes expensive."""
        sizes = self.sizes
        ids, ratings = _FIRST_IDS * growth, _FIRST_RATINGS * growth**2
        excess = np.max([sizes.users / ids, sizes.items / ids, sizes.ratings / ratings], axis=0)
        usable = self.open & ~self._thinned & (self._grid[3] == 1)
        # Leave room to grow even in a tiny table, or there would be no law to find.
        excess = np.maximum(excess, 50 * sizes.ratings / self._table.ratings / growth**2)
        merit = np.where(excess <= 1, sizes.ratings, np.negative(excess))
        return int(np.argmax(np.where(usable, merit, -np.inf)))

    def close_near(self, index: int) -> None:
        """Another trial so like this one would tell nothing new."""
        sizes = np.log(np.maximum(self.sizes, 1e-9))
        self.open &= np.max(np.abs(sizes - sizes[:, [index]]), axis=0) > 0.1

    def close_thinned(self) -> None:
        """Some scripts drop users with few ratings, and crash when none is left."""
        self.open &= ~self._thinned

    def close_below(self, shape: Shape) -> None:
        """The script failed on this shape, and a filter would leave as little of a smaller one."""
        if shape.ratings < self._table.ratings / 20:
            self.open &= self.sizes.ratings > 3 * shape.ratings

    def close_beyond(self, shape: Shape) -> None:
        """This shape cost too much, and so would any that is nearly as large in every way."""
        bound = np.array(sizes_of([shape]))
        self.open &= ~np.all(np.array(self.sizes) >= 0.8 * bound, axis=0)

    def broadest(self, allowed: Mask) -> int:
        """Users squared, items squared and ratings as large as can be, and alike in their shares,
        so that it hardly matters which of them the cost follows.
        """
        sizes, table = self.sizes, self._table
        users, items = sizes.users / table.users, sizes.items / table.items
        logs = np.log([users**2, items**2, sizes.ratings / table.ratings])
        merit = logs.min(axis=0) - 0.3 * np.ptp(logs, axis=0)
        merit += np.log(self._grid[3]) + 0.1 * np.log(self._grid[2])
        return int(np.argmax(np.where(allowed, merit, -np.inf)))

    def outgrows(self, index: int, fit: Fit) -> bool:
        """Whether it has clearly more of some term than any trial so far."""
        shares = fit.shares(Sizes(*(each[[index]] for each in self.sizes)))
        return bool(np.any(shares > 1.5 * fit.tried.max(axis=0)))

    def most_telling(self, fits: Sequence[Fit], allowed: Mask) -> int:
        """The sample whose cost would best settle what the rival laws disagree on: the cost of
        the table, and of the table with more users or more items.
        """
        indices = np.flatnonzero(allowed)
        sizes = Sizes(*(each[indices] for each in self.sizes))
        targets = Sizes(*(np.array(sizes_of([self._table])) * _GROWTHS.T))
        doubt = sum(
            weight * np.log(fit.doubt_after(fit.shares(sizes), target) + fit.readings.work_share)
            for fit in fits
            for weight, target in zip(_GROWTH_WEIGHTS, fit.shares(targets), strict=True)
        )
        return int(indices[np.argmin(doubt)])


def id_shares_of(table: Shape, share: Array | float) -> list[Array]:
    """How much of the users' and of the items' range of ids a sample of low ids takes. The shorter
    range stops shrinking before its side runs out of ids.
    """
    ids = as_index(table.largest_user_id), as_index(table.largest_item_id)
    return [
        np.maximum(share, min(_FEWEST_IDS / count, FIRST_ID_SHARE) * (each < max(ids)))
        if each
        else np.ones_like(share)
        for each, count in zip(ids, (table.users, table.items), strict=True)
    ]


def limited(spec: SampleSpec, table: Shape, share: float) -> SampleSpec:
    user_id, item_id = as_index(table.largest_user_id), as_index(table.largest_item_id)
    user_share, item_share = id_shares_of(table, share)
    return dataclasses.replace(
        spec,
        largest_ids=False,
        user_id_limit=int(user_id * user_share) if user_id else None,
        item_id_limit=int(item_id * item_share) if item_id else None,
    )
