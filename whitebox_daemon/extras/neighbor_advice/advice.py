"""From a study of approximate neighbour graphs to one piece of advice."""

from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.neighbor_study import (
    FOLDS,
    LEAST_RECALL,
    SIGNIFICANCE,
    Approximation,
    NeighborAdvice,
    NeighborStudy,
)
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import TIME
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.units import format_duration
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms

_LEAST_SPEEDUP = 1.2
"""A smaller gain is within what timing, and carrying it from a sample, can get wrong."""
_SHORTEST_SECONDS = 0.005
"""A quicker graph is mostly the overhead of calling it."""
_FEWEST_USERS = 100
"""With fewer, the test would pass almost any loss of hits."""


def exact_seconds(study: NeighborStudy, shape: Shape) -> float:
    """On the whole table and one thread. By pairs too: a sample can miss the heaviest users."""
    pairs = shape.user_degree_squares / (study.user_degree_squares or shape.user_degree_squares)
    return study.exact_seconds * max(1.0, shape.ratings / study.ratings, pairs)


def _usable(study: NeighborStudy) -> tuple[list[Approximation], str]:
    """The settings that may be advised, or none and why."""
    if study.folds < FOLDS:
        return [], "the budget ended before approximations could be tested"
    if study.exact_seconds < _SHORTEST_SECONDS:
        return [], "at this size it is too quick for a saving to be measured"
    if study.users < _FEWEST_USERS:
        return [], f"{study.users} users are too few to compare hit rates"
    close = [each for each in study.approximations if each.recall >= LEAST_RECALL]
    if not close:
        return [], f"no approximation reached {LEAST_RECALL:.0%} recall within the budget"
    faster = [each for each in close if each.speedup >= _LEAST_SPEEDUP]
    if not faster:
        best = max(each.speedup for each in close)
        return (
            [],
            f"with {LEAST_RECALL:.0%} recall, an approximation has at best {best:.2g}x its speed",
        )
    harmless = [
        each
        for each in faster
        if each.hit_rate >= study.exact_hit_rate or (each.p_value or 0) >= SIGNIFICANCE
    ]
    return harmless, "every faster approximation lowers the hit rate significantly"


def advise(
    study: NeighborStudy, shape: Shape, seconds: float, quota_seconds: float | None
) -> NeighborAdvice:
    """`seconds` is what the exact graph takes on the whole table, and the quota is the graph's."""
    usable, why_not = _usable(study)
    choice = None
    if quota_seconds is not None and seconds <= quota_seconds:
        text = f"Use the exact graph: at about {format_duration(seconds)} it fits the quota."
    elif not usable:
        text = f"Use the exact graph: {why_not}."
    else:
        fitting = [each for each in usable if seconds / each.speedup <= (quota_seconds or 0)]
        fastest = max(usable, key=lambda each: each.speedup)
        choice = max(fitting, key=lambda each: each.recall, default=fastest)
        seconds /= choice.speedup
        text = (
            f"Use method=approx with alpha={choice.alpha} and gamma={choice.gamma}: "
            f"{choice.speedup:.1f}x as fast as exact at {choice.recall:.0%} recall, with a hit "
            f"rate of {choice.hit_rate:.3f} against {study.exact_hit_rate:.3f}."
        )
    if quota_seconds is not None and seconds > quota_seconds:
        text += f" At about {format_duration(seconds)} the graph is still over the quota."
    size = f"{study.ratings:,} of the {shape.ratings:,} ratings"
    return NeighborAdvice(study, choice, f"{text} Recall was measured on {size}.")


def advice_for(
    workload: Workload, shape: Shape, evidence: Evidence | None, cost: Cost
) -> NeighborAdvice | None:
    """For an ItemKNN workload that isn't safely inside its time quota."""
    study, quota, time = (
        evidence and evidence.neighbors,
        workload.quota.get(TIME),
        cost.of(TIME),
    )
    if not (evidence and study and quota and time) or time.high <= quota:
        return None
    algorithm = algorithms.find(str(workload.algorithm))
    settings, studied = algorithm.settings(workload.params), algorithm.settings(evidence.params)
    if any(settings[name] != studied[name] for name in ("k", "binary")):
        return None
    fit = next((each.of(TIME) for each in cost.phases if each.name == "fit"), None)
    # A model that doesn't tell its phases apart has only the study to go by.
    fit_seconds = fit.high if fit else min(time.high, exact_seconds(study, shape) * workload.fits)
    is_exact = settings["method"] == "exact"
    seconds = fit_seconds / workload.fits if is_exact else exact_seconds(study, shape)
    return advise(study, shape, seconds, (quota - time.high + fit_seconds) / workload.fits)


def remedy_of(advice: NeighborAdvice, workload: Workload) -> Remedy:
    choice, params = advice.choice, {**workload.params, "method": "exact"}
    if choice:
        params |= {"method": "approx", "alpha": choice.alpha, "gamma": choice.gamma}
    change = round(choice.hit_rate - advice.study.exact_hit_rate, 4) if choice else None
    return Remedy("neighbors", advice.text, params, hit_rate_change=change)
