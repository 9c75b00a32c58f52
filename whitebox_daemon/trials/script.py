"""A round of trials for the user's own script, whose cost law we don't know beforehand."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from whitebox_daemon.laws.fit import Fit
from whitebox_daemon.laws.readings import MEMORY, WALL
from whitebox_daemon.laws.terms import Array, Sizes, as_index, sizes_of
from whitebox_daemon.trials.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.trials.sandbox import open_sandbox
from whitebox_daemon.trials.script_runs import IGNORES_SAMPLE, run_script, takes_sample
from whitebox_daemon.trials.script_samples import Candidates, Mask, limited, possible_cost
from whitebox_daemon.values.table import Sample, SampleSpec
from whitebox_daemon.values.trial import Trial

# Every trial pays for the script's start, so a script needs more than a built-in algorithm.
_RETRAIN_SHARE = 0.16
_FEWEST_TRIALS, _MOST_TRIALS = 5, 14
_MOST_SETBACKS = 3
_FIRST_TRIAL_SECONDS = 120.0
_CAP_SHARE = 0.85
_WIDE = {WALL: 1.5, MEMORY: 1.12}

Run = Callable[[Sample, float], Trial]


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
        self._overheads: list[float] = []

    def run(self) -> tuple[Trial, ...]:
        if self._begin():
            while len(self._trials) < _MOST_TRIALS and self._step():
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
        """Two small trials, of low ids and of the largest: they give the cost of starting, and
        show whether the script uses ids as indices. False if no trial finishes.
        """
        for growth in (1, 4, 16):
            spec = self._candidates.spec(self._candidates.first(growth))
            plain = self._draw(spec)
            low = self._low_ids(plain, 1 / 8) if growth == 1 else None
            first = self._try(low or plain, self._budget or _FIRST_TRIAL_SECONDS)
            if first.outcome == "out_of_memory" and (lower := self._low_ids(plain, 1 / 128)):
                low, first = lower, self._try(lower, self._budget or _FIRST_TRIAL_SECONDS)
            whole = first.shape.ratings == self._table.ratings
            if first.outcome != "failed" or first.error == IGNORES_SAMPLE or whole:
                break
        if first.outcome != "done":
            return False
        if low:
            second = self._try(plain, 3 * first.wall_seconds + 1)
            costlier = second.peak_bytes > 1.2 * first.peak_bytes + (8 << 20)
            if costlier or second.outcome in ("timed_out", "out_of_memory"):
                self._candidates = Candidates(self._table, spec.seed, limit_ids=True)
            if second.outcome in ("timed_out", "out_of_memory"):
                self._candidates.close_beyond(second.shape)
        return True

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
        time, memory = fits = [Fit(each, self._table, self._trials) for each in (WALL, MEMORY)]
        unsure = len(self._trials) < _FEWEST_TRIALS or any(map(_is_wide, fits))
        work_seconds = self._work_seconds(time, unsure)
        if work_seconds <= 0:
            return False

        def affordable(sizes: Sizes, tolerance: float) -> Mask:
            # A wrong guess of time is cut short, so the rare terms aren't allowed to slow us.
            seconds = possible_cost(time, time.shares(sizes), rare=False) - time.start
            peak = possible_cost(memory, memory.shares(sizes), rare=True)
            cap = self._runner.memory_cap_bytes
            room = (cap - memory.start) * min(_CAP_SHARE * tolerance, 1)
            return (seconds <= work_seconds * tolerance) & (peak - memory.start <= room)

        candidates, tolerance = self._candidates, 1.0
        for _ in range(6):
            allowed = candidates.open & affordable(candidates.sizes, tolerance)
            if not allowed.any():
                return False
            index = (candidates.most_telling if unsure else candidates.most_alike)(fits, allowed)
            candidates.close_near(index)
            sample = self._draw(candidates.spec(index))
            if sample.shape.ratings and affordable(sizes_of([sample.shape]), 1.3)[0]:
                return self._learn(self._try(sample, 3 * (time.start + work_seconds) + 1), index)
            tolerance *= 0.6
        return False

    def _learn(self, trial: Trial, index: int) -> bool:
        candidates = self._candidates
        whole = trial.shape.ratings == self._table.ratings
        if trial.outcome == "failed":
            if candidates.thinned[index]:
                candidates.open &= ~candidates.thinned
                self._failures[-1] = trial
            return not whole
        if trial.outcome != "done":
            candidates.close_beyond(trial.shape)
        return not whole or len(self._trials) < _FEWEST_TRIALS

    def _work_seconds(self, time: Fit, unsure: bool) -> float:
        """What the next trial may take beyond the script's start; 0 ends the round."""
        runner = self._runner
        retrain_seconds = time.constant + float(time.coefficients.sum())
        own_seconds = runner.spent_seconds - sum(
            trial.wall_seconds for trial in (*self._trials, *self._failures)
        )
        fixed_seconds = time.start + max(own_seconds, 0) / (len(self._trials) + 1)
        allowance = self._budget or min(_RETRAIN_SHARE * retrain_seconds, LONGEST_SECONDS)
        left = allowance - runner.spent_seconds
        if unsure:
            least = max(time.start, 0.15)
            if self._budget and left < fixed_seconds + least:
                return 0.0
            return max(least, min((left - 3 * fixed_seconds) / 5, retrain_seconds / 100))
        largest = float(time.costs.max()) - time.start
        work_seconds = min(left - fixed_seconds, retrain_seconds)
        if work_seconds > 12 * max(largest, time.start):
            return work_seconds / 4
        return work_seconds if work_seconds > 0.8 * largest else 0.0


def _is_wide(fit: Fit) -> bool:
    whole: Array = np.ones(len(fit.terms))
    return fit.spread(whole)[1] > _WIDE[fit.resource] * float(fit.expected(whole))
