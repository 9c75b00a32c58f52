"""The forecast that stands for a workload, as a command finds it in the history.

What the daemon has not seen yet, such as a new quota or a recorded run, counts at once: the
forecast is then made again from the stored trials.
"""

from contextlib import suppress
from dataclasses import replace

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.daemon.state.doubts import OTHER_SETTINGS, status_of
from whitebox_daemon.execution.job_files import changed_file
from whitebox_daemon.history.reader import reading
from whitebox_daemon.history.records import TableRecord, WorkloadRecord
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.status import Snapshot, WorkloadStatus
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Workload


def read_snapshot(config: Config, now: float) -> Snapshot:
    """Every workload's standing forecast, without its trials and real runs."""
    with reading(config.state_dir) as history:
        tables = {name: stored.stored_table(history, config, name) for name in config.tables}
    workloads = {
        name: _status(config, workload, tables[workload.table], now)
        for name, workload in config.workloads.items()
    }
    statuses = {name: record.status for name, record in tables.items()}
    return Snapshot(statuses, workloads, config.stale_after_seconds)


def read_status(config: Config, name: str, now: float) -> tuple[WorkloadStatus, TableRecord]:
    workload = config.workload(name)
    with reading(config.state_dir) as history:
        table = stored.stored_table(history, config, workload.table)
    return _status(config, workload, table, now), table


def standing_record(
    config: Config, workload: Workload, table: TableRecord, now: float
) -> WorkloadRecord | None:
    """For the table in the shape that `table` gives."""
    with reading(config.state_dir) as history:
        record, shape = history.workload(workload.name), table.status.shape
        if record is None or shape is None:
            return None
        if record.basis != stored.basis_of(workload, table.source):
            record = replace(record, doubt=OTHER_SETTINGS, changed_file=None)
        elif stored.is_up_to_date(history, record, workload, shape):
            return record
        elif record.forecast.shape == shape and not record.forecast.cost.is_predicted:
            # Format 1 kept no `doubt` beside trials that the daemon had found outdated.
            record = replace(record, doubt=record.doubt or record.forecast.reason)
        inputs = stored.inputs_of(history, config, workload)
    return replace(record, forecast=_forecast(inputs, shape, now))


def _forecast(inputs: stored.Inputs, shape: Shape, now: float) -> Forecast:
    from whitebox_daemon.forecast.forecast import forecast

    return forecast(
        inputs.workload,
        shape,
        stored.evidence_for(inputs.workload, inputs.round),
        now,
        shapes=inputs.shapes,
        real_runs=inputs.real_runs,
        exported=inputs.exported,
    )


def _status(config: Config, workload: Workload, table: TableRecord, now: float) -> WorkloadStatus:
    if record := standing_record(config, workload, table, now):
        with reading(config.state_dir) as history:
            files = history.job_files(workload.name)
        # What this user may not look at, the daemon has looked at.
        with suppress(PermissionError):
            record = replace(record, changed_file=changed_file(files))
    return status_of(workload, table.status, record, now, config.stale_after_seconds)
