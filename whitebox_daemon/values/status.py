"""What the daemon knows at one moment, as metrics, the page and notifiers read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from whitebox_daemon.values.cost import Verdict
from whitebox_daemon.values.forecast import Forecast, RealRun
from whitebox_daemon.values.host import Timeline
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.values.workload import Workload

AlertKind = Literal["quota", "breach_ahead", "unknown"]


@dataclass(frozen=True)
class TableStatus:
    shape: Shape | None = None
    checked_seconds: float | None = None
    """When the table was last found unchanged, or counted."""
    error: str | None = None
    errors: int = 0
    scans: int = 0
    scan_seconds: float = 0.0


@dataclass(frozen=True)
class WorkloadStatus:
    workload: Workload
    forecast: Forecast | None = None
    checked_seconds: float | None = None
    """When the forecast was last known to hold for the table."""
    trials: tuple[Trial, ...] = ()
    real_runs: tuple[RealRun, ...] = ()
    """The latest ones, oldest first."""
    errors: int = 0
    trials_run: int = 0
    trial_seconds: float = 0.0
    stale: bool = False


@dataclass(frozen=True)
class Snapshot:
    tables: Mapping[str, TableStatus] = field(default_factory=dict)
    workloads: Mapping[str, WorkloadStatus] = field(default_factory=dict)
    stale_after_seconds: float = 86400
    config_ok: bool = True
    """False while the file on disk is refused and an older config runs."""
    undelivered_alerts: int = 0
    notification_failures: int = 0
    timeline: Timeline | None = None


@dataclass(frozen=True)
class Alert:
    id: str
    """The same on every retry, so that a receiver can drop a repeat."""
    workload: str
    kind: AlertKind
    firing: bool
    verdict: Verdict
    text: str
    timestamp_seconds: float
    forecast: Forecast
