"""What would make a retrain fit. Each remedy is judged by `high`, against every quota at once."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from whitebox_daemon.forecast.correction.kills import HEADROOM, BarringKill
from whitebox_daemon.forecast.correction.model import CorrectedModel
from whitebox_daemon.forecast.growth.future_shape import ShapeRange
from whitebox_daemon.forecast.growth.scaling import (
    Side,
    keeping_any,
    keeping_newest,
    keeping_random,
)
from whitebox_daemon.forecast.remedies.limits import round_limits, spell_limits
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import LIMITED, MEMORY, TIME, Amounts, Resource
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.units import format_size
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import Algorithm, changed, flatten

_ROUND_NUMBERS: list[int] = [
    *range(1, 10),
    *(n * 10**power for power in range(14) for n in range(10, 100)),
]
_LEAST_KEPT_SHARE = 0.05
"""Advice to keep less of the ratings than this is no advice."""
_LEAST_BUSIEST_SHARE = 0.001
"""The busiest users and items hold far more than their share of the ratings."""
_FEWEST_KEPT = 100
"""No remedy keeps fewer users or items than this."""


def _needs(cost: Cost) -> str:
    highs = (resource.spell(each.high) for resource in LIMITED if (each := cost.of(resource)))
    return f"at most {' and '.join(highs)}"


class _Search:
    def __init__(self, model: CorrectedModel, shape: Shape) -> None:
        self.model, self.shape, self.workload = model, shape, model.workload

    def _fits(self, cost: Cost) -> bool:
        return judge(cost, self.workload.quota) == "fits"

    def _most(self, cost_of: Callable[[int], Cost], least: float, below: float) -> int:
        """The largest number of two figures that was seen to fit, or 0 if `least` doesn't."""

        def too_many(count: int) -> bool:
            return not self._fits(cost_of(count))

        first, end = bisect_left(_ROUND_NUMBERS, least), bisect_left(_ROUND_NUMBERS, below)
        if first >= end or too_many(_ROUND_NUMBERS[first]):
            return 0
        return _ROUND_NUMBERS[bisect_left(_ROUND_NUMBERS, True, first + 1, end, key=too_many) - 1]

    def _with(self, changes: dict[str, Any]) -> Cost:
        params = changed(self.workload.params, changes)
        return self.model.cost(self.shape, replace(self.workload, params=params))

    def _turned_down(self, name: str, value: int) -> Iterator[Remedy]:
        def cost_of(lower: int) -> Cost:
            return self._with({name: lower})

        # Bounds widen away from the trials' own value, so the very least may not fit where more
        # does, and the search works downwards.
        for halvings in range(1, value.bit_length()):
            if most := self._most(cost_of, value >> halvings, value):
                text = f"Lower {name} from {value:,} to {most:,}: {_needs(cost_of(most))}."
                yield Remedy("parameter", text, changed(self.workload.params, {name: most}))
                return

    def parameters(self) -> Iterator[Remedy]:
        if self.workload.algorithm is None:
            return
        algorithm = algorithms.find(self.workload.algorithm)
        for name, value in algorithm.levers(self.workload.params).items():
            yield from self._turned_down(name, value)
        yield from self._alternatives(algorithm)

    def _alternatives(self, algorithm: Algorithm) -> Iterator[Remedy]:
        memory_only = {r: limit for r, limit in self.workload.quota.items() if r is MEMORY}
        short_of_memory = judge(self.model.cost(self.shape), memory_only) in ("over", "at_risk")
        offered: list[dict[str, Any]] = []
        for changes in sorted(algorithm.alternatives(self.workload.params), key=len):
            if any(smaller.items() <= changes.items() for smaller in offered):
                continue
            cost, params = self._with(changes), changed(self.workload.params, changes)
            settings = " and ".join(
                f"{name}={value if isinstance(value, str) else json.dumps(value)}"
                for name, value in flatten(changes).items()
            )
            largest = max(algorithm.allocations(params, self.shape))
            text = (
                f"Set {settings}, which takes {format_size(largest.size_bytes)} for "
                f"{largest.text}: {_needs(cost)} in all"
            )
            if self._fits(cost):
                yield Remedy("alternative", f"{text}.", params)
            elif short_of_memory and not cost.of(TIME) and judge(cost, memory_only) == "fits":
                yield Remedy("untried", f"{text}, but its time needs trials of its own.", params)
            else:
                continue
            offered.append(changes)

    def fits(self) -> Iterator[Remedy]:
        def cost_of(fits: int) -> Cost:
            return self.model.cost(self.shape, replace(self.workload, fits=fits))

        if most := self._most(cost_of, 1, self.workload.fits):
            text = f"Make {most:,} of the {self.workload.fits:,} fits: {_needs(cost_of(most))}."
            yield Remedy("fits", text, most=most)

    def fewer(self, side: Side) -> Iterator[Remedy]:
        def any_cost(kept: int) -> Cost:
            return self.model.cost(keeping_any(self.shape, side, kept))

        def random_cost(kept: int) -> Cost:
            return self.model.cost(keeping_random(self.shape, side, kept))

        count = getattr(self.shape, side)
        least = max(count * _LEAST_KEPT_SHARE, _FEWEST_KEPT)
        any_kept = self._most(any_cost, max(count * _LEAST_BUSIEST_SHARE, _FEWEST_KEPT), count)
        # People keep their busiest users and items, so a random draw is advised only where it
        # keeps far more.
        if most := self._most(random_cost, max(least, 2 * any_kept), count):
            text = f"Train on {most:,} {side} drawn at random: {_needs(random_cost(most))}."
        elif most := any_kept:
            text = f"Train on {most:,} {side}, the busiest or any: {_needs(any_cost(most))}."
        else:
            return
        yield Remedy(side, text, most=most)

    def window(self) -> Iterator[Remedy]:
        has_all = self.model.shape.ratings <= self.shape.ratings
        grown = _since_last_fall(self.model.history) if has_all else []
        counts = [point.shape.ratings for point in grown]

        def cost_of(kept: int) -> Cost:
            older = bisect_right(counts, self.shape.ratings - kept)
            dropped = grown[older - 1].shape if older else None
            return self.model.cost(keeping_newest(self.shape, kept, dropped))

        ratings = self.shape.ratings
        if most := self._most(cost_of, ratings * _LEAST_KEPT_SHARE, ratings):
            span = _span_of_newest(grown, most)
            lately = f", which is about the last {span}" if span else ""
            text = f"Train on the newest {most:,} ratings{lately}: {_needs(cost_of(most))}."
            yield Remedy("window", text, most=most)


