"""The forecast that a retrain starting now is judged by: for the table and the code as they are.

An export often ends just before the retrain, and so after the daemon's last poll.
"""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from threading import Event

from whitebox_daemon.config import Config
from whitebox_daemon.daemon.gate.protocol import Question, Sighting, ask_daemon
from whitebox_daemon.daemon.state import stored
from whitebox_daemon.daemon.state.current import stored_forecast
from whitebox_daemon.daemon.state.doubts import status_of
from whitebox_daemon.daemon.state.sharing import beside_others
from whitebox_daemon.execution.job_files import changed_file
from whitebox_daemon.forecast.verdict import doubted
from whitebox_daemon.history.reader import reading
from whitebox_daemon.history.records import TableRecord, WorkloadRecord
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import JobFile
from whitebox_daemon.values.units import format_duration
from whitebox_daemon.values.workload import Workload


class _Unseen(Exception):
    """The gate can't tell what the table or the code is now. The text says why."""


def gate_forecast(config: Config, name: str, wait_seconds: float) -> Forecast:
    workload, seen, doubt = config.workload(name), None, None
    with reading(config.state_dir) as history:
        table, files = stored.stored_table(history, config, workload.table), history.job_files(name)
    try:
        seen = _look(config, workload, table, files, wait_seconds)
    except _Unseen as unseen:
        doubt = str(unseen)

    # The daemon may have stored a count meanwhile.
    with reading(config.state_dir) as history:
        table = stored.stored_table(history, config, workload.table)
        stored_shape = table.status.shape
        if seen and (seen.shape or seen.table_error):
            status = replace(table.status, shape=seen.shape or table.status.shape)
            table = replace(table, status=replace(status, error=seen.table_error))
        found = stored_forecast(history, config, workload, table)
    now = time.time()
    record = found.made_current(now)
    answer = None
    if record and seen:
        record = replace(record, changed_file=seen.changed_file)
        if is_live(config.tables[workload.table]):
            record, answer = _after_growth(config, workload, table, record, seen.stored_bytes, now)
        elif seen.shape and seen.shape != stored_shape:
            answer = partial(_recounted, seen.shape, now)
    forecast = status_of(workload, table.status, record, now, config.stale_after_seconds).forecast
    assert forecast
    if record:
        forecast = doubted(forecast, doubt)
    return beside_others(config, workload, forecast, now, answer)


def is_live(settings: TableSettings) -> bool:
    """A server's table changes all the time, and counting it loads the server."""
    return settings.kind in ("postgres", "spark")


def is_as_counted(settings: TableSettings, table: TableRecord) -> bool:
    """For a file or SQLite table. False too where this user can't tell."""
    with suppress(WhiteboxError, OSError), open_table(settings) as opened:
        return not table.status.error and opened.change_token() == table.token
    return False


def live_size(settings: TableSettings) -> int | None:
    with suppress(WhiteboxError), open_table(settings) as opened:
        return opened.stored_bytes()
    return None


def _look(
    config: Config, workload: Workload, table: TableRecord, files: tuple[JobFile, ...], wait: float
) -> Sighting:
    """Look, and ask the daemon unless all is plainly as it was. With no daemon, count here."""
    settings, changed, hidden = config.tables[workload.table], None, None
    try:
        changed = changed_file(files)
    except PermissionError as error:
        hidden = error.filename
    unchanged = not is_live(settings) and is_as_counted(settings, table)
    if unchanged and not hidden:
        return Sighting(changed_file=changed)
    try:
        if seen := ask_daemon(config.state_dir, Question(workload.name, table.source), wait):
            return seen
    except TimeoutError:
        raise _too_slow(wait) from None
    if hidden:
        raise _Unseen(f"This user can't look at {hidden}, and the daemon isn't there to ask.")
    if is_live(settings):
        return Sighting(stored_bytes=live_size(settings), changed_file=changed)
    if table.status.shape is None:
        raise _Unseen("The table has never been counted.")
    return replace(_count(config, workload.table, wait), changed_file=changed)


def _count(config: Config, table: str, wait: float) -> Sighting:
    from whitebox_daemon.daemon.table_process.client import TableProcess

    deadline = time.monotonic() + wait
    try:
        with closing(
            TableProcess(replace(config, scan_timeout_seconds=wait), table, Event())
        ) as own:
            return Sighting(own.scan())
    except WhiteboxError as error:
        if time.monotonic() >= deadline:
            raise _too_slow(wait) from None
        return Sighting(table_error=str(error))


def _too_slow(wait: float) -> _Unseen:
    return _Unseen(
        f"The table may have changed, and wasn't counted within {format_duration(wait)}; "
        "give `check` a longer --wait."
    )


def _recounted(shape: Shape, now: float, inputs: Inputs) -> Forecast:
    from whitebox_daemon.forecast.forecast import make_forecast

    return make_forecast(replace(inputs, shape=shape), now)


def _after_growth(
    config: Config,
    workload: Workload,
    table: TableRecord,
    record: WorkloadRecord,
    stored_bytes: int | None,
    now: float,
) -> tuple[WorkloadRecord, Callable[[Inputs], Forecast] | None]:
    """A live database is not counted again. Its size, or else its trend, says how it has grown.

    Also gives the way to forecast the table's other workloads for that growth.
    """
    factor = stored_bytes / table.stored_bytes if stored_bytes and table.stored_bytes else None
    if factor is not None and factor <= 1:
        return record, None
    from whitebox_daemon.forecast.forecast import forecast_since_count

    assert table.status.shape
    with reading(config.state_dir) as history:
        inputs = stored.inputs_of(history, config, workload, table.status.shape)
    counted = min(table.status.checked_seconds or now, now)
    answer = partial(forecast_since_count, now=now, counted_seconds=counted, size_factor=factor)
    return replace(record, forecast=answer(inputs)), answer
