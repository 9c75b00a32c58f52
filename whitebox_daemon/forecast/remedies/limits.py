"""The limits to ask for, as systemd, Slurm and Kubernetes spell them."""

from collections.abc import Iterator

from whitebox_daemon.forecast.correction.kills import HEADROOM, BarringKill
from whitebox_daemon.forecast.remedies.situation import Option, Situation
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.host import host_limit
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import LIMITED, MEMORY, TIME, Amounts, Resource

_LIMIT_LOSS = 0.5
"""Doubling a limit is ranked with losing this much of half the data."""
_MOVE_LOSS = 0.25
"""Moving to another machine is ranked with losing this share of the data besides."""


def round_limits(limits: Amounts) -> dict[Resource, float]:
    """Up, to figures that every scheduler can take."""
    return {resource: resource.traits.unit.round_up(limit) for resource, limit in limits.items()}


def spell_limits(limits: Amounts) -> str:
    spellings = [
        spell(limits[resource])
        for resource in reversed(LIMITED)
        if resource in limits and (spell := resource.traits.limit)
    ]
    plain, systemd, slurm, kubernetes = zip(*spellings, strict=True)
    return (
        f"Ask for {' and '.join(plain)} (systemd: {' '.join(systemd)}; "
        f"Slurm: {' '.join(slurm)}; Kubernetes: {', '.join(kubernetes)})."
    )


def _need(resource: Resource, cost: Cost) -> float:
    estimate = cost.of(resource)
    if estimate is None or resource.traits.scatter.high_is_safe:
        return estimate.high if estimate else 0.0
    # One run in twenty passes `high`, which is too many to kill.
    return 2 * estimate.high - estimate.expected


def _raised(case: Situation, kill: BarringKill | None) -> dict[Resource, float]:
    """With room for the growth within the horizon, as far as the host has it."""
    workload, cost, most_bytes = case.workload, case.cost, host_limit(case.workload.host)
    later = case.model.cost(case.later(case.target.high, workload.horizon_seconds))
    needs, roomy = {}, {}
    for resource, limit in workload.limits.items():
        estimate, is_killer = cost.of(resource), kill and kill.resource is resource
        if estimate and (is_killer or estimate.high > limit):
            needs[resource] = max(_need(resource, cost), HEADROOM * limit if is_killer else 0)
            roomy[resource] = max(needs[resource], _need(resource, later))
    raised = round_limits(roomy)
    if most_bytes and MEMORY in raised and needs[MEMORY] <= most_bytes < raised[MEMORY]:
        raised[MEMORY] = most_bytes // 2**20 * 2**20
    return raised


def higher_limits(case: Situation, kill: BarringKill | None) -> Iterator[Option]:
    workload, raised = case.workload, _raised(case, kill)
    limits = {**workload.limits, **raised}
    verdict = judge(case.cost, limits)
    if not raised or not (verdict == "fits" or (verdict == "unknown" and not case.cost.of(TIME))):
        return
    quota = {r: max(limit, raised.get(r, 0)) for r, limit in workload.quota.items()}
    asked = {r: limit for r, limit in quota.items() if limit > workload.quota[r]}
    kind, sentences = "limit", [spell_limits(asked)] if asked else []
    loss = _LIMIT_LOSS * max(1 - workload.limits[r] / limit for r, limit in raised.items())
    if (most_bytes := host_limit(workload.host)) and raised.get(MEMORY, 0) > most_bytes:
        kind, loss = "host", loss + _MOVE_LOSS
        quota.setdefault(MEMORY, raised[MEMORY])
        move = f"Retrain on a machine with at least {MEMORY.spell(raised[MEMORY])} of memory."
        sentences.insert(0, move)
    if sentences:
        remedy = Remedy(kind if verdict == "fits" else "untried", " ".join(sentences), quota=quota)
        yield Option(remedy, case.model.cost, "no data", loss, limits, needs=False)
