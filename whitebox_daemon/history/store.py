"""The daemon's writes to the history. Every log has a bound, so the file stops growing."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from whitebox_daemon.history import database
from whitebox_daemon.history.migrations import Database, migrated
from whitebox_daemon.history.reader import DAY, Reader
from whitebox_daemon.history.records import Round, Standing, TableRecord, WorkloadRecord, encode
from whitebox_daemon.values.forecast import Forecast, RealRun
from whitebox_daemon.values.status import Alert
from whitebox_daemon.values.table import DatedShape

# Bounds are counts rather than ages, so that a clock that jumps erases nothing.
KEPT_SHAPES = 500
KEPT_FORECASTS = 180
KEPT_UNDELIVERED = 5000
UNCONFIGURED_SECONDS = 90 * DAY
"""A workload that leaves the config keeps its history this long, in case that was a slip."""

# The newest 48, then the last of each hour for three days, then the last of each day.
_THIN_SHAPES = """
DELETE FROM shapes WHERE id IN (
    SELECT id FROM (
        SELECT id, row_number() OVER (ORDER BY moment DESC, id DESC) AS place, row_number() OVER (
            PARTITION BY CASE WHEN abs(moment - :now) < 3 * 86400
                THEN CAST(moment / 3600 AS INTEGER) * 3600 + 1
                ELSE CAST(moment / 86400 AS INTEGER) * 86400 END
            ORDER BY moment DESC, id DESC
        ) AS place_in_period
        FROM shapes WHERE name = :name
    ) WHERE place > 48 AND place_in_period > 1
)"""


def prepare(state_dir: Path) -> None:
    """Create or upgrade the history. One that is damaged, foreign or newer is left alone."""
    with database.explained(state_dir):
        database.create(state_dir)
        with closing(database.connect(state_dir)) as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("database disk image is malformed")
            migrated(connection, state_dir)


@contextmanager
def writing(state_dir: Path) -> Iterator[Writer]:
    """One transaction: all of it is stored, or none."""
    with (
        database.explained(state_dir),
        closing(database.connect(state_dir)) as connection,
        connection,
    ):
        connection.execute("BEGIN IMMEDIATE")
        yield Writer(connection)


def brief(forecast: Forecast) -> Forecast:
    """Without the curves, which are most of its size."""
    return replace(forecast, size_curve=(), projection=())


class Writer(Reader):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        self._db = Database(connection, execute_plugins=False)

    def put_table(self, name: str, record: TableRecord) -> None:
        self._put("tables", name, record)

    def put_round(self, workload: str, latest: Round) -> None:
        self._put("rounds", workload, latest)

    def put_workload(self, name: str, record: WorkloadRecord) -> None:
        self._put("workloads", name, record)

    def update_run(self, run: RealRun) -> None:
        """One that was forgotten meanwhile stays forgotten."""
        self._db.execute("UPDATE real_runs SET document = ? WHERE id = ?", [encode(run), run.id])

    def refitted(self, workload: str, request: int) -> None:
        self._delete("refits", "name = ? AND id <= ?", workload, request)

    def move_runs(self, runs: Iterable[RealRun], name: str) -> None:
        sql = "UPDATE real_runs SET name = ? WHERE id IN (SELECT value FROM json_each(?))"
        self._db.execute(sql, [name, json.dumps([run.id for run in runs])])

    def rename_workload(self, old: str, new: str) -> None:
        for table in ("workloads", "rounds", "forecasts"):
            self._db.execute(f"UPDATE OR REPLACE {table} SET name = ? WHERE name = ?", [new, old])

    def copy_shapes(self, old_source: str, new_source: str) -> None:
        """Another table of the config may still be read the old way."""
        self._delete("shapes", "name = ?", new_source)
        for dated in self.shapes(old_source):
            self._append("shapes", new_source, dated.timestamp_seconds, dated.shape)

    def workload_names(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT name FROM workloads")]

    def log_forecast(self, name: str, forecast: Forecast) -> None:
        """The log of past forecasts keeps each day's last."""
        midnight = forecast.timestamp_seconds // DAY * DAY
        self._delete(
            "forecasts", "name = ? AND moment >= ? AND moment < ?", name, midnight, midnight + DAY
        )
        past = replace(
            brief(forecast), cost=replace(forecast.cost, phases=(), steps=()), remedies=()
        )
        self._append("forecasts", name, forecast.timestamp_seconds, past)
        self._trim("forecasts", name, KEPT_FORECASTS)

    def add_shapes(self, source: str, shapes: Iterable[DatedShape], now: float) -> None:
        for dated in shapes:
            self._append("shapes", source, dated.timestamp_seconds, dated.shape)
        self._db.execute(_THIN_SHAPES, {"name": source, "now": now})
        self._trim("shapes", source, KEPT_SHAPES)

    def spend(self, workload: str, seconds: float, now: float) -> None:
        self._delete("spending", "abs(moment - ?) >= ?", now, DAY)
        self._append("spending", workload, now, seconds)

    def put_standing(self, workload: str, kind: str, standing: Standing | None) -> None:
        if standing:
            self._put("alerts", f"{kind} {workload}", standing)
        else:
            self._delete("alerts", "name = ?", f"{kind} {workload}")

    def announce(self, alert: Alert) -> None:
        for row in list(self._db.table("notifiers").rows):
            self._enqueue(row["name"], alert)

    def delivered(self, row: int) -> None:
        self._delete("outbox", "id = ?", row)

    def set_notifiers(self, keys: Collection[str]) -> None:
        """A new one hears of what still fires, and takes over what a removed one never got."""
        known = {row["name"] for row in self._db.table("notifiers").rows}
        owed = {alert.id: alert for key in known - {*keys} for alert in self.outbox(key).values()}
        owed |= {standing.alert.id: standing.alert for standing in self.standing_alerts()}
        for key in {*keys} - known:
            self._put("notifiers", key, {})
            for alert in owed.values():
                self._enqueue(key, alert)
        self._drop_others("notifiers", keys)
        self._drop_others("outbox", keys)

    def forget_all_but(
        self,
        tables: Collection[str],
        sources: Collection[str],
        workloads: Collection[str],
        now: float,
    ) -> None:
        self._drop_others("tables", tables)
        self._drop_others("refits", workloads)
        self._delete(
            "alerts",
            "json_extract(document, '$.alert.workload') NOT IN (SELECT value FROM json_each(?))",
            json.dumps([*workloads]),
        )
        self._drop_others("shapes", [*sources, *self._recent("shapes", now)])
        remembered = [*workloads, *self._recent("forecasts", now), *self._recent("real_runs", now)]
        for table in ("workloads", "rounds", "forecasts", "real_runs"):
            self._drop_others(table, remembered)

    def _recent(self, log: str, now: float) -> list[str]:
        sql = f"SELECT DISTINCT name FROM {log} WHERE moment > ?"
        return [name for (name,) in self._rows(sql, now - UNCONFIGURED_SECONDS)]

    def _enqueue(self, notifier: str, alert: Alert) -> None:
        self._append("outbox", notifier, alert.timestamp_seconds, alert)
        self._trim("outbox", notifier, KEPT_UNDELIVERED)

    def _put(self, table: str, name: str, document: Any) -> None:
        self._db.table(table).insert({"name": name, "document": encode(document)}, replace=True)

    def _append(self, log: str, name: str, moment: float, document: Any) -> None:
        self._db.table(log).insert({"name": name, "moment": moment, "document": encode(document)})

    def _trim(self, log: str, name: str, kept: int) -> None:
        older = f"SELECT id FROM {log} WHERE name = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
        self._delete(log, f"id IN ({older})", name, kept)

    def _drop_others(self, table: str, names: Collection[str]) -> None:
        self._delete(table, "name NOT IN (SELECT value FROM json_each(?))", json.dumps([*names]))

    def _delete(self, table: str, where: str, *values: object) -> None:
        self._db.table(table).delete_where(where, values)
