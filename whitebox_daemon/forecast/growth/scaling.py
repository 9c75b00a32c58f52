"""The shape of a table that has been scaled, or has grown like another."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from whitebox_daemon.forecast.growth.future_shape import ShapeRange, power_of_ratings
from whitebox_daemon.values.subsets import SQUARES
from whitebox_daemon.values.table import DatedShape, Shape

_ADDED = ("ratings", "users", "items", "largest_user_id", "largest_item_id", "largest_user_degree")
_POWER_DOUBT = 0.15
"""The error allowed in the power by which a count has followed the ratings."""
_UNTAUGHT_POWERS = {
    # Expected, low and high. With no history, growth is taken to come from users like the present
    # ones, while the bounds reach from nobody new to a new user and item for each share of ratings.
    "users": (1.0, 0.0, 1.0),
    "items": (0.5, 0.0, 1.0),
    "largest_user_degree": (0.5, 0.0, 1.0),
    "user_degree_squares": (1.0, 1.0, 2.0),
    "item_degree_squares": (2.0, 1.0, 2.0),
}


def _powers(name: str, history: Sequence[DatedShape]) -> tuple[float, float, float]:
    untaught = _, least, most = _UNTAUGHT_POWERS[name]
    seen = power_of_ratings(name, history)
    if seen is None:
        return untaught
    power = min(max(seen, least), most)
    return power, max(power - _POWER_DOUBT, least), min(power + _POWER_DOUBT, most)


def scaled(history: Sequence[DatedShape], factors: Sequence[float]) -> list[ShapeRange]:
    """The table at multiples of its ratings, grown or shrunk the way that it has grown."""
    powers = {name: _powers(name, history) for name in _UNTAUGHT_POWERS}
    return [_scaled(history[-1].shape, factor, powers) for factor in factors]


def _scaled(
    shape: Shape, factor: float, powers: dict[str, tuple[float, float, float]]
) -> ShapeRange:
    ratings = max(round(shape.ratings * factor), 1)
    counts: list[dict[str, Any]] = [{"ratings": ratings} for _ in ShapeRange._fields]
    for name in powers:
        expected, *bounds = (factor**power for power in powers[name])
        for each, multiple in zip(counts, (expected, *sorted(bounds)), strict=True):
            count, is_sum = getattr(shape, name) * multiple, name in SQUARES.values()
            each[name] = max(count, ratings) if is_sum else min(math.ceil(count), ratings)
    return ShapeRange(*(with_ids_to_match(replace(shape, **each), shape) for each in counts))


def with_any_newcomers(grown: ShapeRange, shape: Shape) -> ShapeRange:
    """With an upper bound in which each added rating may bring a new user and a new item."""
    added = grown.high.ratings - shape.ratings
    return grown._replace(
        high=replace(grown.high, users=shape.users + added, items=shape.items + added)
    )


def with_ids_to_match(changed: Shape, shape: Shape) -> Shape:
    """Newcomers take further ids, as far apart as the present ones are."""
    ids: dict[str, Any] = {
        name: round(largest * max(getattr(changed, side) / getattr(shape, side), 1))
        for side, name in (("users", "largest_user_id"), ("items", "largest_item_id"))
        if (largest := getattr(shape, name))
    }
    return replace(changed, **ids)


def grown_by(shape: Shape, before: Shape, after: Shape) -> Shape:
    """With what another table gained from `before` to `after`."""
    if before in (shape, after):
        return after if before == shape else shape
    counts: dict[str, Any] = {}
    for name in _ADDED:
        own, old, new = (getattr(each, name) for each in (shape, before, after))
        if None not in (own, old, new):
            counts[name] = max(own + new - old, min(own, 1))
    for name in SQUARES.values():
        own, old, new = (getattr(each, name) for each in (shape, before, after))
        # A new rating adds as many pairs as its user or item has ratings.
        busier = (own / shape.ratings) / (old / before.ratings)
        counts[name] = max(own + (new - old) * busier, counts["ratings"])
    return replace(shape, **counts)
