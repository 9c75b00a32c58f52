"""A round of trials for the user's own script, whose cost law we don't know beforehand."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import get_args

import numpy as np

from whitebox_daemon.execution.sandbox.bubblewrap import open_sandbox
from whitebox_daemon.methods.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.methods.script import rehearsal
from whitebox_daemon.methods.script.budget import FEWEST_TRIALS, Slot, next_slot
from whitebox_daemon.methods.script.launch import Launcher, refusal
from whitebox_daemon.methods.script.laws.after_growth import growth_doubt
from whitebox_daemon.methods.script.laws.fit import Fit
from whitebox_daemon.methods.script.laws.readings import READINGS, SPENT
from whitebox_daemon.methods.script.laws.terms import sizes_of
from whitebox_daemon.methods.script.low_ids import with_low_ids
from whitebox_daemon.methods.script.probing import open_probe
from whitebox_daemon.methods.script.samples import FIRST_ID_SHARE, Candidates
from whitebox_daemon.methods.script.trial import ScriptTrials
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Sample, SampleSpec
from whitebox_daemon.values.trial import Outcome, Trial
from whitebox_daemon.values.units import format_duration

_MOST_SETBACKS = 3
"""A round ends after more killed or failed trials than this."""
_MOST_DRAWS = 8
"""Samples drawn in search of one that fits a trial's time and memory."""
_FIRST_TRIAL_SECONDS = 120.0
"""The time limit of a trial that nothing is known of yet."""
# Of the range of ids, what the first trial falls back on each time that it runs out of memory.
_LOWER_ID_SHARES = (1 / 128, 1 / 1024)
# Other load's part of a trial's time doesn't count, so a trial has to run well past the quota.
_PAST_QUOTA = 2.0
# Up to here the table is fetched once, which spares a database a query for each sample.
_RESERVED_RATINGS = 2_000_000
_HOPEFUL_SHARE = 0.6
"""The share of the budget for a rehearsal that only looks cheap. Samples may need the rest."""
_TELLING_SHARE, _MOST_TELLING = 0.08, 2
"""After a rehearsal, each of at most so many samples may take this share of its time."""
_BASE_SECONDS, _RETRAIN_SHARE = 4.0, 0.15
"""For a job with epochs, none is drawn once the round has cost their sum."""
_GROWTH_DOUBT = 0.05
"""No more are drawn once the laws agree this well on the memory after 10% growth."""

Run = Callable[[Sample, float], Trial]


def run_trials(runner: Runner) -> tuple[Trial, ...]:
    """The last trial has `failed` only when the script itself is at fault."""
    if reason := refusal(runner):
        return (Trial(runner.shape, "failed", {TIME: 0.0, CPU: 0.0, MEMORY: 0}, error=reason),)
    with contextlib.ExitStack() as stack:
        sandbox = stack.enter_context(open_sandbox(runner.workload, runner.scratch))
        launcher = Launcher(runner, sandbox)
        # Outside a sandbox, a job that was cut short would publish a half-trained model.
        probe = stack.enter_context(open_probe(runner.scratch)) if sandbox else None
        trials = ScriptTrials(launcher, probe)
        return Planner(runner, trials.run, launcher.whole_table if sandbox else None).run()


