"""Recording a real retrain, from any process and whether or not the daemon runs."""

from contextlib import closing
from pathlib import Path

from whitebox_daemon.history import database
from whitebox_daemon.history.records import encode, storable
from whitebox_daemon.values.forecast import RealRun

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
    """A running daemon forecasts again within seconds."""
    with database.explained(state_dir):
        document = encode(storable(run))
        database.create(state_dir)
        with closing(database.connect(state_dir)) as connection, connection:
            if not database.version(connection, state_dir):
                from whitebox_daemon.history.migrations import migrated

                migrated(connection, state_dir)
            connection.execute("BEGIN IMMEDIATE")
            connection.execute(
                "INSERT INTO real_runs (name, moment, document) VALUES (?, ?, ?)",
                (workload, run.finished_seconds, document),
            )
            connection.execute(_PRUNE, (workload, KEPT_RUNS, KEPT_OF_EACH_OUTCOME))
