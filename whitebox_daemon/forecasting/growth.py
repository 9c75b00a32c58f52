"""The shape that a table will have, from the shapes that it has had."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from whitebox_daemon.forecasting.trend import FEWEST_STEPS, Trend, fit_trend
from whitebox_daemon.values.table import DatedShape, Shape

DAY_SECONDS = 86400
_WINDOW_SECONDS = 91 * DAY_SECONDS
_WINDOW_POINTS = 7
_PAUSE_SECONDS = 30 * DAY_SECONDS
_REACH_SPANS = 10
_LONGEST_REACH_SECONDS = 730 * DAY_SECONDS

_POWERS = {
    "ratings": 1,
    "users": 1,
    "items": 1,
    "largest_user_id": 1,
    "largest_item_id": 1,
    # When degrees rise steadily, it is the root of their summed squares that does.
    "user_degree_squares": 2,
    "item_degree_squares": 2,
}


class ShapeRange(NamedTuple):
    expected: Shape
    low: Shape
    high: Shape

    @classmethod
    def exactly(cls, shape: Shape) -> "ShapeRange":
        return cls(shape, shape, shape)


@dataclass(frozen=True)
class Growth:
    shape: Shape
    now: float
    trends: Mapping[str, Trend]
    reach_seconds: float
    """How far ahead the history can speak."""
    awaited_seconds: float
    """Since the last change. A table that is loaded in batches may gain all that at once."""

    @property
    def is_flat(self) -> bool:
        return not any(self.trends[name].rate for name in ("ratings", "users", "items"))

    def at(self, timestamp_seconds: float) -> ShapeRange:
        return ShapeRange(*(self.shape_at(timestamp_seconds, pace) for pace in ShapeRange._fields))

    def shape_at(self, timestamp_seconds: float, pace: str) -> Shape:
        """Past its reach, growth is not carried further."""
        seconds = min(max(timestamp_seconds - self.now, 0.0), self.reach_seconds)
        if pace == "high":
            seconds += self.awaited_seconds
        counts: dict[str, Any] = {}
        for name, trend in self.trends.items():
            power, count = _POWERS[name], getattr(self.shape, name)
            rise = trend.rise(seconds, pace)
            counts[name] = round(count + rise) if power == 1 else (math.sqrt(count) + rise) ** 2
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
    return points


def _since_last_pause(points: list[DatedShape], now: float) -> list[DatedShape]:
    """Growth before a long standstill, such as that of an old export, says nothing about today."""
    times = [*(point.timestamp_seconds for point in points), now]
    for index in range(len(points), 1, -1):
        gap = times[index] - times[index - 1]
        if gap > _PAUSE_SECONDS and gap > 3 * _longest_gap(times[:index][-_WINDOW_POINTS:]):
            return points[index:]
    return points


def _longest_gap(times: Sequence[float]) -> float:
    return max(times[index] - times[index - 1] for index in range(1, len(times)))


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


def fit_growth(shapes: Sequence[DatedShape], shape: Shape, now: float) -> Growth | None:
    """None when the history is too short to tell: under a day, or under three changes."""
    points = _since_last_pause(changes(shapes, shape, now), now)
    span = points[-1].timestamp_seconds - points[0].timestamp_seconds if points else 0.0
    if span < DAY_SECONDS:
        return None
    recent = _recent(points, min(DAY_SECONDS, span / _WINDOW_POINTS))
    if len(recent) <= FEWEST_STEPS:
        return None

    times = [point.timestamp_seconds for point in recent]
    quiet_seconds = now - points[-1].timestamp_seconds
    awaited_seconds = min(quiet_seconds, _longest_gap(times))
    # A silence longer than any before it counts as time without growth.
    silent_seconds = quiet_seconds - awaited_seconds
    usual_gap = (times[-1] - times[0]) / (len(times) - 1)
    for _ in range(min(int(silent_seconds / usual_gap), len(times))):
        times.append(times[-1] + usual_gap)
        recent.append(recent[-1])

    trends = {}
    for name, power in _POWERS.items():
        values = [getattr(point.shape, name) for point in recent]
        if None not in values and getattr(shape, name) is not None:
            trends[name] = fit_trend(times, [value ** (1 / power) for value in values])
    reach_seconds = min(_REACH_SPANS * span, _LONGEST_REACH_SECONDS)
    return Growth(shape, now, trends, reach_seconds, awaited_seconds)
