"""Sends the alerts in the outbox, with retries. Each notifier has its own `Sender`.

An alert is removed from the outbox only after it is sent. If the daemon is killed in between, the
alert is sent again with the same id.
"""

import logging
import threading
import time
from collections import Counter, deque
from contextlib import suppress

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.backoff import Backoff
from whitebox_daemon.history.database import HistoryError
from whitebox_daemon.history.reader import reading
from whitebox_daemon.history.store import KEPT_UNDELIVERED, writing
from whitebox_daemon.notifiers import Notifier
from whitebox_daemon.values.digest import digest
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.status import Alert

FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 60.0
"""The delay after a failed delivery doubles from the first of these up to the second."""

log = logging.getLogger(__name__)


class Sender:
    def __init__(self, key: str, notifier: Notifier, config: Config) -> None:
        self.key, self.notifier, self._state_dir = key, notifier, config.state_dir
        self.failures = 0
        self._lock = threading.Lock()
        self._retry = Backoff(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        self._attempts: Counter[str] = Counter()
        self._sent: set[str] = set()
        """Ids of sent alerts that are not yet removed from the outbox, as when the disk is full."""
        self._unstored: deque[Alert] = deque(maxlen=KEPT_UNDELIVERED)
        self._repeat_at = 0.0
        self._last_error = ""

    def add_unstored(self, alert: Alert) -> None:
        """Queue in memory an alert that couldn't be written to the outbox."""
        self._unstored.append(alert)

    def is_due(self, in_outbox: bool) -> bool:
        waiting = in_outbox or bool(self._unstored)
        now = time.monotonic()
        repeats = self.notifier.repeat_seconds is not None and now >= self._repeat_at
        return (waiting or repeats) and not self._retry.holds(now) and not self._lock.locked()

    def run(self, stopping: threading.Event) -> None:
        if not self._lock.acquire(blocking=False):
            return
        try:
            while self._send_oldest(stopping):
                pass
            self._repeat(stopping)
            self._retry.reset()
            self._last_error = ""
        except WhiteboxError as error:
            self.failures += not isinstance(error, HistoryError)
            self._retry.failed(time.monotonic())
            if str(error) != self._last_error:
                log.warning("could not deliver an alert, and will retry: %s", error)
            self._last_error = str(error)
        finally:
            self._lock.release()

    def _send_oldest(self, stopping: threading.Event) -> bool:
        """Send each workload's oldest alert, so that its alerts arrive in order.

        The least tried go first, so one that the receiver always refuses holds up no other.
        """
        outbox: dict[int, Alert] = {}
        with suppress(HistoryError), reading(self._state_dir) as history:
            outbox = history.outbox(self.key)
        unsent = [each for each in (*outbox.values(), *self._unstored) if each.id not in self._sent]
        oldest = {(alert.workload, alert.kind): alert for alert in reversed(unsent)}
        try:
            for alert in sorted(
                oldest.values(), key=lambda a: (self._attempts[a.id], unsent.index(a))
            ):
                if stopping.is_set():
                    return False
                self._attempts[alert.id] += 1
                self._send(alert)
                self._sent.add(alert.id)
                del self._attempts[alert.id]
                with suppress(ValueError):
                    self._unstored.remove(alert)
                self._remove_sent(outbox)
        finally:
            self._remove_sent(outbox)
        return bool(oldest)

    def _remove_sent(self, outbox: dict[int, Alert]) -> None:
        for row in [row for row, alert in outbox.items() if alert.id in self._sent]:
            try:
                with writing(self._state_dir) as history:
                    history.delivered(row)
            except HistoryError:
                return
            self._sent.discard(outbox.pop(row).id)

    def _repeat(self, stopping: threading.Event) -> None:
        if self.notifier.repeat_seconds is None or time.monotonic() < self._repeat_at:
            return
        with reading(self._state_dir) as history:
            standing = history.standing_alerts()
        for each in standing:
            if not stopping.is_set():
                self._send(each.alert)
        self._repeat_at = time.monotonic() + self.notifier.repeat_seconds

    def _send(self, alert: Alert) -> None:
        try:
            self.notifier.send(alert)
        except WhiteboxError:
            raise
        except Exception as error:
            # The error's text might contain the URL.
            raise WhiteboxError(f"{self.notifier.name}: {type(error).__name__}") from None


def senders_for(config: Config, earlier: list[Sender]) -> list[Sender]:
    """Notifiers are identified by URL. After a reload, one with the same URL keeps its sender,
    which may be in the middle of a delivery.
    """
    by_key = {sender.key: sender for sender in earlier}
    seen: Counter[str] = Counter()
    senders = []
    for notifier in config.notifiers:
        address = digest(notifier.kind, notifier.url)
        key = f"{address}-{seen[address]}"
        seen[address] += 1
        sender = by_key.get(key) or Sender(key, notifier, config)
        sender.notifier = notifier
        senders.append(sender)
    return senders
