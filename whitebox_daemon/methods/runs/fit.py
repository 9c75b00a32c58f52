"""One resource's cost at any shape, from the runs that recorded it."""

import math
from collections.abc import Sequence

import numpy as np

from whitebox_daemon.methods.runs.laws import MEMORY_TERMS, TIME_TERMS, Array, Laws
from whitebox_daemon.methods.runs.levels import few_runs_factor, level
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.resources import MEMORY, Resource
from whitebox_daemon.values.table import Shape

_SAFE_TAIL, _TAIL = 0.0005, 0.005
"""The share of the drawn laws that may lie beyond a bound that is a safe limit, and any other."""
_PRIOR_RUNS = 2
"""The noise is taken as if this many more runs had shown twice the least noise."""
_FADE_RUNS = 20
"""A run that is this many runs old has half the weight, so that a slow drift is followed."""
_DRIFT = 0.05
"""No law is exact: the bounds widen by this power of the factor by which the cost has moved."""
_TELLING_CHANGE = 0.1
"""Runs begin to show a law once a count has changed by this share among them."""
_UNTAUGHT_QUANTILE = 0.2
"""Of the drawn laws, the one expected until then. A guess must not block a healthy retrain."""
_NAMED_SHARE = 0.8
"""A term is named once it is the largest in this share of the drawn laws."""


class Fit:
    def __init__(self, resource: Resource, runs: Sequence[tuple[Shape, float]]) -> None:
        """`runs` come oldest first."""
        scatter = resource.traits.scatter
        self._laws = laws = Laws(MEMORY_TERMS if resource is MEMORY else TIME_TERMS, runs[-1][0])
        sizes = np.array([laws.sizes(shape) for shape, _ in runs])
        found = level(laws, sizes, np.array([cost for _, cost in runs]), scatter.noise)
        prior = _PRIOR_RUNS * (2 * scatter.noise) ** 2
        noise = math.sqrt((found.misfit + prior) / (found.freedom + _PRIOR_RUNS))
        places = np.arange(len(runs))
        noises = noise * np.sqrt(1 + places[::-1] / _FADE_RUNS)

        def draw(since: int) -> Array:
            chosen = found.usual & (places >= since)
            return laws.draw(sizes[chosen], found.costs[chosen], noises[chosen])

        self._draws = draw(0)
        # New code may follow another law, so the bounds also allow all that its own runs do.
        is_new = found.since and found.usual[found.since :].any()
        self._own_draws = draw(found.since) if is_new else self._draws
        self._tail = _SAFE_TAIL if scatter.high_is_safe else _TAIL
        self._last = float(np.median(self._draws @ sizes[-1]))

        counts = np.log([(shape.ratings, shape.users, shape.items) for shape, _ in runs])
        taught = min(float(np.ptp(counts, axis=0).max()) / _TELLING_CHANGE, 1.0)
        self._quantile = _UNTAUGHT_QUANTILE + (0.5 - _UNTAUGHT_QUANTILE) * taught

        self._margin = math.exp(
            scatter.sigmas * noise * few_runs_factor(found.freedom + _PRIOR_RUNS)
        )
        misses = (found.costs / (sizes @ self._draws.mean(axis=0)))[found.since :].tolist()
        # A spike that came twice may come again, even if not lately.
        spike = max(misses[-scatter.covered_runs :] + sorted(misses)[-2:-1])
        self._headroom = max(self._margin, spike * (1 + scatter.noise))

    def estimate(self, shape: Shape) -> Estimate:
        sizes = self._laws.sizes(shape)
        ends = [self._tail, 1 - self._tail]
        expected, *bounds = np.quantile(self._draws @ sizes, [self._quantile, *ends]).tolist()
        if self._own_draws is not self._draws:
            bounds += np.quantile(self._own_draws @ sizes, ends).tolist()
        drift = math.exp(_DRIFT * abs(math.log(expected / self._last)))
        return Estimate(
            expected, min(bounds) / self._margin / drift, max(bounds) * self._headroom * drift
        )

    def grows_with(self, shape: Shape) -> str | None:
        """None while the runs leave it open."""
        parts = (self._draws * self._laws.sizes(shape))[:, 1:-1]
        votes = np.bincount(parts.argmax(axis=1), weights=parts.any(axis=1))
        is_plain = votes.max() >= _NAMED_SHARE * len(parts)
        return self._laws.terms[int(votes.argmax())].name if is_plain else None
