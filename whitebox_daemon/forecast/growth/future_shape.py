"""The shape that a table will have, from the shapes that it has had."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

from whitebox_daemon.forecast.growth.paces import DAY_SECONDS, REACH_SPANS
from whitebox_daemon.forecast.growth.trend import (
    FEWEST_RECENT_STEPS,
    FEWEST_STEPS,
    RECENT_SECONDS,
    Trend,
    fit_trend,
)
from whitebox_daemon.values.table import DatedShape, Shape

_WINDOW_SECONDS = 3 * 365 * DAY_SECONDS
"""Older counts are left out of a trend."""
_WINDOW_POINTS = FEWEST_RECENT_STEPS + 1
"""The fewest counts that a trend is fitted to, where the table has as many."""
_PAUSE_SECONDS = 30 * DAY_SECONDS
_LONGEST_REACH_SECONDS = 730 * DAY_SECONDS

_POWER_RANGES = {
    "ratings": (1.0, 1.0),
    "users": (0.5, 1.0),
    "items": (0.5, 1.0),
    "largest_user_degree": (0.5, 1.0),
    "largest_user_id": (1.0, 1.0),
    "largest_item_id": (1.0, 1.0),
    "user_degree_squares": (1.0, 2.0),
    "item_degree_squares": (1.0, 2.0),
}
"""A count follows a power of the ratings: newcomers get rarer, and degree sums curve upwards. Its
trend is fitted to the matching root, which rises as steadily as the ratings do."""


class ShapeRange(NamedTuple):
    expected: Shape
    low: Shape
    high: Shape

    @classmethod
    def exactly(cls, shape: Shape) -> ShapeRange:
        return cls(shape, shape, shape)


@dataclass(frozen=True)
class Growth:
    shape: Shape
    now: float
    trends: Mapping[str, tuple[float, Trend]]
    """For each count, its power and the trend of its root."""
    reach_seconds: float
    """How far ahead the history can speak."""
    awaited_seconds: float
    """Since the last change. A table that is loaded in batches may gain all that at once."""

    @property
    def is_flat(self) -> bool:
        rising = {name for name, (_, trend) in self.trends.items() if trend.is_rising}
        return rising.isdisjoint(("ratings", "users", "items"))

    def at(self, timestamp_seconds: float) -> ShapeRange:
        return ShapeRange(*(self.shape_at(timestamp_seconds, pace) for pace in ShapeRange._fields))

    def shape_at(self, timestamp_seconds: float, pace: str) -> Shape:
        """Past its reach, growth is not carried further."""
        seconds = min(max(timestamp_seconds - self.now, 0.0), self.reach_seconds)
        if pace == "high":
            seconds += self.awaited_seconds
        counts: dict[str, Any] = {}
        for name, (power, trend) in self.trends.items():
            if rise := trend.rise(seconds, pace):
                counts[name] = round(
                    (max(getattr(self.shape, name), 0) ** (1 / power) + rise) ** power
                )
        return replace(self.shape, **counts)


def changes(shapes: Sequence[DatedShape], shape: Shape, now: float) -> list[DatedShape]:
    """Each shape that the table took, from when it took it, oldest first and ending in `shape`."""
    past = [point for point in shapes if point.timestamp_seconds < now and point.shape.ratings]
    past.sort(key=lambda point: point.timestamp_seconds)
    points: list[DatedShape] = []
    previous = None
    for point in (*past, DatedShape(now, shape)):
        counts = point.shape.ratings, point.shape.users, point.shape.items
        if counts != previous:
            points.append(point)
        previous = counts
    return [*points[:-1], replace(points[-1], shape=shape)]


def power_of_ratings(name: str, history: Sequence[DatedShape]) -> float | None:
    """Which power of the ratings a count has followed since the table was about half its size."""
    shape = history[-1].shape
    smaller = [point.shape for point in history[:-1] if point.shape.ratings <= 0.8 * shape.ratings]
    if not smaller:
        return None
    past = min(smaller, key=lambda each: abs(each.ratings - shape.ratings / 2))
    rise = math.log(max(getattr(shape, name), 1) / max(getattr(past, name), 1))
    return rise / math.log(shape.ratings / past.ratings)


def _since_last_pause(points: list[DatedShape], now: float) -> list[DatedShape]:
    """Growth before a long standstill, such as that of an old export, says nothing about today."""
    times = [*(point.timestamp_seconds for point in points), now]
    ratings = [point.shape.ratings for point in (*points, points[-1])]
    for end in range(len(points), 0, -1):
        gap, first = times[end] - times[end - 1], max(end - _WINDOW_POINTS, 0)
        year = min(bisect_left(times, times[end - 1] - 365 * DAY_SECONDS), first)
        if gap > _PAUSE_SECONDS and gap > 3 * _longest_gap(times[year:end]):
            # If the table grew about as before, it was only the watching that paused.
            earlier = (ratings[end - 1] - ratings[first]) / max(times[end - 1] - times[first], 1)
            if ratings[end] - ratings[end - 1] <= max(earlier, 0) * gap / 2:
                return points[end:]
    return points


def _longest_gap(times: Sequence[float]) -> float:
    return max((end - start for start, end in pairwise(times)), default=0.0)


def _recent(points: list[DatedShape], bucket_seconds: float) -> list[DatedShape]:
    """The fullest shape of each recent bucket, which passes over a file caught half rewritten."""
    end = points[-1].timestamp_seconds
    fullest: dict[int, DatedShape] = {}
    for point in reversed(points):
        age = end - point.timestamp_seconds
        if age > _WINDOW_SECONDS and len(fullest) >= _WINDOW_POINTS:
            break
        # The half keeps points that come a whole bucket apart away from the buckets' edges.
        bucket = int(age / bucket_seconds + 0.5)
        if bucket not in fullest or point.shape.ratings > fullest[bucket].shape.ratings:
            fullest[bucket] = point
    return list(fullest.values())[::-1]


def fit_growth(history: list[DatedShape], now: float) -> Growth | None:
    """From a table's `changes`. None when they are too few to tell, or span less than a day."""
    shape = history[-1].shape
    points = _since_last_pause(history, now)
    if not points:
        return Growth(shape, now, {}, _LONGEST_REACH_SECONDS, 0.0)
    span = points[-1].timestamp_seconds - points[0].timestamp_seconds
    if span < DAY_SECONDS:
        return None
    recent = _recent(points, min(DAY_SECONDS, span / _WINDOW_POINTS))
    if len(recent) <= FEWEST_STEPS:
        return None

    times = [point.timestamp_seconds for point in recent]
    quiet_seconds = now - points[-1].timestamp_seconds
    lately = times[
        min(bisect_left(times, times[-1] - RECENT_SECONDS), max(len(times) - _WINDOW_POINTS, 0)) :
    ]
    awaited_seconds = min(quiet_seconds, _longest_gap(lately))
    # A silence longer than any before it counts as time without growth.
    silent_seconds = quiet_seconds - awaited_seconds
    usual_gap = (lately[-1] - lately[0]) / (len(lately) - 1)
    for _ in range(min(int(silent_seconds / usual_gap), len(lately))):
        times.append(times[-1] + usual_gap)
        recent.append(recent[-1])

    trends = {}
    for name, (least, most) in _POWER_RANGES.items():
        values = [getattr(point.shape, name) for point in recent]
        if None in values or getattr(shape, name) is None:
            continue
        seen = power_of_ratings(name, history) if least < most else None
        power = most if seen is None else min(max(seen, least), most)
        trends[name] = power, fit_trend(times, [max(value, 0) ** (1 / power) for value in values])
    reach_seconds = min(REACH_SPANS * span, _LONGEST_REACH_SECONDS)
    return Growth(shape, now, trends, reach_seconds, awaited_seconds)