class Planner:
    """A small sample or two, and then the whole table if that is cheap, or else further samples."""

    def __init__(
        self, runner: Runner, run: Run, whole_table: Callable[[], Sample] | None = None
    ) -> None:
        self._runner, self._run, self._table = runner, run, runner.shape
        self._whole_table = whole_table
        self._budget = runner.workload.trials.budget_seconds
        self._seed = runner.workload.trials.seed
        self._candidates = Candidates(self._table, self._seed, "even", limit_ids=False)
        self._trials: list[Trial] = []
        self._failures: list[Trial] = []
        self._timed_out: Sample | None = None
        self._has_rehearsed = False

    def run(self) -> tuple[Trial, ...]:
        if self._table.ratings <= _RESERVED_RATINGS:
            self._runner.sampler.reserve(SampleSpec(native=True))
        goes_on = self._begin() and (self._has_epochs() or self._step())
        while True:
            if self._may_rehearse() and (self._has_epochs() or self._rehearsal_is_cheap()):
                self._rehearse(_HOPEFUL_SHARE * self._seconds_left)
            if not goes_on or self._is_settled():
                break
            goes_on = self._step()
        if self._may_rehearse() and self._rehearsal_is_needed():
            self._rehearse(self._seconds_left)
        if self._has_rehearsed and self._samples_vanished():
            self._try_the_busiest()
        if self._has_run_whole("done"):
            self._tell_laws_apart()
        else:
            self._ask_for_largest_ids()
            self._run_to_quota()
        # A small or thinned sample can trip a script that the table wouldn't.
        passed = [each.shape.ratings for each in self._trials if each.outcome != "timed_out"]
        fatal = [
            trial
            for trial in self._failures
            if trial.shape.ratings >= max(passed, default=0)
            or (trial.is_final and not self._has_run_whole("done"))
        ]
        self._runner.unfinished = not fatal and self._is_undecided()
        return (*self._trials, *fatal[-1:])

    @property
    def _seconds_left(self) -> float:
        return (self._budget or LONGEST_SECONDS) - self._runner.spent_seconds

    def _has_run_whole(self, *outcomes: Outcome) -> bool:
        tried = (*self._trials, *self._failures)
        return any(t.shape.ratings == self._table.ratings and t.outcome in outcomes for t in tried)

    def _is_settled(self) -> bool:
        return self._whole_table is not None and self._has_run_whole("done", "failed")

    def _has_epochs(self) -> bool:
        return any(trial.has_epochs for trial in (*self._trials, *self._failures))

    def _may_rehearse(self) -> bool:
        if (
            self._whole_table is None
            or self._has_rehearsed
            or self._has_run_whole(*get_args(Outcome))
        ):
            return False
        # The table would pass the cap too.
        stopped = any(trial.outcome == "out_of_memory" for trial in self._trials)
        is_hopeless = stopped or any(trial.is_final for trial in self._failures)
        return not is_hopeless and self._seconds_left > 0

    def _fits(self) -> tuple[Fit, Fit, Fit]:
        """Of what trials spend, of the retrain's time, and of its memory."""
        memory = Fit(READINGS[MEMORY], self._table, self._trials)
        time = Fit(READINGS[TIME], self._table, self._trials, memory)
        is_cut = any(trial.cuts for trial in self._trials)
        return Fit(SPENT, self._table, self._trials, memory) if is_cut else time, time, memory

    def _rehearsal_is_cheap(self) -> bool:
        """A job that fails on samples, as one with a hard-coded size does, has no other way."""
        if all(trial.outcome != "done" for trial in self._trials):
            return not self._trials
        return rehearsal.is_cheap(*self._fits(), self._runner.memory_cap_bytes, self._seconds_left)

    def _rehearsal_is_needed(self) -> bool:
        if all(trial.outcome != "done" for trial in self._trials):
            return False
        cost, cap = self._runner.foresee(self._trials), self._runner.memory_cap_bytes
        spent = self._fits()[0]
        return rehearsal.is_needed(spent, cost.of(TIME), cost.of(MEMORY), cap, self._seconds_left)

    def _rehearse(self, seconds: float) -> None:
        assert self._whole_table
        self._has_rehearsed = True
        self._try(self._whole_table(), seconds)

    def _samples_vanished(self) -> bool:
        """As in a minimum-count filter: the table passed the cap, and no sample shows why."""
        is_killed = self._has_run_whole("out_of_memory")
        return is_killed and self._runner.foresee(self._trials).of(MEMORY) is None

    def _try_the_busiest(self) -> None:
        self._trials = [trial for trial in self._trials if trial.outcome != "done"]
        self._failures.clear()
        self._candidates = Candidates(self._table, self._seed, "busiest", limit_ids=False)
        goes_on = self._begin()
        while goes_on:
            goes_on = self._step()

    def _tell_laws_apart(self) -> None:
        """Growth will need the law that the memory follows, which a rehearsal doesn't show."""
        self._candidates.close_thinned()
        room = FEWEST_TRIALS - len(self._trials) if len(self._trials) > 1 else 0
        for _ in range(min(_MOST_TELLING, room)):
            spent, time, memory = self._fits()
            wanted = max(_TELLING_SHARE * float(spent.costs.max()), spent.start)
            seconds = min(wanted, self._seconds_left / 2 - spent.start)
            # Such a job's memory nearly always follows the ratings, and the bounds cover the rest.
            is_dear = self._has_epochs() and self._runner.spent_seconds + 2 * spent.start > (
                _BASE_SECONDS + _RETRAIN_SHARE * float(time.costs.max())
            )
            if is_dear or growth_doubt(memory, self._table) <= _GROWTH_DOUBT or seconds <= 0:
                return
            cap = self._runner.memory_cap_bytes
            # The rehearsal shows the worst that a sample can cost, so a guess may be bolder.
            slot = Slot(spent, memory, cap, seconds, 3 * seconds, is_climbing=False, risks_ids=True)
            if not (sample := self._choose(slot, [memory])):
                return
            self._try_in(slot, sample)

    def _is_undecided(self) -> bool:
        """Whether a stopped trial, or too few, left a cost unknown that the verdict needs."""
        stopped = any(trial.outcome != "done" for trial in self._trials)
        if self._has_run_whole("done"):
            return False
        if not self._trials or (len(self._trials) >= FEWEST_TRIALS and not stopped):
            return False
        cost, quota = self._runner.foresee(self._trials), self._runner.workload.quota
        costs = [
            (cost.of(TIME), cost.at_least(TIME), quota.get(TIME)),
            (cost.of(MEMORY), cost.at_least(MEMORY), quota.get(MEMORY)),
        ]
        needed = [each for each in costs if each[2]] or costs
        is_over = any(
            limit and max(least, estimate.expected if estimate else 0) > limit
            for estimate, least, limit in needed
        )
        return not is_over and any(estimate is None for estimate, _, _ in needed)

    def _ask_for_largest_ids(self) -> None:
        """Where even low ids passed the cap, the size that the largest are refused is the need."""
        killed = [trial.shape for trial in self._trials if trial.outcome == "out_of_memory"]
        ids = {(shape.largest_user_id, shape.largest_item_id) for shape in killed}
        if not ids or (self._table.largest_user_id, self._table.largest_item_id) in ids:
            return
        if self._runner.foresee(self._trials).of(MEMORY) is None:
            self._try(self._smallest, self._budget or _FIRST_TRIAL_SECONDS)

    def _run_to_quota(self) -> None:
        """A trial that was cut short of the time quota may settle the verdict if it runs again."""
        workload = self._runner.workload
        if not (self._timed_out and TIME in workload.quota and self._is_undecided()):
            return
        needed = workload.quota[TIME] / workload.fits
        left = self._seconds_left
        if needed < left:
            self._try(self._timed_out, min(_PAST_QUOTA * needed + 1, left))

    def _draw(self, spec: SampleSpec) -> Sample:
        self._runner.give_way()
        return self._runner.sampler.draw(spec)

    def _try(self, sample: Sample, seconds: float) -> Trial:
        number = len(self._trials) + len(self._failures) + 1
        size = "all" if sample.shape.ratings == self._table.ratings else "a sample of"
        self._runner.progress(
            f"trial {number}, on {size} {sample.shape.ratings:,} ratings{self._wait_for(sample)}"
        )
        if self._budget:
            seconds = min(seconds, max(self._budget - self._runner.spent_seconds, 0.1))
        trial = self._run(sample, seconds)
        if trial.outcome == "timed_out":
            self._timed_out = sample
        if trial.outcome != "interrupted":
            (self._failures if trial.outcome == "failed" else self._trials).append(trial)
        return trial

    def _wait_for(self, sample: Sample) -> str:
        if sum(trial.outcome == "done" for trial in self._trials) < 2:
            return ""
        spent = self._fits()[0]
        seconds = float(spent.expected(spent.shares(sizes_of([sample.shape])))[0])
        return f", about {format_duration(seconds)} left"

    def _begin(self) -> bool:
        """A tiny trial gives the cost of starting. It has low ids, in case the script uses ids as
        indices. False if none finishes.
        """
        for growth in (1, 4, 16):
            spec = self._candidates.spec(self._candidates.first(growth))
            self._smallest = plain = self._draw(spec)
            low = (
                with_low_ids(self._draw, self._table, plain, FIRST_ID_SHARE)
                if growth == 1
                else None
            )
            first = self._try(low or plain, self._budget or _FIRST_TRIAL_SECONDS)
            for share in _LOWER_ID_SHARES:
                if first.outcome != "out_of_memory":
                    break
                if lower := with_low_ids(self._draw, self._table, plain, share):
                    first = self._try(lower, self._budget or _FIRST_TRIAL_SECONDS)
            whole = first.shape.ratings == self._table.ratings
            if first.outcome != "failed" or first.is_final or whole:
                break
        return first.outcome == "done"

    def _step(self) -> bool:
        """Plan and run one more trial. False when the round is over."""
        killed = [trial for trial in self._trials if trial.outcome != "done"]
        if len(killed) + len(self._failures) > _MOST_SETBACKS:
            return False
        spent, time, memory = self._fits()
        by_id = any(term.by_id for term in (time.terms if killed else time.law + memory.law))
        if by_id and not self._candidates.limits_ids:
            done = [trial.shape for trial in self._trials if trial.outcome == "done"]
            coped_with = done if killed else []
            self._candidates = Candidates(
                self._table,
                self._seed,
                self._candidates.choice,
                limit_ids=True,
                coped_with=coped_with,
            )
        for trial in killed:
            self._candidates.close_beyond(trial.shape)

        failed_seconds = sum(each.wall_seconds * each.run_share for each in self._failures)
        slot = next_slot(self._runner, time, spent, memory, self._trials, failed_seconds)
        sample = (self._choose(slot, [spent, memory]) or self._venture(slot)) if slot else None
        if not (slot and sample):
            return False
        trial = self._try_in(slot, sample)
        is_settled = trial.outcome == "failed" or len(self._trials) >= FEWEST_TRIALS
        return not (trial.shape.ratings == self._table.ratings and is_settled)

    def _try_in(self, slot: Slot, sample: Sample) -> Trial:
        trial = self._try(sample, slot.patience_seconds(sizes_of([sample.shape])))
        if trial.outcome == "failed" and sample.spec.rating_share < 1:
            self._candidates.close_thinned()
        return trial

    def _choose(self, slot: Slot, fits: Sequence[Fit]) -> Sample | None:
        """`fits` are those whose rival laws the sample is to tell apart."""
        candidates, tolerance = self._candidates, 1.0
        for failure in self._failures:
            candidates.close_below(failure.shape)
        for _ in range(_MOST_DRAWS):
            allowed = candidates.open & slot.holds(candidates.sizes, tolerance)
            if not allowed.any():
                slot = dataclasses.replace(slot, seconds=min(2 * slot.seconds, slot.most_seconds))
                continue
            index = candidates.broadest(allowed)
            if not (slot.is_climbing and candidates.outgrows(index, slot.memory)):
                index = candidates.most_telling(fits, allowed)
            candidates.close_near(index)
            # Its shape was only foreseen, so hold the real one against the slot too.
            sample = self._draw(candidates.spec(index))
            if sample.shape.ratings and slot.holds(sizes_of([sample.shape]), 1.3)[0]:
                return sample
            tolerance *= 0.7
        return None

    def _venture(self, slot: Slot) -> Sample | None:
        """No sample is sure to fit the slot, as after a first trial that was very small or came
        near the cap. Rather than end without a law, take the least risky: the cap still holds.
        """
        done = [trial.shape for trial in self._trials if trial.outcome == "done"]
        if len(done) >= FEWEST_TRIALS:
            return None
        candidates = self._candidates
        risks = slot.risk(candidates.sizes)
        for _ in range(_MOST_DRAWS):
            if not candidates.open.any():
                break
            index = int(np.argmin(np.where(candidates.open, risks, np.inf)))
            candidates.close_near(index)
            sample = self._draw(candidates.spec(index))
            if sample.shape.ratings and sample.shape not in done:
                return sample
        return None
