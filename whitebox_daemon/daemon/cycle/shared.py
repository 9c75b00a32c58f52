"""What all tables' passes have in common: the clock, the history, and turns at the processor."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.state import private
from whitebox_daemon.daemon.table_process.client import Stopped, TableProcess
from whitebox_daemon.execution import obstacles
from whitebox_daemon.forecast.host.calendar import Retrain
from whitebox_daemon.history import store
from whitebox_daemon.history.reader import Reader, reading
from whitebox_daemon.values.status import Alert

SCANS_AT_ONCE = 2
"""More than one, so that a server that hangs holds up no other table."""


@dataclass
class Shared:
    config: Config
    clock: Callable[[], float] = time.time
    stopping: threading.Event = field(default_factory=threading.Event)
    trial_turn: threading.Lock = field(default_factory=threading.Lock)
    scan_turns: threading.Semaphore = field(
        default_factory=lambda: threading.Semaphore(SCANS_AT_ONCE)
    )
    write_turn: threading.Lock = field(default_factory=threading.Lock)
    run_marks: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    refits: Mapping[str, int] = field(default_factory=dict)
    retrains: dict[str, Retrain | None] = field(init=False)
    """What each workload asks of the host. Each table's pass keeps its own up to date."""
    on_alert: Callable[[], None] = lambda: None
    on_unstored_alert: Callable[[Alert], None] = lambda alert: None
    """For one that the history couldn't take, and that must be delivered all the same."""

    def __post_init__(self) -> None:
        self.retrains = dict.fromkeys(self.config.workloads)

    def process(self, table: str) -> TableProcess:
        config = self.config
        return TableProcess(
            config,
            table,
            self.stopping,
            lambda: (private.scratch(config), private.cache(config, table)),
        )

    def notice_commands(self, history: Reader) -> None:
        """Take note of what `retrain`, `record`, `runs --forget` and `refit` have written."""
        self.run_marks, self.refits = history.run_marks(), history.refits()

    @contextmanager
    def writing(self) -> Iterator[store.Writer]:
        """Refused once stopping, when the history may already belong to a reloaded config."""
        with self.write_turn:
            if self.stopping.is_set():
                raise Stopped
            with store.writing(self.config.state_dir) as history:
                yield history

    def production_obstacle(self) -> str | None:
        return obstacles.obstacle(self.config.guard, self.config.state_dir, self.clock())

    def obstacle(self) -> str | None:
        """Why no trial may start now."""
        spent = "the daily budget for trials is spent" if self.budget_left() <= 0 else None
        return self.production_obstacle() or spent

    def budget_left(self) -> float:
        with reading(self.config.state_dir) as history:
            return self.config.guard.daily_budget_seconds - history.spent_seconds(self.clock())
