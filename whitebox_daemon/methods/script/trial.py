"""One trial of the user's own script, with its long loops cut short where that does no harm."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from whitebox_daemon.execution.failures.explain import explain_failure, lacks_something
from whitebox_daemon.execution.failures.refused_memory import as_out_of_memory
from whitebox_daemon.execution.process import Finished
from whitebox_daemon.execution.sandbox.bubblewrap import script_folder
from whitebox_daemon.methods.runner import Interrupted
from whitebox_daemon.methods.script.launch import Attempt, Launcher
from whitebox_daemon.methods.script.probing import Notes, Probe
from whitebox_daemon.methods.script.steps import steps_of
from whitebox_daemon.probe.ledger import ALL_CUTS, EPOCHS, NO_CUTS, Cut, skipped_seconds
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Sample
from whitebox_daemon.values.trial import Cuts, Measure, Trial
from whitebox_daemon.worker.cpu_limit import read_cpu_limit

_WHOLE_MEASURE_SECONDS, _SAMPLE_MEASURE_SECONDS = 1.0, 0.15
"""How long a loop is timed before the rest of it is skipped."""


class _Run(NamedTuple):
    attempt: Attempt
    started: float
    measure: Measure
    notes: Notes


class ScriptTrials:
    """A job that fails when cut, as at its own check of the model, is cut less from then on."""

    def __init__(self, launcher: Launcher, probe: Probe | None) -> None:
        self._launcher, self._probe, self._runner = launcher, probe, launcher.runner
        self._level = ALL_CUTS if probe else NO_CUTS
        self._rewriting_works = self._samples_must_do = False

    def run(self, sample: Sample, seconds: float) -> Trial:
        deadline, level = time.monotonic() + seconds, self._level
        is_whole = sample.shape.ratings == self._runner.shape.ratings
        trial = self._run_at(level, sample, seconds)
        # A sample is a likelier cause of a failure than our cuts, and a rehearsal will tell.
        may_retry = is_whole or self._samples_must_do
        self._samples_must_do |= is_whole and trial.outcome in ("out_of_memory", "timed_out")
        while trial.outcome == "failed" and level != NO_CUTS and may_retry and not trial.is_final:
            if not trial.cuts and (self._rewriting_works or not is_whole):
                break
            level = EPOCHS if trial.cuts and trial.cuts.within_passes else NO_CUTS
            left = deadline - time.monotonic()
            if is_whole and level == NO_CUTS and trial.wall_seconds > left:
                self._level = level
                return replace(trial, outcome="interrupted")
            trial = self._run_at(
                level, sample, left if is_whole else max(seconds, 2 * trial.wall_seconds)
            )
        if trial.outcome != "failed":
            self._level, self._rewriting_works = level, True
        return trial

    def _counted_run(
        self, level: int, sample: Sample, seconds: float, watch_seconds: float
    ) -> _Run:
        """Runs the job until its caches and output folders are known."""
        runner, probe, limit = self._runner, self._probe, read_cpu_limit()
        earlier: dict[frozenset[Path] | None, _Run] = {}
        while True:
            runner.give_way()
            env = probe.prepare(runner.workload.env, level, watch_seconds) if probe else {}
            started, busy, throttled = time.time(), _busy_seconds(), limit.throttled_seconds()
            attempt = self._launcher.attempt(
                sample,
                seconds,
                env,
                probe.folder if probe else None,
                probe.additions if probe and level != NO_CUTS else {},
            )
            if attempt.finished.outcome == "interrupted":
                raise Interrupted(attempt.finished.error)
            busy, throttled = _busy_seconds() - busy, limit.throttled_seconds() - throttled
            measure = self._own_time(attempt.finished, busy, throttled)
            run = _Run(attempt, started, measure, probe.read() if probe else Notes())
            if not attempt.try_again:
                return run
            if self._launcher.caches in earlier:
                return earlier[self._launcher.caches]
            earlier[attempt.stands_without] = run

    def _run_at(self, level: int, sample: Sample, seconds: float) -> Trial:
        runner, probe = self._runner, self._probe
        is_whole = sample.shape.ratings == runner.shape.ratings
        measure_seconds = _WHOLE_MEASURE_SECONDS if is_whole else _SAMPLE_MEASURE_SECONDS
        attempt, started, run, notes = self._counted_run(level, sample, seconds, measure_seconds)
        finished, refusal, (cuts, readings, has_epochs) = attempt.finished, attempt.refusal, notes
        if probe and level != NO_CUTS:
            probe.reach_further(finished.seen.read, cuts)
        whole, summary = _with_skipped(run, cuts, finished.outcome == "done")
        peak_bytes = finished.peak_bytes + max((cut.unseen_bytes for cut in cuts), default=0)
        skipped = summary.skipped_seconds if summary else 0.0
        trial = Trial(
            sample.shape,
            "failed" if refusal else finished.outcome,
            {TIME: whole.wall_seconds, CPU: whole.cpu_seconds, MEMORY: peak_bytes},
            measures=(whole,),
            error=refusal or explain_failure(runner.workload, finished),
            cuts=summary,
            has_epochs=has_epochs,
            steps=steps_of(readings, cuts, skipped, script_folder(runner.workload), started),
            ran_on="table"
            if is_whole and probe
            else "busiest"
            if sample.spec.choice == "busiest"
            else "sample",
            is_final=bool(refusal) or lacks_something(runner.workload, finished),
        )
        return as_out_of_memory(trial, runner.memory_cap_bytes)

    def _own_time(self, finished: Finished, busy: float, throttled: float) -> Measure:
        """Without what the sandbox and its supervisor added. `busy` is the whole machine's."""
        sandbox, limit = self._launcher.sandbox, read_cpu_limit()
        # A script's own threads keep one another waiting too, and that is part of its cost.
        others_seconds = max(busy - finished.cpu_seconds, 0.0)
        overhead = sandbox.overhead_seconds if sandbox else 0.0
        cpu_seconds = max(finished.cpu_seconds - overhead, finished.cpu_seconds / 2)
        # While one thread waits for the supervisor the others go on, so not all that time was lost.
        least_seconds = min(finished.cpu_seconds / limit.cores, finished.wall_seconds)
        wall_seconds = max(finished.wall_seconds - finished.seen.held_seconds, least_seconds)
        wall_seconds = max(wall_seconds - overhead, wall_seconds / 2)
        # Time lost to a CPU limit is no other load, since the retrain shares the limit.
        wall_seconds, waited = limit.settle(
            wall_seconds, cpu_seconds, finished.waited_seconds - throttled
        )
        waited = min(waited, others_seconds, 0.9 * wall_seconds)
        return Measure("script", 1, wall_seconds, cpu_seconds, waited_seconds=waited)


