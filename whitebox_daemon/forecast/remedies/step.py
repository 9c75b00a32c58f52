"""The step of a script that breaks a limit, and by how much to cut it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from whitebox_daemon.forecast.remedies.situation import Option, Situation
from whitebox_daemon.values.cost import Cost, Estimate, Step
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import MEMORY, TIME, Amounts, Resource
from whitebox_daemon.values.table import Shape

_REWORK_LOSS = 0.15
"""Rewriting a step is ranked with losing this share of the data."""
_NOTHING = Estimate(0, 0, 0)


def _of(step: Step, resource: Resource) -> Estimate:
    return step.of(resource) or _NOTHING


def _excesses(cost: Cost, limits: Amounts) -> dict[Resource, float]:
    """By how much the upper bounds pass their limits, memory first."""
    return {
        resource: estimate.high - limits[resource]
        for resource in (MEMORY, TIME)
        if resource in limits
        and (estimate := cost.of(resource))
        and estimate.high > limits[resource]
    }


def _culprits(steps: Sequence[Step], resource: Resource, limit: float) -> list[Step]:
    """For memory, those that pass the limit, in order. Else the costliest."""
    passing = [s for s in steps if resource is MEMORY and _of(s, resource).expected > limit]
    known = [step for step in steps if step.of(resource)]
    return passing or sorted(known, key=lambda step: _of(step, resource).expected)[-1:]


def breaking_step(cost: Cost, limits: Amounts) -> Step | None:
    found = (step for r in _excesses(cost, limits) for step in _culprits(cost.steps, r, limits[r]))
    return next(found, None)


def _advice(
    cost: Cost, resource: Resource, limit: float, excess: float
) -> tuple[str, float] | None:
    """With the saving that it asks for. None where no change to one step would do."""
    if not (culprits := _culprits(cost.steps, resource, limit)):
        return None
    step, *others = culprits
    own, likely = _of(step, resource).expected, cost.limited[resource].expected - limit
    safe, spell = resource.traits.unit.round_up(excess), resource.spell
    if safe < own:
        cut, must = safe, f"{f'{spell(likely)}, or ' if likely > 0 else ''}{spell(safe)} to be safe"
    elif 0 < likely < own:
        cut, must = likely, f"at least {spell(likely)}, and perhaps far more"
    else:
        return None
    named = f"{step.name} ({step.text})" if step.text else step.name
    if resource is TIME:
        return f"Speed up {named}, the longest step at {spell(own)}. It must save {must}.", cut
    too = f" Memory also passes it in {', '.join(each.name for each in others)}." if others else ""
    reaches = f"the job reaches {spell(own)} there, against a limit of {spell(limit)}"
    return f"Make {named} use less memory: {reaches}.{too} It must save {must}.", cut


def reworked_steps(case: Situation) -> Iterator[Option]:
    cost, limits = case.cost, case.workload.limits
    excesses = _excesses(cost, limits)
    advice = {r: found for r in excesses if (found := _advice(cost, r, limits[r], excesses[r]))}
    if not advice or advice.keys() != excesses.keys():
        return
    cuts = {resource: cut for resource, (_, cut) in advice.items()}

    def cost_on(shape: Shape) -> Cost:
        """Taking the saving to grow with the table, as the step does."""
        later = case.model.cost(shape)
        scaled = {
            resource: estimate.scaled(1 - cuts[resource] / now.expected)
            for resource in cuts
            if (estimate := later.of(resource)) and (now := cost.of(resource))
        }
        return replace(later.with_estimates(scaled), least={})

    remedy = Remedy(
        "step",
        " ".join(text for text, _ in advice.values()),
        saved_seconds=cuts.get(TIME),
        saved_bytes=round(cuts[MEMORY]) if MEMORY in cuts else None,
    )
    yield Option(remedy, cost_on, "no data", _REWORK_LOSS, needs=False)
