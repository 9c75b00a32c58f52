"""The shape of a table that gains or loses users, items or ratings, and what that assumes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from whitebox_daemon.forecast.growth.future_shape import ShapeRange
from whitebox_daemon.forecast.growth.scaling import scaled, with_ids_to_match
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.subsets import SQUARES, Side, Subset, Subsets
from whitebox_daemon.values.table import DatedShape, Shape

Counts = Mapping[str, int]
"""Any of `users`, `items` and `ratings`."""

_MOST_ACTIVITY = 2
"""In the bounds, those who come or go have from one rating each to this many times the mean."""
_NOTHING = Subset(0, 0, 0, 0, 0.0, 0.0)


class Resized(NamedTuple):
    shapes: ShapeRange
    assumed: str


def _surviving_share(subsets: Subsets, side: Side, kept: float) -> float:
    """Of the ids, when any rating is as likely to go as another."""
    lost = 0.0
    for fewer, more in pairwise((_NOTHING, *getattr(subsets, side))):
        ids = getattr(more, side) - getattr(fewer, side)
        lost += ids * (1 - kept) ** ((more.ratings - fewer.ratings) / ids)
    return float(1 - lost / getattr(subsets.shape, side))


def _newest_share(subsets: Subsets, side: Side, kept: float) -> float:
    """Of the ids, when the oldest ratings go."""
    whole, ratings = subsets.shape, kept * subsets.shape.ratings
    points = [(each.ratings, getattr(each, side)) for each in (_NOTHING, *subsets.newest)]
    points.append((whole.ratings, getattr(whole, side)))
    (start, before), (end, after) = next(pair for pair in pairwise(points) if pair[1][0] >= ratings)
    ids = before + (after - before) * (ratings - start) / (end - start)
    return float(ids / getattr(whole, side))


def _squares(shape: Shape, side: Side, ids: int, ratings: int, to_newcomers: bool) -> float:
    """A sum of squared degrees is the ratings, plus twice the pairs of ratings that share an id."""
    count, pairs = getattr(shape, side), getattr(shape, SQUARES[side]) - shape.ratings
    if to_newcomers:
        # Their degrees are as uneven as the present ones, about their own mean.
        added = ratings - shape.ratings
        beyond_one, usual = max(added / (ids - count) - 1, 0), shape.ratings / count - 1
        new = pairs * added / shape.ratings * beyond_one / usual if usual else added * beyond_one
        return float(ratings + pairs + new)
    growth = ratings / shape.ratings
    like = median([1, ids / count, growth])
    return float(max(ratings + pairs * growth**2 / like, ratings**2 / ids))


def _shape(shape: Shape, counts: Counts, newcomers: Side | None) -> Shape:
    """The added ratings are those of the `newcomers`, unless so few couldn't have made them."""
    ratings = counts["ratings"]
    fields: dict[str, Any] = {"ratings": ratings}
    for side, name in SQUARES.items():
        ids = fields[side] = max(min(counts[side], ratings), 1)
        new, others = ids - getattr(shape, side), counts["items" if side == "users" else "users"]
        to_newcomers = side == newcomers and 0 < new <= ratings - shape.ratings <= new * others
        fields[name] = _squares(shape, side, ids, ratings, to_newcomers)
    busier = (ratings / fields["users"]) / (shape.ratings / shape.users)
    fields["largest_user_degree"] = math.ceil(shape.largest_user_degree * max(busier, 1))
    return with_ids_to_match(replace(shape, **fields), shape)


