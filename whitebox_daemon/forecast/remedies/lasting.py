"""How long a remedy keeps fitting: until the expected cost passes a limit, as for a breach date."""

import math
from collections.abc import Callable
from typing import NamedTuple

from whitebox_daemon.forecast.growth.scaling import grown_by, scaled
from whitebox_daemon.forecast.remedies.situation import Option, Situation
from whitebox_daemon.values.table import Shape

_DAY_SECONDS = 86400
_SPANS = (("years", 365), ("months", 30.4), ("weeks", 7), ("days", 1))
_LEAST_GROWTH, _MOST_GROWTH = 0.01, 9.0
"""The added shares of the ratings that are tried, for a table that shows no growth."""
_PRECISION = 1.05
"""The answer is found to within this factor."""


class Lasting(NamedTuple):
    sentence: str
    seconds: float | None = None
    growth: float | None = None
    ends: bool = True


def _furthest(holds: Callable[[float], bool], least: float, most: float) -> float:
    """0 if not even `least` holds."""
    if holds(most):
        return most
    if not holds(least):
        return 0.0
    while most > _PRECISION * least:
        middle = math.sqrt(least * most)
        least, most = (middle, most) if holds(middle) else (least, middle)
    return least


def _span_text(seconds: float) -> str:
    days = seconds / _DAY_SECONDS
    return next((f"{int(days // n)} {name}" for name, n in _SPANS if days >= 2 * n), "a day")


def lasting(case: Situation, option: Option) -> Lasting:
    shape, limits = case.target.expected, option.limits or case.workload.limits

    def holds_on(later: Shape) -> bool:
        cost = option.cost_on(later)
        return not cost.library_limit and all(
            (each.expected if (each := cost.of(resource)) else cost.at_least(resource)) <= limit
            for resource, limit in limits.items()
        )

    def with_more(share: float) -> Shape:
        counted = case.model.shape
        factor = 1 + share * shape.ratings / counted.ratings
        return grown_by(shape, counted, scaled(case.model.history, [factor])[0].expected)

    if case.growth:
        reach = case.growth.reach_seconds
        seconds = _furthest(lambda s: holds_on(case.later(shape, s)), _DAY_SECONDS, reach)
        ends = seconds < reach
        span = (
            f"{'about' if ends else 'at least'} {_span_text(seconds)}" if seconds else "under a day"
        )
        found = Lasting(
            f"It fits for {span} as the table grows.", seconds=round(seconds), ends=ends
        )
    else:
        share = _furthest(lambda s: holds_on(with_more(s)), _LEAST_GROWTH, _MOST_GROWTH)
        ends, more = share < _MOST_GROWTH, f"{share:.0%}" if share < 1 else f"{share:.1f} times"
        sentence = f"It fits until the table has about {more} more ratings."
        sentence = sentence if share else "It leaves the table no room to grow."
        endless = f"It still fits with {1 + share:.0f} times the ratings."
        found = Lasting(sentence if ends else endless, growth=round(1 + share, 3), ends=ends)
    if option.remedy.kind == "window" and not found.ends:
        sentence = "It keeps fitting while the newest ratings come from no more users and items."
        return found._replace(sentence=sentence)
    return found
