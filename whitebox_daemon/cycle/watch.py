"""One pass over one table: poll it, count it if it changed, and run the trials that are due.

Passes over a table may overlap: while one is still at its trials, later ones go on polling.
"""

import logging
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

from whitebox_daemon.cycle.backoff import Backoff
from whitebox_daemon.cycle.ledger import Ledger, Write
from whitebox_daemon.cycle.shared import Shared
from whitebox_daemon.cycle.table_process import Stopped, TableProcess
from whitebox_daemon.cycle.tracker import Tracker
from whitebox_daemon.history.database import HistoryError
from whitebox_daemon.history.reader import Reader, reading
from whitebox_daemon.history.records import storable
from whitebox_daemon.history.store import Writer
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.files.parts import stored_bytes
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import DatedShape
from whitebox_daemon.values.workload import Workload

log = logging.getLogger(__name__)


class Watch:
    def __init__(self, shared: Shared, name: str, history: Reader) -> None:
        self._shared, self.name = shared, name
        self.settings = shared.config.tables[name]
        self.ledger = Ledger(shared, name, history)
        self._lock = threading.Lock()
        self._rescan = Backoff(self.settings.poll_seconds / 2, 30 * self.settings.poll_seconds)
        self._failed_token: str | None = None
        self._queued = False

    def has_news(self) -> bool:
        """Whether a pass is worth making before the next poll."""
        if self._lock.locked() or self.ledger.fault:
            return False
        its_turn = self._queued and not self._shared.trial_turn.locked()
        may_try = its_turn and not self._shared.production_obstacle()
        return may_try or bool(self.ledger.with_new_runs())

    def run(self) -> None:
        with closing(self._shared.process(self.name)) as process:
            try:
                if self._poll(process):
                    self._take_turn_at_trials(process)
            except Stopped:
                pass
            except Exception as error:
                # A full disk or a fault of ours: either way, the other tables go on.
                known = isinstance(error, HistoryError)
                if str(error) != self.ledger.published.table.error:
                    log.error("%s: %s", self.name, error, exc_info=not known)
                with self._lock:
                    self.ledger.give_up(str(error) or type(error).__name__)

    def _poll(self, process: TableProcess) -> bool:
        """Whether trials are due."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            if self.ledger.fault:
                with reading(self._shared.config.state_dir) as history:
                    self.ledger.load(history)
            self._check(process, must_scan=False)
            self._queued = bool(self.ledger.wanting_trials())
            return self._queued
        finally:
            self._lock.release()

    def _check(self, process: TableProcess, must_scan: bool) -> None:
        ledger = self.ledger
        earlier: tuple[DatedShape, ...] = ()
        started, token = self._shared.clock(), None
        try:
            token = self._change_token(process)
            if token == self._failed_token and self._rescan.holds(started):
                return ledger.commit()
            if must_scan or token != ledger.table.token:
                earlier = self._scan(process, token)
        except WhiteboxError as error:
            self._note_failure(str(error), token)
        else:
            if ledger.table.status.error:
                log.info("%s: readable again", self.name)
            self._failed_token = None
            self._rescan.reset()
            ledger.note(checked_seconds=started, error=None)
        for tracker in ledger.trackers:
            tracker.probe()
        return ledger.commit(earlier=earlier)

    def _change_token(self, process: TableProcess) -> str:
        if self.settings.kind == "spark":
            return str(process.ask("change_token"))
        # Starting a process for every poll would cost more than all the rest of an idle daemon.
        with open_table(self.settings) as table:
            return table.change_token()

    def _scan(self, process: TableProcess, token: str) -> tuple[DatedShape, ...]:
        """Count the table. The first time, also return the shapes that it had earlier."""
        ledger = self.ledger
        with self._shared.scan_turns:
            started, size = time.monotonic(), stored_bytes(self.settings)
            shape = storable(process.ask("scan"))
            earlier = () if ledger.has_shapes else self._backfill(process)
        seconds, status = time.monotonic() - started, ledger.table.status
        ledger.table = replace(
            ledger.table, token=token, stored_bytes=size, exported=process.exported
        )
        ledger.note(shape=shape, scans=status.scans + 1, scan_seconds=status.scan_seconds + seconds)
        level = logging.DEBUG if status.shape else logging.INFO
        counts = f"{shape.ratings:,} ratings, {shape.users:,} users, {shape.items:,} items"
        log.log(level, "%s: %s", self.name, counts)
        return earlier

    def _backfill(self, process: TableProcess) -> tuple[DatedShape, ...]:
        try:
            return tuple(map(storable, process.ask("backfill")))
        except WhiteboxError as error:
            log.warning("%s: its growth is unknown until it has been watched: %s", self.name, error)
            return ()

    def _note_failure(self, error: str, token: str | None) -> None:
        status = self.ledger.table.status
        if error != status.error:
            log.error("%s: %s", self.name, error)
        self.ledger.note(error=error, errors=status.errors + 1)
        self._failed_token = token
        if token:
            self._rescan.failed(self._shared.clock())

    def _take_turn_at_trials(self, process: TableProcess) -> None:
        shared = self._shared
        if not shared.trial_turn.acquire(blocking=False):
            return
        try:
            tried: list[Tracker] = []
            while tracker := self._next_to_try(process, tried):
                tried.append(tracker)
                self._run_round(process, tracker)
        finally:
            shared.trial_turn.release()

    def _next_to_try(self, process: TableProcess, tried: list[Tracker]) -> Tracker | None:
        with self._lock:
            self._queued = bool(self._shared.production_obstacle())
            if self._shared.obstacle():
                return None
            # Samples come from the process that counted the table, and should match its shape.
            if not process.scanned and {*self.ledger.wanting_trials()} - {*tried}:
                self._check(process, must_scan=True)
            wanting = [each for each in self.ledger.wanting_trials() if each not in tried]
            return wanting[0] if wanting and process.scanned else None

    def _run_round(self, process: TableProcess, tracker: Tracker) -> None:
        shared, config, name = self._shared, self._shared.config, tracker.workload.name
        workload = _within(tracker.workload, config.guard.daily_budget_seconds)
        left, started = shared.budget_left(), time.monotonic()
        log.info("%s: running trials", name)
        failure = None
        try:
            result = process.ask(
                "gather",
                *(workload, config.guard, config.state_dir, left),
                seconds=left + config.scan_timeout_seconds,
            )
        except WhiteboxError as error:
            failure = str(error)
            # The table may have been rewritten under its sampler, so the next round counts anew.
            process.close()
        seconds, now = time.monotonic() - started, shared.clock()
        with shared.writing() as history:
            history.spend(name, seconds, now)
        with self._lock:
            writes: list[Write] = []
            if failure is not None:
                tracker.fail_round(failure, seconds, now)
            elif latest := tracker.finish_round(result, seconds, now):
                writes.append(partial(Writer.put_round, workload=name, latest=latest))
            if not self.ledger.fault:
                self.ledger.commit(*writes)


def _within(workload: Workload, daily_seconds: float) -> Workload:
    """A round that is planned to outlast the daily budget would be cut short every day."""
    if (workload.trials.budget_seconds or 0) <= daily_seconds / 2:
        return workload
    return replace(workload, trials=replace(workload.trials, budget_seconds=daily_seconds / 2))
