"""Delivers one notifier's share of the outbox.

An alert leaves the outbox only once it is sent. A kill between the two sends it again, under the
same id.
"""

import logging
import threading
import time
from collections import Counter, deque
from contextlib import suppress

from whitebox_daemon import notifiers
from whitebox_daemon.config import Config
from whitebox_daemon.daemon.backoff import Backoff
from whitebox_daemon.history.database import HistoryError
from whitebox_daemon.history.reader import reading
from whitebox_daemon.history.store import KEPT_UNDELIVERED, writing
from whitebox_daemon.notifiers.settings import NotifierSettings
from whitebox_daemon.values.digest import digest
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.status import Alert

FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 60.0

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, key: str, settings: NotifierSettings, config: Config) -> None:
        self.key, self.settings, self._state_dir = key, settings, config.state_dir
        self.failures = 0
        self._lock = threading.Lock()
        self._retry = Backoff(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        self._attempts: Counter[str] = Counter()
        self._sent: set[str] = set()
        """Alerts that a full or locked history holds or has yet to take, and that must not go out
        again."""
        self._unstored: deque[Alert] = deque(maxlen=KEPT_UNDELIVERED)
        self._repeat_at = 0.0
        self._last_error = ""

    def carry(self, alert: Alert) -> None:
        """Deliver an alert that the history couldn't take."""
        self._unstored.append(alert)

    def is_due(self, has_mail: bool) -> bool:
        has_mail = has_mail or bool(self._unstored)
        now = time.monotonic()
        repeats = self.settings.repeat_seconds is not None and now >= self._repeat_at
        return (has_mail or repeats) and not self._retry.holds(now) and not self._lock.locked()

    def run(self, stopping: threading.Event) -> None:
        if not self._lock.acquire(blocking=False):
            return
        try:
            while self._deliver_heads(stopping):
                pass
            self._repeat(stopping)
            self._retry.reset()
            self._last_error = ""
        except WhiteboxError as error:
            self.failures += not isinstance(error, HistoryError)
            self._retry.failed(time.monotonic())
            if str(error) != self._last_error:
                log.warning("an alert is undelivered, and will be tried again: %s", error)
            self._last_error = str(error)
        finally:
            self._lock.release()

    def _deliver_heads(self, stopping: threading.Event) -> bool:
        """Send each workload's oldest alert, so that its alerts arrive in order.

        The least tried go first, so one that the receiver always refuses holds up no other.
        """
        outbox: dict[int, Alert] = {}
        with suppress(HistoryError), reading(self._state_dir) as history:
            outbox = history.outbox(self.key)
        owed = [each for each in (*outbox.values(), *self._unstored) if each.id not in self._sent]
        heads = {(alert.workload, alert.kind): alert for alert in reversed(owed)}
        try:
            for alert in sorted(
                heads.values(), key=lambda a: (self._attempts[a.id], owed.index(a))
            ):
                if stopping.is_set():
                    return False
                self._attempts[alert.id] += 1
                self._send(alert)
                self._sent.add(alert.id)
                del self._attempts[alert.id]
                with suppress(ValueError):
                    self._unstored.remove(alert)
                self._take_out(outbox)
        finally:
            self._take_out(outbox)
        return bool(heads)

    def _take_out(self, outbox: dict[int, Alert]) -> None:
        for row in [row for row, alert in outbox.items() if alert.id in self._sent]:
            try:
                with writing(self._state_dir) as history:
                    history.delivered(row)
            except HistoryError:
                return
            self._sent.discard(outbox.pop(row).id)

    def _repeat(self, stopping: threading.Event) -> None:
        if self.settings.repeat_seconds is None or time.monotonic() < self._repeat_at:
            return
        with reading(self._state_dir) as history:
            standing = history.standing_alerts()
        for each in standing:
            if not stopping.is_set():
                self._send(each.alert)
        self._repeat_at = time.monotonic() + self.settings.repeat_seconds

    def _send(self, alert: Alert) -> None:
        try:
            notifiers.send(self.settings, alert)
        except WhiteboxError:
            raise
        except Exception as error:
            # Its text might hold the URL.
            raise WhiteboxError(f"{self.settings.name}: {type(error).__name__}") from None


def couriers_for(config: Config, earlier: list[Courier]) -> list[Courier]:
    """A notifier is known by its URL. One that a reload finds again keeps its courier, which may be
    in the middle of a delivery.
    """
    kept = {courier.key: courier for courier in earlier}
    seen: Counter[str] = Counter()
    couriers = []
    for settings in config.notifiers:
        address = digest(settings.kind, settings.url)
        key = f"{address}-{seen[address]}"
        seen[address] += 1
        courier = kept.get(key) or Courier(key, settings, config)
        courier.settings = settings
        couriers.append(courier)
    return couriers
