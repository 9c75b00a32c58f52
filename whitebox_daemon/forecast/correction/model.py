"""The cost model, corrected by real runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from whitebox_daemon.forecast.correction.kills import Floor, standing_floors
from whitebox_daemon.forecast.correction.ratio import Anchor, Observation, fit_anchor, refute_model
from whitebox_daemon.forecast.correction.weighing import has_as_much, is_of_job, weigh
from whitebox_daemon.forecast.growth.future_shape import ShapeRange
from whitebox_daemon.methods.built_in.bounds import predict
from whitebox_daemon.values.cost import Cost, Estimate, Phase
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import GAUGES, MEMORY, TIME, Gauge
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

_MOST_RUNS = 8
"""Older runs have faded to a twentieth of the newest one's weight."""


class CorrectedModel:
    """The cost of a workload, or of a variant of it, at any shape."""

    def __init__(
        self,
        workload: Workload,
        history: list[DatedShape],
        evidence: Evidence | None,
        runs: Sequence[RealRun],
    ) -> None:
        """`history` is the table's `changes`."""
        self.workload, self.history, self.evidence = workload, history, evidence
        self.shape = history[-1].shape
        self._definition = workload.definition
        weighed = weigh(workload, history, evidence, runs)
        self.own_runs = [each for each in weighed if each.run.definition == self._definition]
        self.has_outdated_runs = any(not is_of_job(run, evidence) for run in runs)
        self._successes = [each for each in weighed if each.whole][:_MOST_RUNS]
        # Kills come first, so that a night of crashes can't push one out.
        others = [each for each in weighed if not each.whole]
        unfinished = sorted(others, key=lambda each: not each.run.was_killed)[:_MOST_RUNS]
        self._has_runs = bool(weighed)
        self.anchors = {gauge.name: self._anchor(gauge) for gauge in GAUGES}
        self._floors = {
            gauge.name: standing_floors(gauge, unfinished, self._successes, workload.quota)
            for gauge in GAUGES
        }

    def _anchor(self, gauge: Gauge) -> Anchor | None:
        first_hand: list[Observation] = []
        second_hand: list[Observation] = []
        for run, cost, _ in self._successes:
            if (modelled := gauge.estimate(cost)) and (real := gauge.used(run)):
                if run.definition == self._definition:
                    first_hand.append(Observation.of(modelled, real, run.modelled.get(gauge.name)))
                else:
                    second_hand.append(Observation(modelled, real))
        runs = first_hand or (second_hand if refute_model(second_hand) else [])
        now = runs and gauge.estimate(predict(self.workload, self.shape, self.evidence))
        return fit_anchor(gauge, runs, now.expected, bool(first_hand)) if now else None

    def binding_floor(self, gauge: Gauge, shape: Shape) -> Floor | None:
        """The highest that holds as it is: from this very retrain, on no more data than `shape`."""
        floors = [floor for floor in self._floors[gauge.name] if self._binds(floor, shape)]
        return max(floors, key=lambda floor: floor.least, default=None)

    def _binds(self, floor: Floor, shape: Shape) -> bool:
        return floor.run.definition == self._definition and has_as_much(shape, floor.run)

    def _corrected(self, gauge: Gauge, cost: Cost, shape: Shape, same: bool) -> dict[str, Any]:
        model = estimate = gauge.estimate(cost)
        least = gauge.least(cost)
        if model and estimate:
            if anchor := self.anchors[gauge.name]:
                estimate = anchor.correct(model, same)
                # Pages that are allocated but never touched can leave real runs below the bound.
                least = min(least, estimate.low) if least <= model.expected else least
            for floor in self._floors[gauge.name]:
                if floor.modelled or self._binds(floor, shape):
                    estimate = floor.lift(
                        estimate, model.expected, same and self._binds(floor, shape)
                    )
        elif same:
            least = max(least, self._least_finished(gauge, shape))
        if same and (binding := self.binding_floor(gauge, shape)):
            least = max(least, binding.least)
        return {gauge.field: estimate, gauge.least_field: least}

    def _least_finished(self, gauge: Gauge, shape: Shape) -> float:
        """With no model to go by, the cheapest of the recent runs can still show `over`."""
        runs = [run for run, _, _ in self._successes if run.definition == self._definition]
        used = (gauge.used(run) for run in runs if has_as_much(shape, run))
        return min(filter(None, used), default=0.0)

    def cost(self, shape: Shape, variant: Workload | None = None) -> Cost:
        """Only time and memory are corrected, which is all that a search needs: see `in_full`."""
        cost = predict(variant or self.workload, shape, self.evidence)
        if not self._has_runs:
            return cost
        same = variant is None
        time, memory = (self._corrected(gauge, cost, shape, same) for gauge in (TIME, MEMORY))
        return replace(cost, **time, **memory)

    def cost_over(self, shapes: ShapeRange) -> Cost:
        """With bounds that also allow for not knowing the shape."""
        cost = self.cost(shapes.expected)
        if shapes.low == shapes.high:
            return cost
        low, high = self.cost(shapes.low), self.cost(shapes.high)
        widened: dict[str, Any] = {}
        for gauge in GAUGES:
            middle, bottom, top = (gauge.estimate(each) for each in (cost, low, high))
            if middle and bottom and top:
                lowest, highest = min(bottom.low, middle.low), max(top.high, middle.high)
                widened[gauge.field] = Estimate(middle.expected, lowest, highest)
            else:
                widened[gauge.field] = None
        return replace(cost, **widened)

    def in_full(self, shapes: ShapeRange) -> Cost:
        """`cost_over`, with the CPU time and the phases brought in line."""
        model, cost = predict(self.workload, shapes.expected, self.evidence), self.cost_over(shapes)
        if cost == model:
            return cost
        cpu = self._real_cpu(cost) or _in_line(TIME, model.cpu_seconds, model, cost)
        phases = tuple(
            Phase(
                phase.name,
                _in_line(TIME, phase.time_seconds, model, cost),
                _scaled_like(phase.cpu_seconds, model.cpu_seconds, cpu),
                _in_line(MEMORY, phase.memory_bytes, model, cost),
            )
            for phase in model.phases
        )
        return replace(cost, cpu_seconds=cpu, phases=phases)

    def _real_cpu(self, cost: Cost) -> Estimate | None:
        """Real runs show how many processors the retrain keeps busy."""
        busy = sorted(
            run.cpu_seconds / run.wall_seconds
            for run, _, _ in self._successes
            if run.definition == self._definition and run.cpu_seconds and run.wall_seconds
        )
        return (
            cost.time_seconds.scaled(busy[len(busy) // 2]) if busy and cost.time_seconds else None
        )


def _in_line(gauge: Gauge, part: Estimate | None, before: Cost, after: Cost) -> Estimate | None:
    return _scaled_like(part, gauge.estimate(before), gauge.estimate(after))


def _scaled_like(
    part: Estimate | None, before: Estimate | None, after: Estimate | None
) -> Estimate | None:
    if not (part and before and after):
        return part
    expected = part.expected * after.expected / before.expected
    low = part.low * after.low / before.low if before.low else 0.0
    return Estimate(
        expected, min(low, expected), max(part.high * after.high / before.high, expected)
    )