def _busy_seconds() -> float:
    """Processor time that the whole machine has used."""
    user, nice, system = Path("/proc/stat").read_text().split(None, 4)[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")


def _with_skipped(run: Measure, cuts: Sequence[Cut], is_done: bool) -> tuple[Measure, Cuts | None]:
    """A trial that didn't finish is a lower bound, so it is charged only what is certain."""
    real = [cut for cut in cuts if cut.level]
    certain = [cut for cut in cuts if not cut.may_stop_early]
    charged = cuts if is_done else certain
    skipped = max(skipped_seconds(charged), -run.wall_seconds / 2)
    cpu_seconds = max(
        run.cpu_seconds + sum(cut.cpu_seconds for cut in charged), run.cpu_seconds / 2
    )
    wall_seconds = run.wall_seconds + skipped
    # Other load slowed the passes that were timed, and so all that were charged like them.
    waited = min(run.waited_seconds * cpu_seconds / max(run.cpu_seconds, 1e-9), 0.9 * wall_seconds)
    whole = Measure("script", 1, wall_seconds, cpu_seconds, waited_seconds=waited)
    if not real:
        return whole, None
    doubt = sum(cut.doubt_seconds for cut in real) / max(sum(abs(c.seconds) for c in real), 1e-9)
    return whole, Cuts(
        skipped_seconds=max(skipped, 0),
        optional_seconds=max(skipped - skipped_seconds(certain), 0),
        doubt_seconds=doubt * max(skipped, 0),
        within_passes=any(cut.level == ALL_CUTS for cut in real),
        claimed_bytes=max(cut.claimed_bytes for cut in real),
        in_workers=len({cut.lane for cut in real}) > 1,
    )
