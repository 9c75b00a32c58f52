"""What `retrain` and `record` share: a run's place in the history, and the line that reports it."""

from contextlib import suppress

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.gate.check import is_as_counted, is_live
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.execution.job_files import changed_file
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import Resource
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.trial import Evidence


def unmeasured_run(config: Config, name: str, now: float) -> RealRun:
    """A run without its costs, beside the table, the code and the forecast as they stand.

    It makes no forecast: what that imports would count towards the retrain's memory.
    """
    workload = config.workload(name)
    settings = config.tables[workload.table]
    with reading(config.state_dir) as history:
        table, record = stored.stored_table(history, config, workload.table), history.workload(name)
        found = stored.stored_round(history, workload, table.source)
    scope = Scope(table.source, workload.definition, code=_code(found.evidence) if found else None)
    is_counted = is_live(settings) or is_as_counted(settings, table)
    is_forecast = record and record.scope.is_same_retrain(scope) and is_counted
    return RealRun(
        now,
        "failed",
        scope,
        table.status.shape if is_counted else None,
        used={},
        predicted=record.forecast.cost.limited if record and is_forecast else {},
        params=workload.params,
        fits=workload.fits,
        quota=workload.quota,
        uncounted=not is_counted,
    )


def _code(evidence: Evidence) -> str | None:
    with suppress(PermissionError):
        if not changed_file(evidence.job_files):
            return evidence.scope.code
    return None


def summary(name: str, run: RealRun) -> str:
    parts = [run.outcome.replace("_", " ")]
    for resource in Resource:
        if (real := run.used.get(resource)) is not None:
            predicted = run.predicted.get(resource)
            beside = f" (predicted {resource.spell(predicted.expected)})" if predicted else ""
            parts.append(f"{resource.traits.label} {resource.spell(real)}{beside}")
    uncounted = "" if run.shape or run.uncounted else "; the table's size at the time isn't known"
    return f"recorded {name}: {', '.join(parts)}{uncounted}"