def _since_last_fall(history: Sequence[DatedShape]) -> list[DatedShape]:
    """Only while nothing was deleted are a table's earlier shapes those of its older ratings."""
    start = len(history) - 1
    while start and history[start - 1].shape.ratings < history[start].shape.ratings:
        start -= 1
    return list(history[start:])


def _span_of_newest(grown: Sequence[DatedShape], kept: int) -> str | None:
    cut = grown[-1].shape.ratings - kept if grown else 0
    index = bisect_right(grown, cut, key=lambda point: point.shape.ratings)
    if not index:
        return None
    before, after = grown[index - 1], grown[index]
    share = (cut - before.shape.ratings) / (after.shape.ratings - before.shape.ratings)
    start = before.timestamp_seconds + share * (after.timestamp_seconds - before.timestamp_seconds)
    days = int((grown[-1].timestamp_seconds - start) // 86400)
    return f"{days:,} days" if days > 1 else None


def _limit(cost: Cost, quota: Amounts, kill: BarringKill | None) -> Iterator[Remedy]:
    def wanted(resource: Resource) -> float | None:
        estimate, limit = cost.of(resource), quota.get(resource)
        if estimate is None or limit is None:
            return None
        need = estimate.high
        if not resource.traits.scatter.high_is_safe:
            # One run in twenty passes `high`, which is too many to kill.
            need += estimate.high - estimate.expected
        if kill and kill.resource is resource:
            return max(need, HEADROOM * limit)
        return need if estimate.high > limit else None

    raised = round_limits({resource: need for resource in LIMITED if (need := wanted(resource))})
    new = {**quota, **raised}
    if new == quota:
        return
    if (verdict := judge(cost, new)) == "fits":
        yield Remedy("limit", spell_limits(raised), quota=new)
    elif verdict == "unknown" and not cost.of(TIME):
        yield Remedy("untried", f"{spell_limits(raised)} Its time isn't known yet.", quota=new)


def find_remedies(
    model: CorrectedModel,
    target: ShapeRange | Shape,
    cost: Cost,
    kill: BarringKill | None,
    subsets: Subsets | None = None,
    now: float = 0.0,
) -> tuple[Remedy, ...]:
    """`shape` is the largest that the table is likely to have at the retrain."""
    shape = target if isinstance(target, Shape) else target.high
    quota = model.workload.quota
    remedies: list[Remedy] = []
    if judge(cost, quota) != "fits":
        search = _Search(model, shape)
        remedies += *search.parameters(), *search.fits()
        remedies += *search.fewer("users"), *search.fewer("items"), *search.window()
    return (*remedies, *_limit(cost, quota, kill))
