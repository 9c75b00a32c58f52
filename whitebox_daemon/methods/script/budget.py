"""How much a script's next trial may cost, and which samples are sure enough to stay within it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whitebox_daemon.methods.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.terms import Array, Sizes
from whitebox_daemon.methods.script.samples import Mask
from whitebox_daemon.values.trial import Trial

# A larger budget buys larger trials: many small ones say less than a few that stand clear of noise.
FEWEST_TRIALS, _MOST_PLANNED, _MOST_TRIALS = 5, 6, 10
# Every trial pays for the script's start, so a script needs more than a built-in algorithm.
_RETRAIN_SHARE = 0.18
_LAST_TRIAL_SHARE = 0.06
"""The share of the retrain that the largest trial aims to do."""
# Of the time left for work, what the last trial gets, the one before it, and any earlier one.
_PORTIONS = (1.0, 0.45, 0.15, 0.05)
# A small share of a term costs a small share of the retrain, however large the term turns out.
# So a trial may always have this share of each, or this many times the most tried so far.
_BLIND_SHARE, _STRIDE = 0.015, 4
_CAP_SHARE = 0.85
"""A trial is planned to use at most this share of the memory cap."""
_TRIALS_WHILE_WIDE, _WIDE = 7, 2.0
"""Up to this many trials run while memory's bounds are this factor apart."""


@dataclass(frozen=True)
class Slot:
    """Room for one trial. Its times are beyond the script's start."""

    time: Fit
    memory: Fit
    cap_bytes: int
    seconds: float
    """If the retrain is as long as expected."""
    most_seconds: float
    """However long the retrain turns out."""
    is_climbing: bool
    """The trial is to be as large as can be, rather than to tell laws apart."""
    risks_ids: bool
    """Few scripts index by raw ids, so one trial of the largest is risked to find out."""

    def holds(self, sizes: Sizes, tolerance: float) -> Mask:
        time_load, memory_load = self._loads(sizes)
        held: Mask = (time_load <= tolerance) & (memory_load <= min(_CAP_SHARE * tolerance, 1))
        return held

    def risk(self, sizes: Sizes) -> Array:
        """How many times the slot's time or memory each sample could take."""
        risks: Array = np.maximum(*self._loads(sizes))
        return risks

    def _loads(self, sizes: Sizes) -> tuple[Array, Array]:
        time, memory = self.time, self.memory
        risked = np.maximum(_BLIND_SHARE, _STRIDE * time.tried.max(axis=0)) * time.ceilings
        allowed = np.clip(risked, self.seconds, self.most_seconds)
        # A wrong guess of time is cut short, so the rare terms aren't allowed to slow us down.
        time_load = np.maximum(
            np.max(self._feared(time, sizes, rare=False) / allowed, axis=1),
            (time.expected(time.shares(sizes)) - time.start) / self.seconds,
        )

        expected = memory.expected(memory.shares(sizes)) - memory.start
        growth = np.maximum(self._feared(memory, sizes, rare=True).max(axis=1), expected)
        return time_load, growth / max(self.cap_bytes - memory.start, 1)

    def patience_seconds(self, drawn: Sizes) -> float:
        feared = float(self._feared(self.time, drawn, rare=False).max())
        return 3 * (self.time.start + max(self.seconds, feared)) + 1

    def _feared(self, fit: Fit, sizes: Sizes, *, rare: bool) -> Array:
        """The most that each term could add to the cheapest trial's cost."""
        counted = [
            (rare or not term.rare) and not (self.risks_ids and term.by_id) for term in fit.terms
        ]
        return fit.beyond_start(fit.shares(sizes)) * fit.ceilings * counted


def next_slot(
    runner: Runner,
    retrain: Fit,
    time: Fit,
    memory: Fit,
    trials: Sequence[Trial],
    failed_seconds: float,
) -> Slot | None:
    """None when the round has had its trials, or its time. `time` is of what trials spend."""
    whole = np.ones(len(time.terms))
    # On the low side, or one slow trial would earn the next a larger budget.
    retrain_seconds = math.sqrt(float(retrain.expected(whole)) * retrain.spread(whole)[0])
    budget, spent = runner.workload.trials.budget_seconds, runner.spent_seconds
    limit = budget or LONGEST_SECONDS
    allowance = budget or min(_RETRAIN_SHARE * retrain_seconds, limit)
    own_seconds = spent - failed_seconds - sum(t.wall_seconds * t.run_share for t in trials)
    fixed_seconds = time.start + max(own_seconds, 0) / (len(trials) + 1)

    # Work much shorter than the script's start drowns in its noise.
    clear_seconds = max(time.start, 0.1)
    work_seconds = float(time.costs.max()) - time.start
    enough = max(1.5 * clear_seconds, _LAST_TRIAL_SHARE / 2 * min(retrain_seconds, limit))
    planned = min(max(int(0.4 * allowance / fixed_seconds), FEWEST_TRIALS), _MOST_PLANNED)
    is_extra = work_seconds > enough and len(trials) >= planned
    low_bytes, high_bytes = memory.spread(np.ones(len(memory.terms)))
    # A memory limit that is only known within a wide factor is of no use, so that is worth more.
    most_trials = max(planned, _TRIALS_WHILE_WIDE * (high_bytes > _WIDE * low_bytes))
    if len(trials) >= (most_trials if is_extra else _MOST_TRIALS):
        return None
    if limit - spent < fixed_seconds + clear_seconds / 2:
        return None

    to_go = max(planned - len(trials), 1)
    portion = _PORTIONS[min(to_go, len(_PORTIONS)) - 1]
    share, most = (portion * (each - spent - to_go * fixed_seconds) for each in (allowance, limit))
    most = max(most, clear_seconds / 2)
    last = max(2.5 * clear_seconds, _LAST_TRIAL_SHARE * retrain_seconds)
    if is_extra:
        last = max(1.5 * clear_seconds, work_seconds / 2)
    return Slot(
        time,
        memory,
        runner.memory_cap_bytes,
        seconds=min(max(share, last if to_go == 1 else clear_seconds), most),
        most_seconds=most,
        is_climbing=(to_go == 1 and not is_extra)
        or len(trials) == 1
        or work_seconds < clear_seconds / 2,
        risks_ids=len(trials) == 1,
    )
