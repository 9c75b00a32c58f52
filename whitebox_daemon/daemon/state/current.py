"""The forecast that stands for a workload, as a command finds it in the history.

What the daemon has not seen yet, such as a new quota or a recorded run, counts at once: the
forecast is then made again from the stored trials.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.daemon.state.doubts import OTHER_SETTINGS, status_of
from whitebox_daemon.evidence.scope import retrain_scope
from whitebox_daemon.execution.job_files import changed_file
from whitebox_daemon.history.reader import Reader, reading
from whitebox_daemon.history.records import TableRecord, WorkloadRecord
from whitebox_daemon.values.forecast import Inputs
from whitebox_daemon.values.status import Snapshot
from whitebox_daemon.values.workload import Workload


class StoredForecast(NamedTuple):
    record: WorkloadRecord | None
    behind: Inputs | None = None
    """What to forecast from, where the record's forecast is behind."""

    def made_current(self, now: float) -> WorkloadRecord | None:
        """Call it after reading, since the daemon can't commit while the history is open."""
        if not (self.record and self.behind):
            return self.record
        from whitebox_daemon.forecast.forecast import make_forecast

        return replace(self.record, forecast=make_forecast(self.behind, now))


def stored_forecast(
    history: Reader, config: Config, workload: Workload, table: TableRecord
) -> StoredForecast:
    """For the table in the shape that `table` gives."""
    record, shape = history.workload(workload.name), table.status.shape
    if record is None or shape is None:
        return StoredForecast(None)
    forecast, runs = record.forecast, (record.last_run_id, record.run_count)
    made_from = forecast.shape, forecast.quota, record.schedule, record.host, runs
    today = shape, workload.quota, workload.schedule, workload.host, history.run_mark(workload.name)
    if not record.scope.is_same_retrain(retrain_scope(workload, table.source)):
        record = replace(record, doubt=OTHER_SETTINGS, changed_file=None)
    elif made_from == today:
        return StoredForecast(record)
    return StoredForecast(record, stored.inputs_of(history, config, workload, shape))


def read_snapshot(config: Config, now: float) -> Snapshot:
    """Every workload's standing forecast, without its trials."""
    from whitebox_daemon.forecast.host.sharing import with_shared_host

    with reading(config.state_dir) as history:
        tables = {name: stored.stored_table(history, config, name) for name in config.tables}
        found = [
            (
                each,
                stored_forecast(history, config, each, tables[each.table]),
                history.job_files(name),
            )
            for name, each in config.workloads.items()
        ]
        runs = {
            name: stored.stored_runs(history, config, each)
            for name, each in config.workloads.items()
        }
    workloads = {}
    for workload, forecast, files in found:
        if record := forecast.made_current(now):
            # What this user may not look at, the daemon has looked at.
            with suppress(PermissionError):
                record = replace(record, changed_file=changed_file(files))
        table = tables[workload.table].status
        status = status_of(workload, table, record, now, config.stale_after_seconds)
        workloads[workload.name] = replace(status, real_runs=runs[workload.name])
    statuses = {name: record.status for name, record in tables.items()}
    snapshot = Snapshot(statuses, workloads, config.stale_after_seconds)
    return with_shared_host(snapshot, config.host.memory_bytes, now)
