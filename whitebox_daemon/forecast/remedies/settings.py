"""Remedies that change how the model is trained, and keep all of the data."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from whitebox_daemon.extras.neighbor_advice.advice import advice_for, remedy_of
from whitebox_daemon.extras.rmse.losses import alternative_name, rmse_change
from whitebox_daemon.forecast.remedies.situation import CostOn, Option, Situation, round_numbers
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.units import format_size
from whitebox_daemon.worker import algorithms
from whitebox_daemon.worker.algorithms.base import Algorithm, changed, flatten

_SETTING_LOSS = 0.25
"""Halving epochs, factors or fits is ranked with losing this much of half the data."""
_ALTERNATIVE_LOSS = 0.1
"""Another model of the same family is ranked with losing this share of the data."""
_ACCURACY = "no data, but perhaps some accuracy"


def _variant(case: Situation, **changes: Any) -> CostOn:
    return partial(case.model.cost, variant=replace(case.workload, **changes))


def _turned_down(case: Situation, name: str, value: int) -> Iterator[Option]:
    def lowered(lower: int) -> CostOn:
        return _variant(case, params=changed(case.workload.params, {name: lower}))

    # Bounds widen away from the trials' own value, so the very least may not fit where more
    # does, and the search works downwards.
    for halvings in range(1, value.bit_length()):
        if most := case.last_fitting(round_numbers(value >> halvings, value, 2), lowered):
            remedy = Remedy(
                "parameter",
                f"Lower {name} from {value:,} to {most:,}",
                changed(case.workload.params, {name: most}),
                rmse_change=rmse_change(case.workload, case.model.evidence, name, most / value),
            )
            yield Option(remedy, lowered(most), _ACCURACY, _SETTING_LOSS * (1 - most / value))
            return


def _alternatives(case: Situation, algorithm: Algorithm) -> Iterator[Option]:
    workload, shape = case.workload, case.target.high
    memory_only = {r: limit for r, limit in workload.limits.items() if r is MEMORY}
    short_of_memory = judge(case.cost, memory_only) in ("over", "at_risk")
    offered: list[dict[str, Any]] = []
    for changes in sorted(algorithm.alternatives(workload.params), key=len):
        if any(smaller.items() <= changes.items() for smaller in offered):
            continue
        params = changed(workload.params, changes)
        cost_on = _variant(case, params=params)
        cost = cost_on(shape)
        if case.fits(cost_on):
            kind = "alternative"
        elif short_of_memory and not cost.of(TIME) and judge(cost, memory_only) == "fits":
            kind = "untried"
        else:
            continue
        settings = " and ".join(
            f"{name}={value if isinstance(value, str) else json.dumps(value)}"
            for name, value in flatten(changes).items()
        )
        largest = max(algorithm.allocations(params, shape))
        text = f"Set {settings}, which takes {format_size(largest.size_bytes)} for {largest.text}"
        worse = rmse_change(workload, case.model.evidence, alternative_name(changes))
        yield Option(
            Remedy(kind, text, params, rmse_change=worse), cost_on, _ACCURACY, _ALTERNATIVE_LOSS
        )
        offered.append(changes)


def _approximate_neighbors(case: Situation) -> Iterator[Option]:
    """The study times the graph alone, so the rest of the cost is taken to stay."""
    workload = case.workload
    advice = advice_for(workload, case.target.expected, case.model.evidence, case.cost)
    if not (advice and (choice := advice.choice)):
        return

    def cost_on(shape: Shape) -> Cost:
        cost = case.model.cost(shape)
        fit, time = next((p.of(TIME) for p in cost.phases if p.name == "fit"), None), cost.of(TIME)
        if not (fit and time):
            return cost
        saved = min(fit.expected / time.expected, 1) * (1 - 1 / choice.speedup)
        return cost.with_estimates({TIME: time.scaled(1 - saved)})

    if case.fits(cost_on) and workload.params.get("method", "exact") == "exact":
        before, after = case.cost.limited[TIME], cost_on(case.target.expected).limited[TIME]
        saved = round(before.expected - after.expected, 4)
        remedy = replace(remedy_of(advice, workload), saved_seconds=saved)
        yield Option(remedy, cost_on, "no data", 0.0, needs=False)


def _fewer_fits(case: Situation) -> Iterator[Option]:
    fits = case.workload.fits
    if most := case.last_fitting(round_numbers(1, fits, 2), lambda n: _variant(case, fits=n)):
        yield Option(
            Remedy("fits", f"Make {most:,} of the {fits:,} fits", most=most),
            _variant(case, fits=most),
            f"{fits - most:,} of the fits, and no data",
            _SETTING_LOSS * (1 - most / fits),
        )


def other_settings(case: Situation) -> Iterator[Option]:
    if case.workload.algorithm:
        algorithm = algorithms.find(case.workload.algorithm)
        for name, value in algorithm.levers(case.workload.params).items():
            yield from _turned_down(case, name, value)
        yield from _alternatives(case, algorithm)
        yield from _approximate_neighbors(case)
    yield from _fewer_fits(case)
