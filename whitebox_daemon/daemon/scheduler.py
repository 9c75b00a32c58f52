"""The daemon's scheduled work under one config. A reload ends one shift and starts the next."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from whitebox_daemon.daemon.cycle import has_news, run_pass
from whitebox_daemon.daemon.cycle.shared import Shared
from whitebox_daemon.daemon.cycle.start import load_watches, snapshot_of
from whitebox_daemon.daemon.delivery import Courier
from whitebox_daemon.daemon.gate.protocol import Question, Sighting
from whitebox_daemon.daemon.gate.server import look_now
from whitebox_daemon.history.database import HistoryError
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.status import Alert, Snapshot

TICK_SECONDS = 2.0
STALLED_SECONDS = 60.0
ONCE_ATTEMPTS = 3

log = logging.getLogger(__name__)


class _Every(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own interval trigger lists every run that it has missed, which after a leap
    of the clock takes minutes and gigabytes.
    """

    def __init__(self, seconds: float) -> None:
        self._interval = timedelta(seconds=seconds)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self._interval


class Shift:
    def __init__(self, shared: Shared, couriers: list[Courier]) -> None:
        self.shared, self.couriers = shared, couriers
        with shared.writing() as history:
            history.set_notifiers([courier.key for courier in couriers])
        self.watches = load_watches(shared)
        shared.on_unstored_alert = self._carry
        self._undelivered: dict[str, int] = {}
        self._ticked = time.monotonic()
        self._running = 0
        self._rest = threading.Condition()
        # Threads start on demand. This many means that a job that hangs makes no other wait.
        threads = 3 * len(self.watches) + 2 * len(couriers) + 4
        self._scheduler = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(threads)},
            # A table's second instance polls while its first is at trials.
            job_defaults={"misfire_grace_time": None, "max_instances": 2},
            timezone=UTC,
        )

    def start(self) -> None:
        self.shared.on_alert = lambda: self._hurry("tick")
        self._every("tick", TICK_SECONDS, self._tick)
        for name, watch in self.watches.items():
            self._every(f"table {name}", watch.settings.poll_seconds, partial(run_pass, watch))
        self._scheduler.start()

    def run_once(self, table: str | None = None) -> None:
        """One pass over that table, or else over every table, in the calling thread."""
        for name in [table] if table else self.watches:
            run_pass(self.watches[name])
        for attempt in range(ONCE_ATTEMPTS):
            if self.shared.stopping.wait(attempt):
                return
            for courier in self.couriers:
                courier.run(self.shared.stopping)
            with suppress(HistoryError), reading(self.shared.config.state_dir) as history:
                self._undelivered = history.outbox_sizes()
            if not self._undelivered:
                return

    def answer(self, question: Question) -> Sighting | None:
        workload = self.shared.config.workloads.get(question.workload)
        watch = self.watches[workload.table] if workload else None
        if watch is None or watch.state.table.source != question.source:
            return None
        return look_now(watch, question.workload)

    def hurry_all(self) -> None:
        """After the clock has jumped, the times at which jobs were due mean nothing."""
        for job in self._scheduler.get_jobs():
            self._hurry(job.id)

    def stop(self, patience_seconds: float) -> None:
        """Nothing is stored after this, even by a pass that is stuck and has to be left behind."""
        self.shared.stopping.set()
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
        with self._rest:
            self._rest.wait_for(lambda: not self._running, patience_seconds)

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._ticked < STALLED_SECONDS

    @property
    def healthy(self) -> bool:
        return self.alive and not any(watch.fault for watch in self.watches.values())

    def snapshot(self) -> Snapshot:
        return replace(
            snapshot_of(self.shared, self.watches),
            undelivered_alerts=sum(self._undelivered.values()),
            notification_failures=sum(courier.failures for courier in self.couriers),
        )

    def _tick(self) -> None:
        self._ticked = time.monotonic()
        # The next poll reports a history that can't be used.
        with suppress(HistoryError), reading(self.shared.config.state_dir) as history:
            self.shared.notice_commands(history)
            self._undelivered = history.outbox_sizes()
        for courier in self.couriers:
            if courier.is_due(has_mail=courier.key in self._undelivered):
                self._scheduler.add_job(self._counted, args=[courier.run, self.shared.stopping])
        for watch in filter(has_news, self.watches.values()):
            self._scheduler.add_job(self._counted, args=[partial(run_pass, watch, poll=False)])

    def _carry(self, alert: Alert) -> None:
        for courier in self.couriers:
            courier.carry(alert)

    def _every(self, name: str, seconds: float, work: Callable[[], None]) -> None:
        now = datetime.now(UTC)
        self._scheduler.add_job(self._counted, _Every(seconds), [work], id=name, next_run_time=now)

    def _hurry(self, name: str) -> None:
        # The job is gone if the shift has just ended.
        with suppress(KeyError):
            self._scheduler.modify_job(name, next_run_time=datetime.now(UTC))

    def _counted(self, work: Callable[..., None], *arguments: object) -> None:
        with self._rest:
            if self.shared.stopping.is_set():
                return
            self._running += 1
        try:
            work(*arguments)
        finally:
            with self._rest:
                self._running -= 1
                self._rest.notify_all()
