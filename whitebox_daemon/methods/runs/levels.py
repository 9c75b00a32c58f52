"""Finding the odd runs, and the days on which new code moved the cost to another level."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whitebox_daemon.methods.runs.laws import Array, Laws

_SIGMAS = 4.0
"""An odd run or a step must stand this far out of the noise."""
_MOST_REPAIRS = 12
"""Odd runs and steps that are looked for. What is left over counts as noise."""
_RUNS_TO_RISE, _RUNS_TO_FALL = 2, 3
"""In a row, to set a new level. Fewer are odd runs."""
_RIDGE = 1e-9
"""Keeps the equations solvable where two terms were alike in every run."""
_SIGMAS_PER_MEDIAN = 1.4826
"""A normal distribution's standard deviation over its median absolute deviation."""


class Levelled(NamedTuple):
    costs: Array
    """What each run would have cost at today's level."""
    usual: NDArray[np.bool_]
    """False for an odd run."""
    since: int
    """The first run at today's level."""
    misfit: float
    """The best law's sum of squared relative errors."""
    freedom: int
    """The usual runs, less that law's coefficients."""


class _Repair(NamedTuple):
    gain: float
    """In squared standard deviations."""
    is_step: bool
    run: int
    """The odd one, or the first after the step."""
    factor: float
    noise: float
    """What is left after it."""


class _Fits:
    """Every law's least-squares fit."""

    def __init__(self, laws: Laws, sizes: Array, costs: Array) -> None:
        self.laws, self.design = laws, laws.design(sizes, costs / costs[-1])
        gram = self.design.mT @ self.design
        ridge = _RIDGE * (gram + 1) * np.eye(gram.shape[-1])
        self.solver = np.linalg.solve(gram + ridge, self.design.mT)
        self.coefficients = self.solver.sum(axis=2)
        self.residuals = 1 - (self.design @ self.coefficients[..., None])[..., 0]
        self.misfits = np.sum(self.residuals**2, axis=1)
        self.counts = laws.used.sum(axis=1)

    def scores(self, misfits: Array, coefficients: Array, noise: float) -> Array:
        """By law and candidate; lower is better. It is Akaike's criterion, with the laws' odds."""
        prices = 2 * (self.counts - self.laws.log_odds)
        sound = np.all(coefficients >= 0, axis=1)
        return np.where(sound, misfits / noise**2 + prices[:, None], np.inf)

    def best(self, noise: float) -> tuple[float, float, int]:
        """The best law's score, misfit and degrees of freedom."""
        scores = self.scores(self.misfits[:, None], self.coefficients[..., None], noise)
        law = np.argmin(scores)
        freedom = self.residuals.shape[1] - int(self.counts[law])
        return float(scores.min()), float(self.misfits[law]), max(freedom, 1)

    def best_repair(self, noise: float) -> _Repair:
        """Of the groups of runs whose costs may be scaled: each alone, and all before each."""
        count = self.residuals.shape[1]
        groups = np.hstack([np.eye(count), np.triu(np.ones((count, count)), 1)])
        pull = self.solver @ groups
        leeway = np.sum(groups * (groups - self.design @ pull), axis=1)
        along = self.residuals @ groups
        change = -along / np.maximum(leeway, math.sqrt(_RIDGE))
        moved = self.coefficients[..., None] + pull * change[:, None]
        misfits = np.maximum(self.misfits[:, None] + along * change, 0)
        scores = np.where(change > -1, self.scores(misfits, moved, noise), np.inf)
        law, group = np.unravel_index(np.argmin(scores), scores.shape)
        freedom = max(count - int(self.counts[law]) - 1, 1)
        return _Repair(
            gain=self.best(noise)[0] - float(scores[law, group]),
            is_step=bool(group >= count),
            run=int(group % count),
            factor=1 + float(change[law, group]),
            noise=math.sqrt(misfits[law, group] / freedom) * few_runs_factor(freedom),
        )


def few_runs_factor(freedom: int) -> float:
    """Few runs may show too little noise. This is near Student's t over the normal, at 3 sigmas."""
    return 1 + 3 / freedom


def _noise(fits: _Fits, costs: Array, least: float) -> float:
    """Several steps or odd runs inflate a law's errors, and growth those between neighbours."""
    bends = np.abs(np.diff(np.log(costs), 2)) / math.sqrt(6)
    between = _SIGMAS_PER_MEDIAN * float(np.median(bends)) * few_runs_factor(len(bends))
    return max(min(between, fits.best_repair(least).noise), least)


def level(laws: Laws, sizes: Array, costs: Array, least_noise: float) -> Levelled:
    """The runs come oldest first. The repair that helps most is made, until none helps."""
    costs, usual, since = costs.copy(), np.ones(len(costs), dtype=bool), 0
    noise = least_noise
    for _ in range(_MOST_REPAIRS):
        (places,) = np.nonzero(usual)
        count = len(places)
        if count <= _RUNS_TO_FALL:
            break
        fits = _Fits(laws, sizes[usual], costs[usual])
        noise = _noise(fits, costs[usual], least_noise)
        gain, is_step, first, factor, _ = fits.best_repair(noise)
        if gain < _SIGMAS**2:
            break
        if not is_step:
            usual[places[first]] = False
        elif count - first < (_RUNS_TO_RISE if factor > 1 else _RUNS_TO_FALL):
            usual[places[first:]] = False
        else:
            costs[: places[first]] *= factor
            since = max(since, int(places[first]))
    _, misfit, freedom = _Fits(laws, sizes[usual], costs[usual]).best(noise)
    return Levelled(costs, usual, since, misfit, freedom)
