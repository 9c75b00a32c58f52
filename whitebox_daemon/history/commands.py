"""What commands write to the history, whether or not the daemon runs.

A running daemon notices each of these within seconds.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from whitebox_daemon.history import database
from whitebox_daemon.history.reader import Reader
from whitebox_daemon.history.records import encode, storable
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import LIMITED

KEPT_RUNS = 100
KEPT_OF_EACH_OUTCOME = 5
"""However old: the last success dates the model, and a kill bars `fits` for good."""

_PRUNE = """
DELETE FROM real_runs WHERE id IN (
    SELECT id FROM (
        SELECT id, row_number() OVER (ORDER BY moment DESC, id DESC) AS place, row_number() OVER (
            PARTITION BY json_extract(document, '$.outcome') ORDER BY moment DESC, id DESC
        ) AS place_in_outcome
        FROM real_runs WHERE name = ?
    ) WHERE place > ? AND place_in_outcome > ?
)"""


def record_real_run(state_dir: Path, workload: str, run: RealRun) -> None:
    with _writing(state_dir) as connection:
        _add(connection, workload, [run])


def import_real_runs(state_dir: Path, workload: str, runs: Iterable[RealRun]) -> int:
    """Record all or none, but for those that are recorded already. Returns how many were added."""

    def key(run: RealRun) -> tuple[object, ...]:
        return round(run.finished_seconds), run.outcome, *map(run.used.get, LIMITED)

    with _writing(state_dir) as connection:
        history = Reader(connection)
        known = {key(run) for run in history.real_runs(workload)}
        new = {key(run): run for run in runs if key(run) not in known}
        _add(connection, workload, sorted(new.values(), key=lambda run: run.finished_seconds))
        return sum(key(run) in new for run in history.real_runs(workload))


def _add(connection: sqlite3.Connection, workload: str, runs: Iterable[RealRun]) -> None:
    connection.executemany(
        "INSERT INTO real_runs (name, moment, document) VALUES (?, ?, ?)",
        ((workload, run.finished_seconds, encode(storable(run))) for run in runs),
    )
    connection.execute(_PRUNE, (workload, KEPT_RUNS, KEPT_OF_EACH_OUTCOME))


def forget_real_run(state_dir: Path, run_id: int) -> None:
    with _writing(state_dir) as connection:
        connection.execute("DELETE FROM real_runs WHERE id = ?", (run_id,))


def request_refit(state_dir: Path, workload: str) -> None:
    with _writing(state_dir) as connection:
        connection.execute("DELETE FROM refits WHERE name = ?", (workload,))
        connection.execute("INSERT INTO refits (name) VALUES (?)", (workload,))


@contextmanager
def _writing(state_dir: Path) -> Iterator[sqlite3.Connection]:
    with database.explained(state_dir):
        database.create(state_dir)
        with closing(database.connect(state_dir)) as connection, connection:
            if database.version(connection, state_dir) < database.VERSION:
                from whitebox_daemon.history.migrations import migrated

                migrated(connection, state_dir)
            connection.execute("BEGIN IMMEDIATE")
            yield connection
