"""Runs the passes and alert deliveries of one config. A reload replaces the whole `Scheduler`."""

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
from whitebox_daemon.daemon.cycle.sharing import others_have_moved
from whitebox_daemon.daemon.cycle.start import load_watches, snapshot_of
from whitebox_daemon.daemon.delivery import Sender
from whitebox_daemon.daemon.gate.protocol import Question, Sighting
from whitebox_daemon.daemon.gate.server import look_now
from whitebox_daemon.history.database import HistoryError
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.status import Alert, Snapshot

TICK_SECONDS = 2.0
"""How often to look for alerts to send and for what commands have written to the history."""
STALLED_SECONDS = 60.0
"""After this long without a tick, /healthz fails and systemd's watchdog is no longer fed."""
ONCE_ATTEMPTS = 3
"""How many times `run --once` tries to deliver its alerts."""

log = logging.getLogger(__name__)


class _Every(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own interval trigger lists every run that it has missed, which after a jump
    of the clock takes minutes and gigabytes.
    """

    def __init__(self, seconds: float) -> None:
        self._interval = timedelta(seconds=seconds)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self._interval


class Scheduler:
    def __init__(self, shared: Shared, senders: list[Sender]) -> None:
        self.shared, self.senders = shared, senders
        with shared.writing() as history:
            history.set_notifiers([sender.key for sender in senders])
        self.watches = load_watches(shared)
        shared.on_unstored_alert = self._add_unstored
        self._undelivered: dict[str, int] = {}
        self._ticked = time.monotonic()
        self._running = 0
        self._job_ended = threading.Condition()
        # Threads start on demand. With this many, a job that hangs delays no other.
        threads = 3 * len(self.watches) + 2 * len(senders) + 4
        self._jobs = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(threads)},
            # A table's second instance polls while its first runs trials.
            job_defaults={"misfire_grace_time": None, "max_instances": 2},
            timezone=UTC,
        )

    def start(self) -> None:
        self.shared.on_alert = lambda: self._run_now("tick")
        self._every("tick", TICK_SECONDS, self._tick)
        for name, watch in self.watches.items():
            self._every(f"table {name}", watch.settings.poll_seconds, partial(run_pass, watch))
        self._jobs.start()

    def run_once(self, table: str | None = None) -> None:
        """One pass over that table, or else over every table, in the calling thread."""
        for name in [table] if table else self.watches:
            run_pass(self.watches[name])
        for watch in filter(others_have_moved, self.watches.values()):
            # Unless its table has had its pass, it has nothing new to judge.
            if watch.published_seconds:
                run_pass(watch, poll=False, trials=False)
        for attempt in range(ONCE_ATTEMPTS):
            if self.shared.stopping.wait(attempt):
                return
            for sender in self.senders:
                sender.run(self.shared.stopping)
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

    def run_all_now(self) -> None:
        """After the clock has jumped, the times at which jobs were due mean nothing."""
        for job in self._jobs.get_jobs():
            self._run_now(job.id)

    def stop(self, wait_seconds: float) -> None:
        """Nothing is stored after this, even by a pass that is stuck and has to be left behind."""
        self.shared.stopping.set()
        if self._jobs.running:
            self._jobs.shutdown(wait=False)
        with self._job_ended:
            self._job_ended.wait_for(lambda: not self._running, wait_seconds)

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
            notification_failures=sum(sender.failures for sender in self.senders),
        )

    def _tick(self) -> None:
        self._ticked = time.monotonic()
        # The next poll reports a history that can't be used.
        with suppress(HistoryError), reading(self.shared.config.state_dir) as history:
            self.shared.notice_commands(history)
            self._undelivered = history.outbox_sizes()
        for sender in self.senders:
            if sender.is_due(in_outbox=sender.key in self._undelivered):
                self._jobs.add_job(self._run_job, args=[sender.run, self.shared.stopping])
        for watch in filter(has_news, self.watches.values()):
            self._jobs.add_job(self._run_job, args=[partial(run_pass, watch, poll=False)])

    def _add_unstored(self, alert: Alert) -> None:
        for sender in self.senders:
            sender.add_unstored(alert)

    def _every(self, name: str, seconds: float, work: Callable[[], None]) -> None:
        now = datetime.now(UTC)
        self._jobs.add_job(self._run_job, _Every(seconds), [work], id=name, next_run_time=now)

    def _run_now(self, name: str) -> None:
        # The job is gone if the scheduler has just stopped.
        with suppress(KeyError):
            self._jobs.modify_job(name, next_run_time=datetime.now(UTC))

    def _run_job(self, work: Callable[..., None], *arguments: object) -> None:
        with self._job_ended:
            if self.shared.stopping.is_set():
                return
            self._running += 1
        try:
            work(*arguments)
        finally:
            with self._job_ended:
                self._running -= 1
                self._job_ended.notify_all()
