"""A round of trials for the user's own script, whose cost law we don't know beforehand."""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from whitebox_daemon.laws.fit import Fit
from whitebox_daemon.laws.readings import MEMORY, WALL
from whitebox_daemon.laws.terms import Sizes, as_index, sizes_of
from whitebox_daemon.trials.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.trials.sandbox import open_sandbox
from whitebox_daemon.trials.script_runs import IGNORES_SAMPLE, run_script, takes_sample
from whitebox_daemon.trials.script_samples import Candidates, Mask, limited
from whitebox_daemon.values.table import Sample, SampleSpec
from whitebox_daemon.values.trial import Trial

# Every trial pays for the script's start, so a script needs more than a built-in algorithm.
_RETRAIN_SHARE = 0.18
_FEWEST_TRIALS, _MOST_TRIALS = 5, 10
_MOST_SETBACKS = 3
_FIRST_TRIAL_SECONDS = 120.0
_CAP_SHARE = 0.85
_BLIND_SHARE, _LAST_SHARE = 0.015, 0.06
_STRIDE = 4
# Up to here the table is fetched once, which spares a database a query for each sample.
_RESERVED_RATINGS = 2_000_000
# Of the time left for work, what the last trial gets, the one before it, and any earlier one.
_PORTIONS = (1.0, 0.3, 0.15, 0.1)

Run = Callable[[Sample, float], Trial]


@dataclasses.dataclass(frozen=True)
class Slot:
    """What the next trial may take beyond the script's start."""

    seconds: float
    """If the retrain is as long as expected."""
    most_seconds: float
    """However long the retrain turns out."""
    is_climbing: bool
    """The trial is to be as large as can be, rather than to tell laws apart."""


def run_trials(runner: Runner) -> tuple[Trial, ...]:
    """The last trial has `failed` only when the script itself is at fault."""
    if not takes_sample(runner.workload):
        return (Trial(runner.shape, "failed", 0.0, 0.0, 0, error=IGNORES_SAMPLE),)
    with open_sandbox(runner.workload, runner.scratch) as sandbox:
        return Round(runner, functools.partial(run_script, runner, sandbox)).run()


