"""The history held against today's config: what is stored, and still valid.

The gate comes this way, so nothing here may import anything heavy.
"""

from dataclasses import dataclass

from whitebox_daemon.config import Config
from whitebox_daemon.forecasting import staleness
from whitebox_daemon.history.reader import Reader, reading
from whitebox_daemon.history.records import Round, TableRecord, WorkloadRecord, digest
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.status import Snapshot, WorkloadStatus
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

_NOT_THE_RATINGS = {"poll_seconds", "password", "timeout_seconds", "change_query", "max_ids"}


@dataclass(frozen=True)
class Inputs:
    """All that a workload's forecast is made from."""

    workload: Workload
    shape: Shape | None
    evidence: Evidence | None
    """The stored trials, which may be of other parameters."""
    shapes: tuple[DatedShape, ...]
    real_runs: tuple[RealRun, ...]
    exported: bool


def source_of(table: TableSettings) -> str:
    return digest(table, ignoring=_NOT_THE_RATINGS)


def basis_of(workload: Workload, source: str) -> str:
    return digest(source, workload.definition, workload.model, workload.schedule)


def recipe_of(workload: Workload, source: str) -> str:
    return digest(source, workload.algorithm, workload.script, workload.model)


def stored_table(history: Reader, config: Config, name: str) -> TableRecord:
    source = source_of(config.tables[name])
    record = history.table(name)
    return record if record and record.source == source else TableRecord(source)


def stored_round(history: Reader, workload: Workload, source: str) -> Round | None:
    found = history.round(workload.name)
    return found if found and found.recipe == recipe_of(workload, source) else None


def workload_status(
    workload: Workload,
    table: TableRecord,
    record: WorkloadRecord | None,
    later_runs: tuple[RealRun, ...],
    now: float,
) -> WorkloadStatus:
    """Not yet aged. `later_runs` are those recorded after the forecast was made."""
    shape = table.status.shape
    if record is None or shape is None:
        reason = "There is no forecast yet; `whitebox run` makes one."
    elif record.basis != basis_of(workload, table.source):
        reason = "The last forecast was made for other parameters; the daemon needs a reload."
    elif record.forecast.shape != shape:
        reason = "The last forecast was made for the table as it was earlier."
    else:
        forecast = staleness.under_quota(record.forecast, workload.quota)
        return WorkloadStatus(
            workload,
            staleness.after_runs(forecast, later_runs),
            table.status.checked_seconds,
            errors=record.errors,
            trials_run=record.trials_run,
            trial_seconds=record.trial_seconds,
            table_error=table.status.error,
        )
    forecast = staleness.no_forecast(workload, shape, now, table.status.error or reason)
    return WorkloadStatus(workload, forecast, table_error=table.status.error)


def read_snapshot(config: Config, now: float) -> Snapshot:
    """Every workload's standing forecast, aged, without its trials and real runs."""
    with reading(config.state_dir) as history:
        tables = {name: stored_table(history, config, name) for name in config.tables}
        workloads = {
            name: _standing(history, config, workload, tables[workload.table], now)
            for name, workload in config.workloads.items()
        }
    statuses = {name: record.status for name, record in tables.items()}
    return Snapshot(statuses, workloads, config.stale_after_seconds)


def read_status(config: Config, name: str, now: float) -> tuple[WorkloadStatus, TableRecord]:
    workload = config.workload(name)
    with reading(config.state_dir) as history:
        table = stored_table(history, config, workload.table)
        return _standing(history, config, workload, table, now), table


def read_inputs(config: Config, name: str) -> Inputs:
    workload = config.workload(name)
    with reading(config.state_dir) as history:
        table = stored_table(history, config, workload.table)
        found = stored_round(history, workload, table.source)
        return Inputs(
            workload,
            table.status.shape,
            found.evidence if found else None,
            history.shapes(table.source),
            history.real_runs(name),
            table.exported,
        )


def _standing(
    history: Reader, config: Config, workload: Workload, table: TableRecord, now: float
) -> WorkloadStatus:
    record = history.workload(workload.name)
    later_runs = history.real_runs(workload.name, record.last_run_id) if record else ()
    status = workload_status(workload, table, record, later_runs, now)
    return staleness.aged(status, now, config.stale_after_seconds)
