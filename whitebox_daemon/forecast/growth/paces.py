"""How far a count will rise. Several simple rules forecast it, and each is trusted as far as it
would have been right about this count's own past. Their past misses also give the bounds.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from whitebox_daemon.values.cost import Estimate

DAY_SECONDS = 86400
REACH_SPANS = 10
"""Growth is projected at most this many times as far ahead as it was watched."""
_YEAR_SECONDS = 364 * DAY_SECONDS
"""In whole weeks, as are the spans below, so that busy weekdays cancel out."""
_QUARTER_SECONDS = _YEAR_SECONDS // 4
_SHORTEST_SPAN_SECONDS = 28 * DAY_SECONDS
"""Two shorter spans differ more by their bursts than by any trend or season."""
_REPLAYS = 16
"""Past moments from which each rule is tried."""
_FEWEST_REPLAYS = 4
"""A rule that could answer at fewer of them isn't used."""
_TRUST_POWER = 3
"""A rule with half of another's squared miss gets 2 to this power times its weight."""
_LEAST_MISS = 0.01
"""Rules that miss by less than this share are equally good."""
_QUIET_SHARE = 0.1
"""Of the usual rise. It is added to both sides of a miss, so that a standstill's is finite."""
_HINDSIGHT = 2
"""Squared misses to come are taken as this many times the past ones, which chose the weights."""
_DRIFT = 0.15
"""However steady a pace has been, its future is taken as uncertain by this share."""
_UNSEEN = 0.35
"""The further share, for a forecast that reaches as far ahead as the history reaches back."""
_Z90 = 1.645
"""Standard deviations that a 90% interval reaches to each side."""


@dataclass(frozen=True)
class Line:
    """Straight between its points, and straight on past the last."""

    times: Sequence[float]
    values: Sequence[float]

    def at(self, when: float) -> float:
        end = min(max(bisect_right(self.times, when), 1), len(self.times) - 1)
        share = (when - self.times[end - 1]) / (self.times[end] - self.times[end - 1])
        return self.values[end - 1] + share * (self.values[end] - self.values[end - 1])

    def rate(self, end: float, seconds: float) -> float:
        """Over the `seconds` before `end`, or as many of them as the line has. Never negative."""
        start = max(end - seconds, self.times[0])
        return max(self.at(end) - self.at(start), 0.0) / (end - start)


Rule = Callable[[Line, float, float], float | None]
"""The mean rate over some seconds ahead, from the past up to a moment. None if it can't tell."""


def _as_lately(memory_seconds: float, past: Line, now: float, ahead: float) -> float:
    return past.rate(now, memory_seconds)


def _still_changing(past: Line, now: float, ahead: float) -> float | None:
    """A pace that rose goes on rising in a straight line, and one that fell levels off."""
    seconds = min(_QUARTER_SECONDS, (now - past.times[0]) / 2)
    if seconds < _SHORTEST_SPAN_SECONDS:
        return None
    before, lately = past.rate(now - seconds, seconds), past.rate(now, seconds)
    periods = (seconds + ahead) / 2 / seconds
    if lately >= before:
        return lately + (lately - before) * periods
    return lately * math.pow(lately / before, min(periods, 1))


def _as_last_year(past: Line, now: float, ahead: float) -> float | None:
    """Last year's season, scaled by how the latest quarter compares with last year's."""
    then = now - _YEAR_SECONDS
    seconds, ahead = min(_QUARTER_SECONDS, then - past.times[0]), min(ahead, _YEAR_SECONDS)
    if seconds < _SHORTEST_SPAN_SECONDS or not (before := past.rate(then, seconds)):
        return None
    return past.rate(then + ahead, ahead) * past.rate(now, seconds) / before


_RULES: tuple[Rule, ...] = (
    *(partial(_as_lately, weeks * 7 * DAY_SECONDS) for weeks in (1, 2, 5, 13, 52, math.inf)),
    _still_changing,
    _as_last_year,
)


def rise_ahead(past: Line, seconds: float) -> Estimate:
    """With a 90% interval."""
    now, span = past.times[-1], past.times[-1] - past.times[0]
    # A replay spans two counts, between which the line is smoother than the table was. It spans at
    # most a third of the history, which leaves as much to learn from.
    tried = min(max(seconds, 2 * (now - past.times[-2])), span / 3)
    reach = min(span - 2 * tried, max(_YEAR_SECONDS, 4 * tried))
    moments = [now - tried - reach * index / (_REPLAYS - 1) for index in range(_REPLAYS)]
    quiet = _QUIET_SHARE * past.rate(now, span) or 1.0
    truths = [past.rate(moment + tried, tried) + quiet for moment in moments]

    def squared_miss(rates: Sequence[float | None]) -> float:
        pairs = [(r + quiet) / t for r, t in zip(rates, truths, strict=True) if r is not None]
        return sum(math.log(ratio) ** 2 for ratio in pairs) / len(pairs) + _LEAST_MISS**2

    rates, misses = [], []
    for rule in _RULES:
        replayed = [rule(past, moment, tried) for moment in moments]
        rate = rule(past, now, seconds)
        if rate is not None and _REPLAYS - replayed.count(None) >= _FEWEST_REPLAYS:
            rates.append(rate)
            misses.append(squared_miss(replayed))
    weights = [miss**-_TRUST_POWER for miss in misses]
    rate, miss = (math.sumprod(each, weights) / sum(weights) for each in (rates, misses))
    unseen = _UNSEEN**2 * min(seconds / span, REACH_SPANS)
    doubt = math.sqrt(_HINDSIGHT * miss + _DRIFT**2 + unseen)
    return Estimate(1, math.exp(-_Z90 * doubt), math.exp(_Z90 * doubt)).scaled(rate * seconds)