class Round:
    def __init__(self, runner: Runner, run: Run) -> None:
        self._runner, self._run, self._table = runner, run, runner.shape
        self._budget = runner.workload.trials.budget_seconds
        self._candidates = Candidates(self._table, runner.workload.trials.seed, limit_ids=False)
        self._trials: list[Trial] = []
        self._failures: list[Trial] = []
        self._ids_tried = False

    def run(self) -> tuple[Trial, ...]:
        if self._table.ratings <= _RESERVED_RATINGS:
            self._runner.sampler.reserve(SampleSpec(native=True))
        if self._begin():
            while self._step():
                pass
        # A small or thinned sample can trip a script that the table wouldn't.
        done = [trial.shape.ratings for trial in self._trials if trial.outcome == "done"]
        fatal = [
            trial
            for trial in self._failures
            if trial.shape.ratings >= max(done, default=0) or trial.error == IGNORES_SAMPLE
        ]
        return (*self._trials, *fatal[-1:])

    def _draw(self, spec: SampleSpec) -> Sample:
        self._runner.give_way()
        return self._runner.sampler.draw(spec)

    def _try(self, sample: Sample, seconds: float) -> Trial:
        number = len(self._trials) + len(self._failures) + 1
        self._runner.progress(f"trial {number}, on {sample.shape.ratings:,} ratings")
        if self._budget:
            seconds = min(seconds, max(self._budget - self._runner.spent_seconds, 0.1))
        trial = self._run(sample, seconds)
        (self._failures if trial.outcome == "failed" else self._trials).append(trial)
        return trial

    def _begin(self) -> bool:
        """A tiny trial gives the cost of starting. It has low ids, in case the script uses ids as
        indices. False if none finishes.
        """
        for growth in (1, 4, 16):
            spec = self._candidates.spec(self._candidates.first(growth))
            plain = self._draw(spec)
            low = self._low_ids(plain, 1 / 8) if growth == 1 else None
            first = self._try(low or plain, self._budget or _FIRST_TRIAL_SECONDS)
            if first.outcome == "out_of_memory" and (lower := self._low_ids(plain, 1 / 128)):
                first = self._try(lower, self._budget or _FIRST_TRIAL_SECONDS)
            whole = first.shape.ratings == self._table.ratings
            if first.outcome != "failed" or first.error == IGNORES_SAMPLE or whole:
                break
        return first.outcome == "done"

    def _low_ids(self, like: Sample, share: float) -> Sample | None:
        table, spec = self._table, like.spec
        by_user, by_item = as_index(table.largest_user_id), as_index(table.largest_item_id)
        if not (by_user or by_item):
            return None
        widened = dataclasses.replace(
            spec,
            user_share=min(spec.user_share / share, 1.0) if by_user else spec.user_share,
            item_share=min(spec.item_share / share, 1.0) if by_item else spec.item_share,
        )
        sample = self._draw(limited(widened, table, share))
        # Ids needn't be spread evenly: all may lie above the limit, or nearly all below.
        mine, theirs = (np.array(sizes_of([each.shape])[:3]) for each in (sample, like))
        if np.any(mine > 3 * theirs):
            sample = self._draw(limited(spec, table, share))
        return sample if sample.shape.ratings >= max(like.shape.ratings / 20, 10) else None

    def _step(self) -> bool:
        """Plan and run one more trial. False when the round is over."""
        killed = sum(trial.outcome != "done" for trial in self._trials)
        if killed + len(self._failures) > _MOST_SETBACKS:
            return False
        memory = Fit(MEMORY, self._table, self._trials)
        fits = Fit(WALL, self._table, self._trials, memory), memory
        slot = self._slot(fits[0])
        if slot is None:
            return False
        candidates, tolerance = self._candidates, 1.0
        for _ in range(8):
            allowed = candidates.open & self._affordable(*fits, candidates.sizes, slot, tolerance)
            if not allowed.any():
                slot = dataclasses.replace(slot, seconds=min(2 * slot.seconds, slot.most_seconds))
                continue
            telling = not slot.is_climbing
            index = (
                candidates.most_telling(fits, allowed) if telling else candidates.broadest(allowed)
            )
            candidates.close_near(index)
            sample = self._draw(candidates.spec(index))
            drawn = sizes_of([sample.shape])
            if sample.shape.ratings and self._affordable(*fits, drawn, slot, 1.3)[0]:
                return self._learn(self._try(sample, self._patience(fits[0], drawn, slot)), index)
            tolerance *= 0.7
        return False

    def _slot(self, time: Fit) -> Slot | None:
        runner, count = self._runner, len(self._trials)
        whole = np.ones(len(time.terms))
        # On the low side, or one slow trial would earn the next a larger budget.
        retrain_seconds = math.sqrt(float(time.expected(whole)) * time.spread(whole)[0])
        in_trials = sum(trial.wall_seconds for trial in (*self._trials, *self._failures))
        fixed_seconds = time.start + max(runner.spent_seconds - in_trials, 0) / (count + 1)
        limit = self._budget or LONGEST_SECONDS
        allowance = self._budget or min(_RETRAIN_SHARE * retrain_seconds, limit)
        planned = np.clip(int(0.4 * allowance / fixed_seconds), _FEWEST_TRIALS, _MOST_TRIALS)
        # Work much shorter than the script's start drowns in its noise.
        clear_seconds = max(time.start, 0.1)
        work_seconds = float(time.costs.max()) - time.start
        is_clear = work_seconds > max(
            1.5 * clear_seconds, _LAST_SHARE / 2 * min(retrain_seconds, limit)
        )
        if count >= (planned if is_clear else _MOST_TRIALS):
            return None
        to_go = max(planned - count, 1)
        portion = _PORTIONS[min(to_go, len(_PORTIONS)) - 1]
        share, most = (
            portion * (seconds - runner.spent_seconds - to_go * fixed_seconds)
            for seconds in (allowance, limit)
        )
        if limit - runner.spent_seconds < fixed_seconds + clear_seconds / 2:
            return None
        least = (
            clear_seconds if to_go > 1 else max(2.5 * clear_seconds, _LAST_SHARE * retrain_seconds)
        )
        most = max(most, clear_seconds / 2)
        climbing = to_go == 1 or work_seconds < clear_seconds / 2
        return Slot(min(max(share, least), most), most, climbing)

    def _affordable(
        self, time: Fit, memory: Fit, sizes: Sizes, slot: Slot, tolerance: float
    ) -> Mask:
        shares = time.shares(sizes)
        # A small share of a term costs a small share of the retrain, however large the term is.
        # A wrong guess of time is cut short, so the rare terms aren't allowed to slow us down.
        ceilings = time.ceilings * self._feared(time, rare=False)
        risked = np.maximum(_BLIND_SHARE, _STRIDE * time.tried.max(axis=0))
        allowed = np.clip(risked * ceilings, slot.seconds, slot.most_seconds)
        in_time = np.all(shares * ceilings <= allowed * tolerance, axis=1)
        in_time &= time.expected(shares) - time.start <= slot.seconds * tolerance

        shares = memory.shares(sizes)
        feared = np.max(shares * memory.ceilings * self._feared(memory, rare=True), axis=1)
        growth = np.maximum(feared, memory.expected(shares) - memory.start)
        room = self._runner.memory_cap_bytes - memory.start
        return in_time & (growth <= room * min(_CAP_SHARE * tolerance, 1))

    def _feared(self, fit: Fit, *, rare: bool) -> list[bool]:
        """Few scripts index by raw ids, so one trial of the largest is risked to find out."""
        return [(rare or not t.rare) and (self._ids_tried or not t.by_id) for t in fit.terms]

    def _patience(self, time: Fit, drawn: Sizes, slot: Slot) -> float:
        feared = np.max(time.shares(drawn) * time.ceilings * self._feared(time, rare=False))
        return 3 * (time.start + max(slot.seconds, float(feared))) + 1

    def _learn(self, trial: Trial, index: int) -> bool:
        candidates, first = self._candidates, self._trials[0]
        whole = trial.shape.ratings == self._table.ratings
        if trial.outcome == "failed":
            if candidates.thinned[index]:
                candidates.open &= ~candidates.thinned
            return not whole
        if not self._ids_tried:
            self._ids_tried = True
            if trial.outcome != "done" or trial.wall_seconds > 3 * first.wall_seconds:
                seed = self._runner.workload.trials.seed
                self._candidates = Candidates(self._table, seed, limit_ids=True)
        if trial.outcome != "done":
            self._candidates.close_beyond(trial.shape)
        return not whole or len(self._trials) < _FEWEST_TRIALS
