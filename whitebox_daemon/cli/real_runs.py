"""What `retrain` and `record` share: a run's place in the history, and the line that reports it."""

from collections.abc import Callable
from contextlib import suppress

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.gate.check import is_as_counted, is_live
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.execution.job_files import changed_file
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.units import format_duration, format_size


def blank_run(config: Config, name: str, now: float) -> RealRun:
    """A run without its costs, beside the table, the code and the forecast as they stand.

    It makes no forecast: what that imports would count towards the retrain's memory.
    """
    workload = config.workload(name)
    settings = config.tables[workload.table]
    with reading(config.state_dir) as history:
        table, record = stored.stored_table(history, config, workload.table), history.workload(name)
        evidence = stored.evidence_for(
            workload, stored.stored_round(history, workload, table.source)
        )
    is_counted = is_live(settings) or is_as_counted(settings, table)
    is_forecast = record and record.basis == stored.basis_of(workload, table.source)
    cost = record.forecast.cost if record and is_forecast and is_counted else None
    return RealRun(
        finished_seconds=now,
        outcome="failed",
        definition=workload.definition,
        shape=table.status.shape if is_counted else None,
        wall_seconds=None,
        cpu_seconds=None,
        peak_bytes=None,
        predicted_seconds=cost.time_seconds if cost else None,
        predicted_bytes=cost.memory_bytes if cost else None,
        params=workload.params,
        quota=workload.quota,
        job=_job(evidence),
        table=stored.place_of(settings),
        uncounted=not is_counted,
    )


def _job(evidence: Evidence | None) -> str | None:
    with suppress(PermissionError):
        if evidence and evidence.job and not changed_file(evidence.job_files):
            return evidence.job
    return None


def summary(name: str, run: RealRun) -> str:
    parts = [run.outcome.replace("_", " ")]
    figures: list[tuple[str, float | None, Estimate | None, Callable[[float], str]]] = [
        ("time", run.wall_seconds, run.predicted_seconds, format_duration),
        ("CPU time", run.cpu_seconds, None, format_duration),
        ("peak memory", run.peak_bytes, run.predicted_bytes, format_size),
    ]
    for label, real, predicted, spell in figures:
        if real is not None:
            beside = f" (predicted {spell(predicted.expected)})" if predicted else ""
            parts.append(f"{label} {spell(real)}{beside}")
    uncounted = "" if run.shape or run.uncounted else "; the table's size at the time isn't known"
    return f"recorded {name}: {', '.join(parts)}{uncounted}"
