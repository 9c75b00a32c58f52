"""Reading the history with plain sqlite3, quickly enough for the gate."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from whitebox_daemon.history import database, format1
from whitebox_daemon.history.records import (
    Round,
    Standing,
    TableRecord,
    WorkloadRecord,
    decode,
)
from whitebox_daemon.values.forecast import Forecast, RealRun
from whitebox_daemon.values.status import Alert
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import JobFile

DAY = 86400


class Reader:
    """Without a connection it reads as an empty history."""

    def __init__(self, connection: sqlite3.Connection | None) -> None:
        self._connection = connection

    def table(self, name: str) -> TableRecord | None:
        return self._latest(TableRecord, "tables", name)

    def workload(self, name: str) -> WorkloadRecord | None:
        return self._latest(WorkloadRecord, "workloads", name)

    def round(self, workload: str) -> Round | None:
        return self._latest(Round, "rounds", workload)

    def shapes(self, source: str) -> tuple[DatedShape, ...]:
        sql = "SELECT moment, document FROM shapes WHERE name = ? ORDER BY moment, id"
        rows = self._rows(sql, source)
        return tuple(DatedShape(moment, decode(Shape, text)) for moment, text in rows)

    def past_forecasts(self, workload: str) -> tuple[Forecast, ...]:
        rows = self._rows("SELECT document FROM forecasts WHERE name = ? ORDER BY moment", workload)
        return tuple(decode(Forecast, text) for (text,) in rows)

    def job_files(self, workload: str) -> tuple[JobFile, ...]:
        sql = "SELECT json_extract(document, '$.evidence.job_files') FROM rounds WHERE name = ?"
        rows = self._rows(sql, workload)
        return decode(tuple[JobFile, ...], (rows and rows[0][0]) or "[]")

    def real_runs(self, workload: str) -> tuple[RealRun, ...]:
        sql = "SELECT id, document FROM real_runs WHERE name = ? ORDER BY moment, id"
        rows = self._rows(sql, workload)
        return tuple(replace(decode(RealRun, text), id=row) for row, text in rows)

    def run_marks(self) -> dict[str, tuple[int, int]]:
        """Each workload's last run and number of runs. Recording or forgetting one changes them."""
        rows = self._rows("SELECT name, max(id), count(*) FROM real_runs GROUP BY name")
        return {name: (last_id, count) for name, last_id, count in rows}

    def run_mark(self, workload: str) -> tuple[int, int]:
        sql = "SELECT coalesce(max(id), 0), count(*) FROM real_runs WHERE name = ?"
        return next(iter(self._rows(sql, workload)), (0, 0))

    def run_definitions(self) -> list[tuple[str, str]]:
        """Each name and definition under which a run is stored."""
        sql = "SELECT DISTINCT name, json_extract(document, '$.scope.definition') FROM real_runs"
        return self._rows(sql)

    def refits(self) -> dict[str, int]:
        """Each workload's latest request for new trials."""
        return dict(self._rows("SELECT name, max(id) FROM refits GROUP BY name"))

    def standing(self, workload: str, kind: str) -> Standing | None:
        return self._latest(Standing, "alerts", f"{kind} {workload}")

    def standing_alerts(self) -> list[Standing]:
        """Those that fire."""
        stored = (decode(Standing, text) for (text,) in self._rows("SELECT document FROM alerts"))
        return [standing for standing in stored if standing.alert.firing]

    def outbox(self, notifier: str) -> dict[int, Alert]:
        """Oldest first, by the id that takes each out again."""
        rows = self._rows("SELECT id, document FROM outbox WHERE name = ? ORDER BY id", notifier)
        return {row: decode(Alert, text) for row, text in rows}

    def outbox_sizes(self) -> dict[str, int]:
        return dict(self._rows("SELECT name, count(*) FROM outbox GROUP BY name"))

    def spent_seconds(self, now: float) -> float:
        """On trials, within a day of `now`, whichever way the clock has moved."""
        rows = self._rows("SELECT document FROM spending WHERE abs(moment - ?) < ?", now, DAY)
        return sum(float(text) for (text,) in rows)

    def _latest[Document](self, kind: type[Document], table: str, name: str) -> Document | None:
        rows = self._rows(f"SELECT document FROM {table} WHERE name = ?", name)
        return decode(kind, rows[0][0]) if rows else None

    def _rows(self, sql: str, *values: object) -> list[Any]:
        return self._connection.execute(sql, values).fetchall() if self._connection else []


@contextmanager
def reading(state_dir: Path) -> Iterator[Reader]:
    """One moment of the history. The daemon can't commit meanwhile, so be brief."""
    with database.explained(state_dir):
        if not (state_dir / database.FILE_NAME).exists():
            yield Reader(None)
            return
        with closing(database.connect(state_dir)) as connection:
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.execute("BEGIN")
            version = database.version(connection, state_dir)
            if version == 1:
                format1.view_as_current(connection)
            yield Reader(connection if version else None)
