"""Bringing a table's forecasts up to date with its shape, the trials and the real runs."""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from whitebox_daemon.daemon.cycle.watch import Watch, WorkloadState
from whitebox_daemon.daemon.state.doubts import no_forecast
from whitebox_daemon.daemon.state.rounds import with_shapes, with_trials
from whitebox_daemon.evidence.scope import retrain_scope, trials_scope
from whitebox_daemon.execution.job_files import changed_file
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.forecast.growth.future_shape import changes
from whitebox_daemon.history.database import HistoryError
from whitebox_daemon.history.reader import reading
from whitebox_daemon.history.records import WorkloadRecord, storable
from whitebox_daemon.methods import has_trials
from whitebox_daemon.values.forecast import Forecast, Inputs, RealRun
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import JobFile
from whitebox_daemon.values.workload import Workload

REFORECAST_SECONDS = 3600
"""Time alone moves a breach into the horizon and makes a retrain due."""

log = logging.getLogger(__name__)


def update_forecasts(watch: Watch, now: float) -> None:
    @functools.cache
    def shapes() -> list[DatedShape]:
        with reading(watch.shared.config.state_dir) as history:
            known = (*history.shapes(watch.state.table.source), *watch.unsaved_shapes)
        return [each for each in known if each.timestamp_seconds <= now]

    obstacle = functools.cache(watch.shared.obstacle)
    for workload in watch.workloads:
        state = watch.state.workloads[workload.name]
        if has_new_runs(watch, workload.name):
            with reading(watch.shared.config.state_dir) as history:
                state = replace(state, runs=history.real_runs(workload.name))
        if shape := watch.state.table.status.shape:
            state = _updated(watch, workload, state, shape, shapes, obstacle, now)
        watch.state = watch.state.with_workload(workload.name, state)


def has_new_runs(watch: Watch, name: str) -> bool:
    return watch.shared.run_marks.get(name, (0, 0)) != _mark(watch.state.workloads[name].runs)


def first_changed(files: Sequence[JobFile]) -> str | None:
    """A file that the daemon may no longer read counts as changed."""
    try:
        return changed_file(files)
    except PermissionError as error:
        return str(error.filename)


def _mark(runs: Sequence[RealRun]) -> tuple[int, int]:
    return max((run.id for run in runs), default=0), len(runs)


def _updated(
    watch: Watch,
    workload: Workload,
    state: WorkloadState,
    shape: Shape,
    shapes: Callable[[], list[DatedShape]],
    obstacle: Callable[[], str | None],
    now: float,
) -> WorkloadState:
    table, evidence = watch.state.table, state.evidence
    changed = first_changed(evidence.job_files) if evidence else None
    doubt = state.round.setback if state.round else None
    is_tried = evidence and evidence.scope.machine == trials_scope(workload).machine
    if has_trials(workload) and not is_tried:
        doubt = doubt or _why_no_trials(watch.attempts[workload.name].stopped, obstacle())
    scope = retrain_scope(workload, table.source)
    record = state.record or WorkloadRecord(scope, no_forecast(workload, shape, now, ""))
    record = replace(record, doubt=doubt if shape.ratings else None, changed_file=changed)

    inputs = shape, evidence, _mark(state.runs), changed, table.subsets
    # While the table can't be read its last forecast stays, with the date that it has.
    is_old = not table.status.error and _is_old(record.forecast, now)
    if is_old or inputs != watch.forecast_inputs.get(workload.name):
        runs = with_shapes(state.runs, shape, table.status.checked_seconds or 0)
        if evidence:
            runs = with_trials(runs, workload, changes(shapes(), shape, now), evidence, changed)
        state = replace(state, runs=runs)
        try:
            known = Inputs(workload, shape, evidence, shapes(), runs, table.exported, table.subsets)
            forecast = storable(make_forecast(known, now))
        except HistoryError:
            raise
        except Exception as error:
            # Whatever it is, the other workloads go on.
            log.exception("%s: can't forecast", workload.name)
            why = f"Forecasting failed with {type(error).__name__}; the log says where."
            forecast = no_forecast(workload, shape, now, why)
            record = replace(record, errors=record.errors + 1)
        watch.forecast_inputs[workload.name] = inputs
        last_run_id, run_count = _mark(runs)
        record = replace(
            record,
            scope=scope,
            schedule=workload.schedule,
            host=workload.host,
            forecast=forecast,
            last_run_id=last_run_id,
            run_count=run_count,
        )
    return replace(state, record=record)


def _is_old(forecast: Forecast, now: float) -> bool:
    run_passed = forecast.next_run_seconds is not None and forecast.next_run_seconds < now
    return run_passed or not 0 <= now - forecast.timestamp_seconds < REFORECAST_SECONDS


def _why_no_trials(stopped: str | None, obstacle: str | None) -> str:
    if stopped:
        return f"Its trials were stopped, and will be run again: {stopped}."
    return f"Its trials must wait: {obstacle}." if obstacle else "Its trials are pending."
