"""Why a stored forecast may no longer hold: the table, the clock, the job's code or the trials."""

from whitebox_daemon.forecast.host.placement import placed
from whitebox_daemon.forecast.verdict import Case, decide, doubted
from whitebox_daemon.history.records import WorkloadRecord
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.status import TableStatus, WorkloadStatus
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.units import format_duration
from whitebox_daemon.values.workload import Workload

CLOCK_SLACK_SECONDS = 60
OTHER_SETTINGS = "The last forecast was made for other settings; the daemon needs a reload."
NO_FORECAST = "There is no forecast yet; `whitebox run` makes one."


def no_forecast(workload: Workload, shape: Shape | None, now: float, why: str) -> Forecast:
    cost = Cost(why)
    verdict, reason, _ = decide(Case(cost, workload.quota, why))
    host = placed(workload, ()).host
    return Forecast(
        now, workload.definition, shape, cost, workload.quota, verdict, reason, host=host
    )


def status_of(
    workload: Workload,
    table: TableStatus,
    record: WorkloadRecord | None,
    now: float,
    stale_after_seconds: float,
) -> WorkloadStatus:
    """`record` must be for this workload and for the table as it was last counted."""
    if record is None or table.shape is None:
        forecast = no_forecast(workload, table.shape, now, table.error or NO_FORECAST)
        return WorkloadStatus(workload, forecast)
    edited = record.changed_file and f"{record.changed_file} has changed since the job's trials"
    cause = why_unchecked(table, now, stale_after_seconds) or edited
    doubts = [cause and f"The forecast is stale: {cause}.", record.doubt]
    return WorkloadStatus(
        workload,
        doubted(record.forecast, " ".join(filter(None, doubts)) or None),
        table.checked_seconds,
        errors=record.errors,
        trials_run=record.trials_run,
        trial_seconds=record.trial_seconds,
        stale=cause is not None,
    )


def why_unchecked(table: TableStatus, now: float, stale_after_seconds: float) -> str | None:
    age = now - (table.checked_seconds or now)
    if table.error:
        return f"the table's last check failed ({table.error})"
    if age > stale_after_seconds:
        return f"the table hasn't been checked for {format_duration(age)}"
    if age < -CLOCK_SLACK_SECONDS:
        return "the clock has gone back since the table was checked"
    return None
