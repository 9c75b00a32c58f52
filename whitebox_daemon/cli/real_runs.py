"""What `retrain` and `record` share: a run's place in the history, and the line that reports it."""

from collections.abc import Callable

from whitebox_daemon.config import Config
from whitebox_daemon.cycle.stored import read_inputs, read_status
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.units import format_duration, format_size


def blank_run(config: Config, name: str, now: float) -> RealRun:
    """A run without its costs, beside the table and the forecast as they stand."""
    status, table = read_status(config, name, now)
    evidence = read_inputs(config, name).evidence
    cost = status.forecast.cost if status.forecast else None
    return RealRun(
        finished_seconds=now,
        outcome="failed",
        definition=status.workload.definition,
        shape=table.status.shape,
        wall_seconds=None,
        cpu_seconds=None,
        peak_bytes=None,
        predicted_seconds=cost.time_seconds if cost else None,
        predicted_bytes=cost.memory_bytes if cost else None,
        params=status.workload.params,
        quota=status.workload.quota,
        fingerprint=evidence.fingerprint if evidence else None,
    )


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
    uncounted = "" if run.shape else "; the table's size at the time isn't known"
    return f"recorded {name}: {', '.join(parts)}{uncounted}"
