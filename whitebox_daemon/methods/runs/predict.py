"""The cost at any shape from a job's whole runs, or how many more runs that takes."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.resources import LIMITED, MEMORY, Resource
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.values.workload import Workload

if TYPE_CHECKING:
    from whitebox_daemon.methods.runs.fit import Fit

FEWEST_RUNS = 5
"""One more than the longest law has coefficients."""
_CACHED_FITS = 8
"""One forecast asks each of its fits about hundreds of shapes."""


@functools.lru_cache(_CACHED_FITS)
def _fit(resource: Resource, runs: tuple[tuple[Shape, float], ...]) -> Fit:
    from whitebox_daemon.methods.runs.fit import Fit

    return Fit(resource, runs)


def predict(workload: Workload, shape: Shape, runs: Sequence[Trial]) -> Cost:
    """`runs` come oldest first."""
    readings = {
        resource: tuple((run.shape, used) for run in runs if (used := run.used.get(resource)))
        for resource in LIMITED
    }
    fits = {r: _fit(r, each) for r, each in readings.items() if len(each) >= FEWEST_RUNS}
    lacking = {r: FEWEST_RUNS - len(each) for r, each in readings.items() if r not in fits}
    needed = {r: count for r, count in lacking.items() if r in workload.quota}
    if not (needed or fits):
        needed = {r: count for r, count in lacking.items() if count == min(lacking.values())}
    reason = _too_few(workload, needed) if needed else _account(fits, shape, len(runs))
    # With no law yet, the job is still taken to need what it last used on no more data.
    least = {r: used for r in lacking for then, used in readings[r] if _holds(shape, then)}
    return Cost(reason, {r: fit.estimate(shape) for r, fit in fits.items()}, least=least)


def _holds(shape: Shape, part: Shape) -> bool:
    return shape.ratings >= part.ratings and shape.users >= part.users and shape.items >= part.items


def _too_few(workload: Workload, needed: dict[Resource, int]) -> str:
    count = max(needed.values())
    figures = " and ".join(resource.traits.label for resource in needed)
    return (
        f"It needs {count} more recorded {'run' if count == 1 else 'runs'} with {figures}, to make "
        f"{FEWEST_RUNS} (`whitebox record {workload.name} --from FILE.csv` imports past runs)."
    )


def _account(fits: dict[Resource, Fit], shape: Shape, count: int) -> str:
    resource = MEMORY if MEMORY in fits else next(iter(fits))
    label = resource.traits.label
    if term := fits[resource].grows_with(shape):
        return f"By {count} recorded runs, {label} grows with {term}."
    return (
        f"Its {count} recorded runs don't yet show what {label} grows with, "
        "so the bounds allow for every law that fits them."
    )
