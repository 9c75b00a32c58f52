"""Which workloads need trials, and running them in turn."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from whitebox_daemon.daemon.cycle.counting import poll_and_count
from whitebox_daemon.daemon.cycle.forecasting import first_changed
from whitebox_daemon.daemon.cycle.watch import Watch
from whitebox_daemon.daemon.state.rounds import next_round, with_scope
from whitebox_daemon.daemon.table_process.client import TableProcess
from whitebox_daemon.daemon.table_process.work import TableWork
from whitebox_daemon.evidence.gather import is_outgrown
from whitebox_daemon.evidence.scope import trials_scope
from whitebox_daemon.history.database import HistoryError
from whitebox_daemon.methods import has_trials
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

log = logging.getLogger(__name__)


def rounds_of_trials(watch: Watch, process: TableProcess) -> Iterator[None]:
    """Run the rounds that are due, at most one for each workload. Yields when there is news."""
    shared, tried = watch.shared, set[str]()
    watch.waits_for_turn = bool(_wanting(watch, tried))
    if not (watch.waits_for_turn and shared.trial_turn.acquire(blocking=False)):
        return
    try:
        while wanting := _wanting(watch, tried):
            watch.waits_for_turn = bool(shared.production_obstacle())
            if shared.obstacle():
                return
            if process.scanned:
                tried.add(wanting[0].name)
                _run_round(watch, process, wanting[0])
            else:
                # Samples come from the process that counted the table, and should match its shape.
                poll_and_count(watch, process, wait=True, must_count=True)
                tried |= set() if process.scanned else {each.name for each in wanting}
            yield
    finally:
        shared.trial_turn.release()


def _wanting(watch: Watch, tried: set[str]) -> list[Workload]:
    """Those with no trials at all come first."""
    with watch.lock:
        for workload in watch.workloads:
            watch.attempts[workload.name].wanted = _wants_trials(watch, workload)
        wanting = [
            w for w in watch.workloads if watch.attempts[w.name].wanted and w.name not in tried
        ]
        return sorted(wanting, key=lambda each: watch.state.workloads[each.name].round is not None)


def _wants_trials(watch: Watch, workload: Workload) -> bool:
    table, now = watch.state.table.status, watch.shared.clock()
    state, attempts = watch.state.workloads[workload.name], watch.attempts[workload.name]
    if not has_trials(workload):
        return False
    if table.error or watch.fault or not (table.shape and table.shape.ratings and state.record):
        return False
    if watch.shared.refits.get(workload.name, 0) > state.refit:
        return True
    if attempts.retry.holds(now) and not first_changed(attempts.job_files):
        return False
    evidence = state.evidence
    if not (state.round and evidence) or state.record.doubt or state.record.changed_file:
        return True
    moved = (table.shape, workload.quota) != (evidence.table_shape, evidence.quota)
    return (
        _fell_short(evidence)
        or state.record.forecast.verdict == "unknown"
        or evidence.scope.plan != trials_scope(workload).plan
        or abs(now - state.round.finished_seconds) >= watch.shared.config.refit_every_seconds
        or (moved and is_outgrown(evidence, workload, table.shape))
    )


def _fell_short(evidence: Evidence) -> bool:
    return bool(evidence.error or evidence.unfinished)


def _run_round(watch: Watch, process: TableProcess, workload: Workload) -> None:
    shared, config, name = watch.shared, watch.shared.config, workload.name
    refit, left, started = shared.refits.get(name, 0), shared.budget_left(), time.monotonic()
    shape = watch.state.table.status.shape
    assert shape
    log.info("%s: running trials", name)
    try:
        result = process.ask(
            TableWork.gather,
            _within(workload, config.guard.daily_budget_seconds),
            config.guard,
            config.state_dir,
            left,
            seconds=left + config.scan_timeout_seconds,
        )
    except WhiteboxError as error:
        failure = f"Its trials failed: {error}"
        result = Evidence(Scope(), shape, (), error=failure, params=workload.params)
        # The table may have been rewritten under its sampler, so the next round counts anew.
        process.close()
    seconds, now = time.monotonic() - started, shared.clock()
    # Storing the round reports a history that can't be written.
    with suppress(HistoryError), shared.writing() as history:
        history.spend(name, seconds, now)
    with watch.lock:
        _take_in(watch, workload, result, refit, seconds, now)


def _take_in(
    watch: Watch, workload: Workload, result: Evidence | str, refit: int, seconds: float, now: float
) -> None:
    """Text in place of evidence says what the trials gave way to."""
    state, attempts = watch.state.workloads[workload.name], watch.attempts[workload.name]
    assert state.record
    record = replace(state.record, trial_seconds=state.record.trial_seconds + seconds)
    if isinstance(result, str):
        log.info("%s: trials stopped: %s", workload.name, result)
        attempts.stopped, attempts.job_files, succeeded = result, (), False
    else:
        before = state.evidence
        unchanged = before if before and not first_changed(before.job_files) else None
        result = with_scope(workload, watch.state.table.source, result, unchanged)
        latest = next_round(workload, state.round, result, now)
        if failure := latest.setback or result.error:
            log.warning("%s: %s", workload.name, failure)
        record = replace(
            record,
            errors=record.errors + bool(failure),
            trials_run=record.trials_run + len(result.trials) + len(result.quality_trials),
        )
        state = replace(state, round=latest, refit=refit)
        # A file that changes all the time would otherwise start round after round.
        restless = first_changed(result.job_files)
        attempts.stopped, attempts.job_files = None, () if restless else result.job_files
        succeeded = not (failure or restless or _fell_short(result))
    if succeeded:
        attempts.retry.reset()
    else:
        attempts.retry.failed(now)
    watch.state = watch.state.with_workload(workload.name, replace(state, record=record))


def _within(workload: Workload, daily_seconds: float) -> Workload:
    """A round that is planned to outlast the daily budget would be cut short every day."""
    if (workload.trials.budget_seconds or 0) <= daily_seconds / 2:
        return workload
    return replace(workload, trials=replace(workload.trials, budget_seconds=daily_seconds / 2))
