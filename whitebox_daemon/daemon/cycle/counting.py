"""Polling a table, counting it once it has changed, and counting its subsets for remedies."""

import logging
import time
from dataclasses import replace

from whitebox_daemon.daemon.cycle.watch import Watch
from whitebox_daemon.daemon.state.stored import place_of
from whitebox_daemon.daemon.table_process.client import TableProcess
from whitebox_daemon.daemon.table_process.work import TableWork
from whitebox_daemon.history.reader import DAY
from whitebox_daemon.history.records import storable
from whitebox_daemon.tables import open_table
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import DatedShape

_SUBSETS_DRIFT = 0.05
"""Subsets that no remedy needs today are counted again once the table has changed by this share."""
_SUBSETS_REST = 20
"""After counting them, the table is left alone for this many times as long as that took."""
_SUBSETS_RETRY_SECONDS = 3600

log = logging.getLogger(__name__)


def poll_and_count(
    watch: Watch, process: TableProcess, *, wait: bool = False, must_count: bool = False
) -> None:
    """A table that can't be read keeps its last shape, and gets an error."""
    if not watch.counting.acquire(blocking=wait):
        return
    started, token = watch.shared.clock(), None
    try:
        token = _change_token(watch, process)
        if token == watch.failed_token and watch.rescan.holds(started):
            return
        if must_count or token != watch.state.table.token:
            _count(watch, process, token)
        _note_success(watch, started)
    except WhiteboxError as error:
        _note_failure(watch, str(error), token)
    finally:
        watch.counting.release()


def count_subsets(watch: Watch, process: TableProcess) -> bool:
    """Whether there are new ones. It reads the whole table, so it takes turns as trials do."""
    shared = watch.shared
    rested_since, rest_seconds = watch.subsets_rest
    if 0 <= shared.clock() - rested_since < rest_seconds or not _wants_subsets(watch):
        return False
    if shared.production_obstacle() or not shared.trial_turn.acquire(blocking=False):
        return False
    started, least_rest = time.monotonic(), 0
    try:
        subsets = storable(process.ask(TableWork.subsets))
    except WhiteboxError as error:
        log.warning("%s: its windows and minimum counts can't be counted: %s", watch.name, error)
        subsets, least_rest = None, _SUBSETS_RETRY_SECONDS
    finally:
        shared.trial_turn.release()
    with watch.lock:
        rest_seconds = max(_SUBSETS_REST * (time.monotonic() - started), least_rest)
        watch.subsets_rest = shared.clock(), rest_seconds
        if subsets:
            watch.state = replace(watch.state, table=replace(watch.state.table, subsets=subsets))
    return bool(subsets)


def _wants_subsets(watch: Watch) -> bool:
    state = watch.state
    shape, subsets = state.table.status.shape, state.table.subsets
    if state.table.status.error or watch.fault or not (shape and shape.ratings):
        return False
    verdicts = {each.record.forecast.verdict for each in state.workloads.values() if each.record}
    allowed = _SUBSETS_DRIFT if verdicts.isdisjoint(("at_risk", "over")) else 0
    return bool(verdicts) and (subsets is None or subsets.drift_to(shape) > allowed)


def _change_token(watch: Watch, process: TableProcess) -> str:
    if watch.settings.kind == "spark":
        return process.ask(TableWork.change_token)
    # Starting a process for every poll would cost more than all the rest of an idle daemon.
    with open_table(watch.settings) as table:
        return table.change_token()


def _count(watch: Watch, process: TableProcess, token: str) -> None:
    with watch.shared.scan_turns:
        started, size = time.monotonic(), process.ask(TableWork.stored_bytes)
        shape = storable(process.scan())
        earlier = () if watch.last_shape else _backfill(watch, process)
    with watch.lock:
        table, now = watch.state.table, watch.shared.clock()
        level = logging.DEBUG if table.status.shape else logging.INFO
        counts = f"{shape.ratings:,} ratings, {shape.users:,} users, {shape.items:,} items"
        log.log(level, "%s: %s", watch.name, counts)
        status = replace(
            table.status,
            shape=shape,
            scans=table.status.scans + 1,
            scan_seconds=table.status.scan_seconds + time.monotonic() - started,
        )
        table = replace(
            table, status=status, token=token, stored_bytes=size, exported=process.exported
        )
        watch.state = replace(watch.state, table=table)
        watch.unsaved_shapes += (each for each in earlier if each.timestamp_seconds < now)


def _backfill(watch: Watch, process: TableProcess) -> tuple[DatedShape, ...]:
    try:
        return tuple(map(storable, process.ask(TableWork.backfill)))
    except WhiteboxError as error:
        log.warning("%s: its growth is unknown until it has been watched: %s", watch.name, error)
        return ()


def _note_success(watch: Watch, started: float) -> None:
    with watch.lock:
        table, last, now = watch.state.table, watch.last_shape, watch.shared.clock()
        if table.status.error:
            log.info("%s: readable again", watch.name)
        watch.failed_token = None
        watch.rescan.reset()
        status = replace(table.status, checked_seconds=started, error=None)
        table = replace(table, status=status, place=place_of(watch.settings))
        watch.state = replace(watch.state, table=table)
        # An unchanged shape is noted daily too, or a rest and a jump would look like a slope.
        is_noted = last and last.shape == status.shape and 0 <= now - last.timestamp_seconds < DAY
        if status.shape and status.shape.ratings and not is_noted:
            watch.last_shape = DatedShape(now, status.shape)
            watch.unsaved_shapes.append(watch.last_shape)


def _note_failure(watch: Watch, error: str, token: str | None) -> None:
    with watch.lock:
        status = watch.state.table.status
        if error != status.error:
            log.error("%s: %s", watch.name, error)
        watch.state = watch.state.with_status(
            replace(status, error=error, errors=status.errors + 1)
        )
        watch.failed_token = token
        if token:
            watch.rescan.failed(watch.shared.clock())
