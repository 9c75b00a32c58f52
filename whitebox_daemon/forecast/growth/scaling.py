"""The shape of a table that has been scaled or cut down."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from whitebox_daemon.forecast.growth.future_shape import ShapeRange, power_of_ratings
from whitebox_daemon.values.table import DatedShape, Shape

Side = Literal["users", "items"]

_SQUARES = {"users": "user_degree_squares", "items": "item_degree_squares"}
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
            count, is_sum = getattr(shape, name) * multiple, name in _SQUARES.values()
            each[name] = max(count, ratings) if is_sum else min(math.ceil(count), ratings)
    for each in counts:
        for side, name in (("users", "largest_user_id"), ("items", "largest_item_id")):
            if largest := getattr(shape, name):
                each[name] = round(largest * max(each[side] / getattr(shape, side), 1))
    return ShapeRange(*(replace(shape, **each) for each in counts))


def with_any_newcomers(grown: ShapeRange, shape: Shape) -> ShapeRange:
    """With an upper bound in which each added rating may bring a new user and a new item."""
    added = grown.high.ratings - shape.ratings
    return grown._replace(
        high=replace(grown.high, users=shape.users + added, items=shape.items + added)
    )


def _at_most(shape: Shape, **bounds: Any) -> Shape:
    cut = replace(shape, **bounds)
    return replace(cut, users=min(cut.users, cut.ratings), items=min(cut.items, cut.ratings))


def keeping_any(shape: Shape, side: Side, kept: int) -> Shape:
    """An upper bound whichever are kept. The busiest few can hold nearly all the ratings."""
    # By Cauchy and Schwarz, `kept` degrees sum to no more than this.
    ratings = math.ceil(math.sqrt(kept * getattr(shape, _SQUARES[side])))
    return _at_most(shape, **{side: kept}, ratings=min(shape.ratings, ratings))


def keeping_random(shape: Shape, side: Side, kept: int) -> Shape:
    """A bound that an unlucky draw of three standard deviations still meets."""
    own, other = _SQUARES[side], _SQUARES["items" if side == "users" else "users"]
    share = kept / getattr(shape, side)
    luck = math.sqrt(share * (1 - share))
    squares = getattr(shape, own)
    taken = min(share + 3 * luck * math.sqrt(squares) / shape.ratings, 1.0)
    bounds = {
        side: kept,
        "ratings": math.ceil(taken * shape.ratings),
        # A few heavy raters make up much of their own side's sum, so it varies far more.
        own: squares * min(max(share + luck / 2, taken), 1.0),
        other: taken**2 * getattr(shape, other) + taken * (1 - taken) * shape.ratings,
    }
    return _at_most(shape, **bounds)


def keeping_newest(shape: Shape, kept: int, dropped: Shape | None) -> Shape:
    """An upper bound, given the shape of some of the older ratings that go.

    Nothing tells which users and items go with them, so all are taken to stay. A degree sum loses
    at least the dropped ratings' own, as (a + b)² is at least a² + b².
    """
    squares = {
        name: max(getattr(shape, name) - getattr(dropped, name), kept)
        for name in (_SQUARES.values() if dropped else ())
    }
    return _at_most(shape, ratings=kept, **squares)
