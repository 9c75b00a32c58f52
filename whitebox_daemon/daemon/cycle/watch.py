"""What the daemon knows of one table and its workloads, between passes."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from whitebox_daemon.daemon.backoff import Backoff
from whitebox_daemon.daemon.cycle import alerts
from whitebox_daemon.daemon.cycle.shared import Shared
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.daemon.state.current import stored_forecast
from whitebox_daemon.daemon.state.doubts import no_forecast, status_of
from whitebox_daemon.evidence.scope import retrain_scope
from whitebox_daemon.forecast.host.calendar import Retrain
from whitebox_daemon.history.reader import Reader
from whitebox_daemon.history.records import Round, Standing, TableRecord, WorkloadRecord
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.status import Alert, AlertKind, TableStatus, WorkloadStatus
from whitebox_daemon.values.table import DatedShape
from whitebox_daemon.values.trial import Evidence, JobFile
from whitebox_daemon.values.workload import Workload

CLEARING_POLLS = 5
FIRST_RETRY_POLLS = 5
LONGEST_RETRY_SECONDS = 6 * 3600
"""Trials that failed are run again at least this often."""


@dataclass(frozen=True)
class WorkloadState:
    """One workload's rows of the history."""

    record: WorkloadRecord | None
    round: Round | None
    runs: tuple[RealRun, ...]
    alerts: Mapping[AlertKind, Standing | None]
    refit: int = 0
    """The last request for new trials that has been met."""

    @property
    def evidence(self) -> Evidence | None:
        return self.round.evidence if self.round else None


@dataclass(frozen=True)
class TableState:
    """These are stored in one transaction, so no reader finds a new shape beside an old `fits`."""

    table: TableRecord
    workloads: Mapping[str, WorkloadState]

    def with_status(self, status: TableStatus) -> TableState:
        return replace(self, table=replace(self.table, status=status))

    def with_workload(self, name: str, state: WorkloadState) -> TableState:
        return replace(self, workloads={**self.workloads, name: state})


@dataclass
class Attempts:
    """How a workload's trials have gone since the daemon started."""

    retry: Backoff
    job_files: tuple[JobFile, ...] = ()
    """Those of the last round. Once one changes, a retry needn't wait."""
    stopped: str | None = None
    """What the last round gave way to."""
    wanted: bool = False


@dataclass
class Watch:
    shared: Shared
    name: str
    state: TableState
    saved: TableState
    """As the history has it."""
    last_shape: DatedShape | None
    published: TableState = field(init=False)
    """As scrapes and the page see it."""
    unsaved_shapes: list[DatedShape] = field(default_factory=list)
    unsaved_alerts: list[Alert] = field(default_factory=list)
    fault: str | None = None
    """Why the last pass couldn't store what it found."""
    forecast_inputs: dict[str, object] = field(default_factory=dict)
    """What each workload's forecast was last made from."""
    logged_verdicts: dict[str, str] = field(default_factory=dict)
    retrains_seen: Mapping[str, Retrain | None] = field(default_factory=dict)
    """The host's, as they were when this table's alerts were last advanced."""
    published_seconds: float = 0.0
    failed_token: str | None = None
    waits_for_turn: bool = False
    subsets_rest: tuple[float, float] = (0.0, 0.0)
    """When its subsets were last counted, and for how many seconds they aren't counted again."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held to change any of the above, and never during a scan or a trial."""
    counting: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        config = self.shared.config
        self.published, self.settings = self.state, config.tables[self.name]
        self.workloads = [config.workloads[name] for name in self.state.workloads]
        poll_seconds, damping = self.settings.poll_seconds, config.clear_after_seconds
        self.rescan = Backoff(poll_seconds / 2, 30 * poll_seconds)
        self.patience = alerts.Patience(
            CLEARING_POLLS * poll_seconds if damping is None else damping,
            config.unknown_after_seconds,
        )
        first = FIRST_RETRY_POLLS * min(poll_seconds, 60)
        longest = min(config.refit_every_seconds, LONGEST_RETRY_SECONDS)
        self.attempts = {
            name: Attempts(Backoff(first, longest, factor=4)) for name in self.state.workloads
        }

    def table_status(self, state: TableState) -> TableStatus:
        """What can't be stored is not fresh, since the gate can't read it."""
        status = state.table.status
        return replace(status, error=self.fault) if self.fault else status

    def status(self, state: TableState, workload: Workload, now: float) -> WorkloadStatus:
        own, stale_after = state.workloads[workload.name], self.shared.config.stale_after_seconds
        status = status_of(workload, self.table_status(state), own.record, now, stale_after)
        trials = own.round.evidence.trials if own.round else ()
        return replace(status, trials=trials, real_runs=own.runs)


def _record(
    history: Reader, shared: Shared, workload: Workload, table: TableRecord
) -> WorkloadRecord | None:
    """The stored one, as it can be served until the first pass has forecast again."""
    record, now = history.workload(workload.name), shared.clock()
    if record and not record.scope.is_same_retrain(retrain_scope(workload, table.source)):
        pending = no_forecast(workload, None, now, "The forecast has yet to be made again.")
        return replace(record, forecast=pending, doubt=None)
    return stored_forecast(history, shared.config, workload, table).made_current(now)


def load_watch(shared: Shared, name: str, history: Reader) -> Watch:
    table = stored.stored_table(history, shared.config, name)
    workloads = {
        workload.name: WorkloadState(
            _record(history, shared, workload, table),
            stored.stored_round(history, workload, table.source),
            history.real_runs(workload.name),
            {kind: history.standing(workload.name, kind) for kind in alerts.KINDS},
        )
        for workload in shared.config.workloads.values()
        if workload.table == name
    }
    state = TableState(table, workloads)
    return Watch(shared, name, state, state, next(reversed(history.shapes(table.source)), None))