class _Resizing:
    def __init__(
        self, shape: Shape, wanted: Counts, history: Sequence[DatedShape], subsets: Subsets | None
    ) -> None:
        self.shape, self.wanted, self.history = shape, wanted, history
        self.subsets = subsets if subsets and subsets.users else None
        self.added = {
            side: wanted[side] - getattr(shape, side) for side in SQUARES if side in wanted
        }
        self.moved = [side for side, more in self.added.items() if more]
        self.newcomers = next((side for side in self.moved if self.added[side] > 0), None)
        self.left_out = [side for side in SQUARES if side not in wanted]
        self.is_by_age = not self.moved and bool(subsets and subsets.newest)

    def _ratings(self) -> tuple[int, int, int]:
        """Expected, low and high."""
        ratings, wanted = self.shape.ratings, self.wanted
        if "ratings" in wanted:
            return wanted["ratings"], wanted["ratings"], wanted["ratings"]
        factors = [wanted[side] / getattr(self.shape, side) for side in self.moved]
        gained, kept = max([1, *factors]) - 1, math.prod(min(each, 1) for each in factors)
        came, went = max([0, *self.added.values()]), -min([0, *self.added.values()])
        expected = ratings * kept * (1 + gained)
        low = ratings * kept**_MOST_ACTIVITY + came
        high = (ratings - went) * (1 + _MOST_ACTIVITY * gained)
        least = max(wanted.values())
        return max(round(expected), least), max(round(low), least), max(round(high), least)

    def _remaining(self, side: Side, ratings: int) -> int:
        """An id goes with its last rating."""
        kept, count = ratings / self.shape.ratings, getattr(self.shape, side)
        if kept >= 1 or self.subsets is None:
            return int(count)
        share = (_newest_share if self.is_by_age else _surviving_share)(self.subsets, side, kept)
        return math.ceil(int(count) * share)

    def _most(self, side: Side, ratings: int) -> int:
        """With as many newcomers as that many more ratings have brought so far."""
        count, growth = getattr(self.shape, side), ratings / self.shape.ratings
        if growth <= 1 or self.newcomers == "items":
            return int(count)
        usual = getattr(scaled(self.history, [growth])[0].expected, side)
        return math.ceil(float(count * usual / getattr(self.history[-1].shape, side)))

    def shapes(self) -> ShapeRange:
        expected, low, high = self._ratings()
        left_out: list[Counts] = [
            {side: self._remaining(side, expected) for side in self.left_out},
            {side: self._remaining(side, low) for side in self.left_out},
            {side: self._most(side, expected) for side in self.left_out},
        ]
        return ShapeRange(
            *(
                _shape(self.shape, {**self.wanted, **sides, "ratings": ratings}, self.newcomers)
                for ratings, sides in zip((expected, low, high), left_out, strict=True)
            )
        )

    def assumed(self, after: Shape) -> str:
        shape, clauses = self.shape, []
        if "ratings" not in self.wanted:
            for side in self.moved:
                who = f"new {side}" if self.added[side] > 0 else f"the {side} that go"
                mean = shape.ratings / getattr(shape, side)
                if self.added[side] < 0 or side == self.newcomers:
                    clauses.append(
                        f"{who} are like the present ones, with {mean:,.1f} ratings each"
                    )
        elif after.ratings < shape.ratings and self.left_out:
            clauses.append("the oldest ratings go" if self.is_by_age else "ratings go evenly")
        for side in self.left_out:
            if lost := getattr(shape, side) - getattr(after, side):
                clauses.append(f"{lost:,} {side} go with their last rating")
            else:
                clauses.append(f"the {side} stay the same")
        if not (missing := [name for name in (*SQUARES, "ratings") if name not in self.wanted]):
            return "Ratings are spread as unevenly as now."
        text = "; ".join(clauses) or "the ratings stay the same"
        options = " and ".join(f"--{name}" for name in missing)
        return f"{text.capitalize()}. Give {options} if you know better."


def resized(
    shape: Shape, wanted: Counts, history: Sequence[DatedShape], subsets: Subsets | None
) -> Resized:
    for name, count in wanted.items():
        if count < 1:
            raise WhiteboxError(
                f"--{name} leaves none of the table's {getattr(shape, name):,} {name}"
            )
        if count > wanted.get("ratings", count):
            raise WhiteboxError(
                f"{count:,} {name} need a rating each, and --ratings gives {wanted['ratings']:,}"
            )
    resizing = _Resizing(shape, wanted, history, subsets)
    shapes = resizing.shapes()
    return Resized(shapes, resizing.assumed(shapes.expected))
