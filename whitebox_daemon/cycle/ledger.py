"""One table's shape, its workloads' forecasts and their alerts, which change only together.

They are stored in one transaction and published after it, so no reader and no restart ever finds a
new shape beside an old `fits`, or a verdict without its alert.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from whitebox_daemon.cycle import alerts, stored
from whitebox_daemon.cycle.shared import Shared
from whitebox_daemon.cycle.tracker import Tracker
from whitebox_daemon.forecasting.staleness import aged
from whitebox_daemon.history.reader import DAY, Reader, reading
from whitebox_daemon.history.store import Writer
from whitebox_daemon.values.status import Alert, TableStatus, WorkloadStatus
from whitebox_daemon.values.table import DatedShape

CLEARING_POLLS = 5
CHECK_WRITE_SECONDS = 30
"""A check that found nothing new is worth a write to disk only this often."""

Write = Callable[[Writer], None]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Published:
    table: TableStatus
    workloads: Mapping[str, WorkloadStatus]


class Ledger:
    def __init__(self, shared: Shared, name: str, history: Reader) -> None:
        self._shared, self._name = shared, name
        config = shared.config
        source = stored.source_of(config.tables[name])
        workloads = [each for each in config.workloads.values() if each.table == name]
        self.trackers = [Tracker(config, workload, source) for workload in workloads]
        self.load(history)
        self.published = Published(self.table.status, self._statuses(shared.clock()))
        self.fault: str | None = None
        """Why the last commit failed. The next starts again from what is stored."""

    def load(self, history: Reader) -> None:
        self.table = stored.stored_table(history, self._shared.config, self._name)
        self._stored_table = self.table
        self._last_shape = next(reversed(history.shapes(self.table.source)), None)
        self._standing = {
            (tracker.workload.name, kind): history.standing(tracker.workload.name, kind)
            for tracker in self.trackers
            for kind in alerts.KINDS
        }
        for tracker in self.trackers:
            tracker.load(history)

    @property
    def has_shapes(self) -> bool:
        return self._last_shape is not None

    def note(self, **changes: object) -> None:
        self.table = replace(self.table, status=replace(self.table.status, **changes))  # type: ignore[arg-type]

    def with_new_runs(self) -> list[Tracker]:
        ids = self._shared.last_run_ids
        return [each for each in self.trackers if ids.get(each.workload.name, 0) > each.last_run_id]

    def wanting_trials(self) -> list[Tracker]:
        """Those with no forecast at all come first."""
        shape, now = self.table.status.shape, self._shared.clock()
        if shape is None or self.table.status.error or self.fault:
            return []
        wanting = [tracker for tracker in self.trackers if tracker.wants_trials(shape, now)]
        return sorted(wanting, key=lambda tracker: tracker.evidence is not None)

    def commit(self, *also: Write, earlier: Sequence[DatedShape] = ()) -> None:
        """Bring forecasts and alerts up to date with the table, the trials and the real runs."""
        now = self._shared.clock()
        writes = list(also)
        if shapes := self._new_shapes(earlier, now):
            source = self.table.source
            writes.append(partial(Writer.add_shapes, source=source, shapes=shapes, now=now))
        writes += self._reforecast(shapes, now)
        statuses = self._statuses(now)
        announced = self._advance_alerts(statuses, writes, now)
        if writes or self.fault or self._table_needs_storing():
            with self._shared.writing() as history:
                history.put_table(self._name, self.table)
                for write in writes:
                    write(history)
            self._stored_table, self.fault = self.table, None
        self.published = Published(self.table.status, statuses)
        for alert in announced:
            level = logging.WARNING if alert.firing else logging.INFO
            log.log(level, "%s: %s", "ALERT" if alert.firing else "RESOLVED", alert.text)
        if announced:
            self._shared.on_alert()

    def give_up(self, error: str) -> None:
        """What can't be stored is dropped, and what was published before is no longer fresh."""
        self.fault = error
        table, workloads = self.published.table, self.published.workloads
        self.published = Published(
            replace(table, error=error, errors=table.errors + 1),
            {name: replace(status, table_error=error) for name, status in workloads.items()},
        )

    def _statuses(self, now: float) -> dict[str, WorkloadStatus]:
        return {each.workload.name: each.status(self.table, now) for each in self.trackers}

    def _table_needs_storing(self) -> bool:
        new, old = self.table.status, self._stored_table.status
        if replace(new, checked_seconds=old.checked_seconds) != old:
            return True
        patience = min(CHECK_WRITE_SECONDS, self._shared.config.stale_after_seconds / 10)
        lag = (new.checked_seconds or 0) - (old.checked_seconds or 0)
        return not 0 <= lag < patience

    def _new_shapes(self, earlier: Sequence[DatedShape], now: float) -> list[DatedShape]:
        """An unchanged shape is noted daily too, or a rest and a jump would look like a slope."""
        shape, last = self.table.status.shape, self._last_shape
        if shape is None or not shape.ratings or self.table.status.error:
            return []
        if last and last.shape == shape and 0 <= now - last.timestamp_seconds < DAY:
            return []
        self._last_shape = DatedShape(now, shape)
        return [*(each for each in earlier if each.timestamp_seconds < now), self._last_shape]

    def _reforecast(self, new_shapes: Sequence[DatedShape], now: float) -> list[Write]:
        state_dir = self._shared.config.state_dir
        if informed := self.with_new_runs():
            with reading(state_dir) as history:
                for tracker in informed:
                    tracker.load_runs(history)
        if (shape := self.table.status.shape) is None:
            return []
        # While the table can't be read its last forecasts stay, with the date that they have.
        trackers = informed if self.table.status.error else self.trackers
        untried = any(tracker.evidence is None for tracker in trackers)
        obstacle = self._shared.obstacle() if untried else None
        behind = [tracker for tracker in trackers if tracker.is_behind(shape, obstacle, now)]
        if not behind:
            return []
        with reading(state_dir) as history:
            known = history.shapes(self.table.source)
        shapes = [each for each in (*known, *new_shapes) if each.timestamp_seconds <= now]
        return [
            partial(
                Writer.put_workload,
                name=tracker.workload.name,
                record=tracker.reforecast(self.table, shapes, obstacle, now),
            )
            for tracker in behind
        ]

    def _advance_alerts(
        self, statuses: Mapping[str, WorkloadStatus], writes: list[Write], now: float
    ) -> list[Alert]:
        config = self._shared.config
        damping = config.clear_after_seconds
        if damping is None:
            damping = CLEARING_POLLS * config.tables[self._name].poll_seconds
        announced = []
        for (name, kind), before in self._standing.items():
            forecast = aged(statuses[name], now, config.stale_after_seconds).forecast
            assert forecast
            after, alert = alerts.advance(name, kind, before, forecast, now, damping)
            if after != before:
                self._standing[name, kind] = after
                writes.append(
                    partial(Writer.put_standing, workload=name, kind=kind, standing=after)
                )
            if alert:
                writes.append(partial(Writer.announce, alert=alert))
                announced.append(alert)
        return announced
