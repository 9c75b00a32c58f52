"""The cost model, corrected by real runs."""

from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.forecast.correction.kills import Floor, standing_floors
from whitebox_daemon.forecast.correction.ratio import (
    LEVEL_RUNS,
    Correction,
    Observation,
    fit_correction,
    refute_model,
)
from whitebox_daemon.forecast.correction.weighing import has_as_much, is_of_job, weigh
from whitebox_daemon.forecast.growth.future_shape import ShapeRange
from whitebox_daemon.methods import has_trials, predict
from whitebox_daemon.values.cost import Cost, Estimate, Phase
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import CPU, LIMITED, TIME, Resource
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

_SPREAD_RUNS = 30
"""The runs whose spread the bounds follow: enough to show a slow night that comes once a week."""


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
        self.workload, self.history = workload, history
        self.shape = history[-1].shape
        self._definition = workload.definition
        self.evidence, weighed = weigh(workload, history, evidence, runs)
        self.own_runs = [each for each in weighed if each.run.scope.definition == self._definition]
        self.has_outdated_runs = any(not is_of_job(run, evidence) for run in runs)
        self._nights = [each for each in weighed if each.whole][:_SPREAD_RUNS]
        self._successes = self._nights[:LEVEL_RUNS]
        # Kills come first, so that a night of crashes can't push one out.
        others = [each for each in weighed if not each.whole]
        unfinished = sorted(others, key=lambda each: not each.run.was_killed)[:LEVEL_RUNS]
        self._has_runs = bool(weighed)
        self.corrections = {resource: self._correction(resource) for resource in LIMITED}
        self._floors = {
            resource: standing_floors(resource, unfinished, self._successes, workload.quota)
            for resource in LIMITED
        }

    def _correction(self, resource: Resource) -> Correction | None:
        if not has_trials(self.workload):
            # Its laws were fitted to these very runs.
            return None
        first_hand: list[Observation] = []
        second_hand: list[Observation] = []
        # Older runs add to the spread, but don't bring back settings that have since changed.
        is_own = [each.run.scope.definition == self._definition for each in self._nights]
        for run, cost, _ in self._nights if all(is_own[:LEVEL_RUNS]) else self._successes:
            if (modelled := cost.of(resource)) and (real := run.used.get(resource)):
                if run.scope.definition == self._definition:
                    first_hand.append(Observation.of(modelled, real, run.modelled.get(resource)))
                elif (run.params or {}) == self.workload.params:
                    # Only the number of fits differs, and each of those is the same work.
                    first_hand.append(Observation(modelled, real))
                else:
                    second_hand.append(Observation(modelled, real))
        runs = first_hand or (second_hand if refute_model(second_hand) else [])
        now = runs and predict(self.workload, self.shape, self.evidence).of(resource)
        return fit_correction(resource, runs, now.expected, bool(first_hand)) if now else None

    def binding_floor(self, resource: Resource, shape: Shape) -> Floor | None:
        """The highest that holds as it is: from this very retrain, on no more data than `shape`."""
        floors = [floor for floor in self._floors[resource] if self._binds(floor, shape)]
        return max(floors, key=lambda floor: floor.least, default=None)

    def _binds(self, floor: Floor, shape: Shape) -> bool:
        return floor.run.scope.definition == self._definition and has_as_much(shape, floor.run)

    def _corrected(
        self, resource: Resource, cost: Cost, shape: Shape, same: bool
    ) -> tuple[Estimate | None, float]:
        """The estimate, and the known lower bound."""
        model = estimate = cost.of(resource)
        least = cost.at_least(resource)
        if model and estimate:
            if correction := self.corrections[resource]:
                estimate = correction.correct(model, same)
                # Pages that are allocated but never touched can leave real runs below the bound.
                least = min(least, estimate.low) if least <= model.expected else least
            for floor in self._floors[resource]:
                if floor.modelled or self._binds(floor, shape):
                    estimate = floor.lift(
                        estimate, model.expected, same and self._binds(floor, shape)
                    )
        elif same:
            least = max(least, self._least_finished(resource, shape))
        if same and (binding := self.binding_floor(resource, shape)):
            least = max(least, binding.least)
        return estimate, least

    def _least_finished(self, resource: Resource, shape: Shape) -> float:
        """With no model to go by, the cheapest of the recent runs can still show `over`."""
        runs = [run for run, _, _ in self._successes if run.scope.definition == self._definition]
        used = (run.used.get(resource) for run in runs if has_as_much(shape, run))
        return min(filter(None, used), default=0.0)

    def cost(self, shape: Shape, variant: Workload | None = None) -> Cost:
        """Only what can have a quota is corrected, which is all that a search needs."""
        cost = predict(variant or self.workload, shape, self.evidence)
        if not self._has_runs:
            return cost
        estimates, least = dict(cost.estimates), dict(cost.least)
        for resource in LIMITED:
            corrected = self._corrected(resource, cost, shape, same=variant is None)
            estimates[resource], least[resource] = corrected
        return replace(cost, estimates=estimates, least=least)

    def cost_over(self, shapes: ShapeRange) -> Cost:
        """With bounds that also allow for not knowing the shape."""
        cost = self.cost(shapes.expected)
        if shapes.low == shapes.high:
            return cost
        low, high = self.cost(shapes.low), self.cost(shapes.high)
        widened: dict[Resource, Estimate | None] = {}
        for resource in LIMITED:
            middle, bottom, top = (each.of(resource) for each in (cost, low, high))
            if middle and bottom and top:
                lowest, highest = min(bottom.low, middle.low), max(top.high, middle.high)
                widened[resource] = Estimate(middle.expected, lowest, highest)
            else:
                widened[resource] = None
        return cost.with_estimates(widened)

    def in_full(self, shapes: ShapeRange) -> Cost:
        """`cost_over`, with the CPU time and the phases brought in line."""
        model, cost = predict(self.workload, shapes.expected, self.evidence), self.cost_over(shapes)
        if cost.estimates == model.estimates and model.of(CPU):
            return cost
        cpu = self._real_cpu(cost) or _scaled_like(model.of(CPU), model.of(TIME), cost.of(TIME))
        cost = cost.with_estimates({CPU: cpu})

        def in_line[Part: Phase](part: Part) -> Part:
            parts = part.estimates.items()
            scaled = {r: _scaled_like(each, model.of(r), cost.of(r)) for r, each in parts}
            return replace(part, estimates=scaled)

        phases, steps = tuple(map(in_line, model.phases)), tuple(map(in_line, model.steps))
        return replace(cost, phases=phases, steps=steps)

    def _real_cpu(self, cost: Cost) -> Estimate | None:
        """Real runs show how many processors the retrain keeps busy."""
        busy = sorted(
            run.used[CPU] / run.used[TIME]
            for run, _, _ in self._successes
            if run.scope.definition == self._definition and run.used.get(CPU) and run.used.get(TIME)
        )
        time = cost.of(TIME)
        return time.scaled(busy[len(busy) // 2]) if busy and time else None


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
