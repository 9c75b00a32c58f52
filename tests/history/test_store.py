import json
import math
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pytest

from tests.support.statuses import alert_for, full_status, shape_of
from whitebox_daemon.history import database, migrations, store
from whitebox_daemon.history.commands import KEPT_RUNS, record_real_run
from whitebox_daemon.history.reader import DAY, reading
from whitebox_daemon.history.records import Standing, WorkloadRecord, storable
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.digest import digest
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import DatedShape

FORECAST = full_status().forecast
RUN = RealRun(
    0.0, "succeeded", Scope(definition="definition"), None, {TIME: 1.0, CPU: 1.0, MEMORY: 1000}
)
NOW = 20_000 * DAY


@pytest.fixture
def state(tmp_path):
    store.prepare(tmp_path / "state")
    return tmp_path / "state"


def execute(state, script):
    with closing(sqlite3.connect(state / database.FILE_NAME)) as connection:
        connection.executescript(script)


def test_what_is_stored_reads_back_whole():
    assert storable(FORECAST) == FORECAST
    odd = Estimate(np.float32(1.5), np.int64(1), math.inf)
    assert storable(odd) == Estimate(1.5, 1, math.inf)
    with pytest.raises(ValueError, match="outcome"):
        storable(replace(RUN, outcome="exploded"))


@pytest.mark.parametrize("migrated", [False, True])
def test_the_first_format_still_reads_with_fields_missing_or_added(tmp_path, migrated):
    """Never change these rows: users have them on disk."""
    shape = {
        "users": 2,
        "items": 3,
        "ratings": 4,
        "user_degree_squares": 8,
        "item_degree_squares": 6,
    }
    forecast = {
        "timestamp_seconds": 1, "definition": "d", "shape": shape, "quota": {"time_seconds": 9},
        "cost": {"reason": "r", "time_seconds": {"expected": 2, "low": 1, "high": 3}},
        "verdict": "fits", "reason": "r", "from_a_later_version": True,
    }  # fmt: skip
    trial = {
        "shape": shape,
        "outcome": "done",
        "wall_seconds": 1,
        "cpu_seconds": 1,
        "peak_bytes": 5,
    }
    evidence = {"fingerprint": "f", "table_shape": shape, "trials": [trial]}
    alert = {
        "id": "i", "workload": "w", "kind": "quota", "firing": True, "verdict": "over", "text": "t",
        "timestamp_seconds": 1, "forecast": forecast,
    }  # fmt: skip
    run = {
        "finished_seconds": 1, "outcome": "killed", "definition": "d", "shape": shape,
        "wall_seconds": 7, "cpu_seconds": None, "peak_bytes": None,
    }  # fmt: skip
    documents = {
        "tables": {"source": "s", "status": {"shape": shape}},
        "workloads": {"basis": "b", "forecast": forecast},
        "rounds": {"recipe": "r", "plan": "p", "evidence": evidence, "finished_seconds": 1},
        "alerts": {"alert": alert},
        "real_runs": run,
    }
    with closing(sqlite3.connect(tmp_path / database.FILE_NAME)) as connection, connection:
        migrations.migrations.apply(
            migrations.Database(connection), stop_before="scopes_and_refits"
        )
    for table, document in documents.items():
        execute(
            tmp_path, f"INSERT INTO {table} (name, document) VALUES ('w', '{json.dumps(document)}')"
        )
    if migrated:
        store.prepare(tmp_path)
    with reading(tmp_path) as history:
        assert history.table("w").status.shape.ratings == 4
        assert history.workload("w").forecast.cost.of(TIME) == Estimate(2, 1, 3)
        assert history.round("w").evidence.trials[0].peak_bytes == 5
        assert history.standing_alerts()[0].alert.firing
        assert history.real_runs("w")[0].used == {TIME: 7}


def test_a_new_option_at_its_default_changes_no_digest():
    @dataclass
    class Before:
        path: str

    @dataclass
    class After(Before):
        header: bool | None = None

    assert digest(Before("a")) == digest(After("a")) != digest(After("a", header=False))


def damage_a_page(state):
    with (state / database.FILE_NAME).open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)


def replace_by_another_programs(state):
    (state / database.FILE_NAME).unlink()
    execute(state, "CREATE TABLE orders (id)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: (state / database.FILE_NAME).write_text("text " * 99), "not a database"),
        (damage_a_page, "malformed"),
        (lambda state: execute(state, "PRAGMA user_version = 99"), "a newer Whitebox"),
        (replace_by_another_programs, "not a Whitebox history"),
    ],
)
def test_a_history_that_cannot_be_used_is_left_as_it_is(state, spoil, message):
    spoil(state)
    before = (state / database.FILE_NAME).read_bytes()
    with pytest.raises(database.HistoryError, match=f"{message}.*left as it is"):
        store.prepare(state)
    assert (state / database.FILE_NAME).read_bytes() == before


def test_a_commit_cut_short_by_a_kill_is_undone_by_the_next_reader(state):
    record_real_run(state, "w", RUN)
    program = """
import os, pathlib, sys
from whitebox_daemon.history.database import connect
connection = connect(pathlib.Path(sys.argv[1]))
connection.executescript('''PRAGMA cache_size = 1; BEGIN; DELETE FROM real_runs;
    INSERT INTO shapes (document) VALUES (zeroblob(1000000))''')
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program, state]).returncode == -9
    assert (state / f"{database.FILE_NAME}-journal").stat().st_size
    with reading(state) as history:
        assert history.real_runs("w") == (replace(RUN, id=1),)


def test_a_failed_transaction_stores_nothing(state):
    with pytest.raises(KeyError), store.writing(state) as history:
        history.put_workload("w", WorkloadRecord(Scope(), FORECAST))
        history.spend("w", 5, NOW)
        raise KeyError
    with reading(state) as history:
        assert (history.workload("w"), history.spent_seconds(NOW)) == (None, 0)


def test_old_runs_go_but_never_the_last_kill_or_success(tmp_path):
    outcomes = ["out_of_memory", "succeeded", *["failed"] * (KEPT_RUNS + 10)]
    for moment, outcome in enumerate(outcomes):
        record_real_run(
            tmp_path / "new", "w", replace(RUN, finished_seconds=moment, outcome=outcome)
        )
    with reading(tmp_path / "new") as history:
        assert [run.outcome for run in history.real_runs("w")] == outcomes[: KEPT_RUNS + 2]
        assert history.run_marks() == {"w": (len(outcomes), KEPT_RUNS + 2)}


def test_shapes_thin_out_with_age_and_forecasts_are_kept_one_a_day(state):
    moments = sorted({*range(NOW - 600 * DAY, NOW, DAY // 2), *range(NOW - DAY, NOW, 600)})
    with store.writing(state) as history:
        history.add_shapes("t", [DatedShape(moment, shape_of(1000)) for moment in moments], NOW)
        for moment in moments[800:]:
            history.log_forecast("w", replace(FORECAST, timestamp_seconds=moment))
        kept = [dated.timestamp_seconds for dated in history.shapes("t")]
        days = [each.timestamp_seconds // DAY for each in history.past_forecasts("w")]
    assert len(kept) == store.KEPT_SHAPES and kept[-48:] == moments[-48:]
    assert {*np.diff(kept[:400])} == {DAY} and {*np.diff(kept[-62:-48])} == {3600}
    assert days == list(range(NOW // DAY - store.KEPT_FORECASTS, NOW // DAY))


def test_a_workload_that_leaves_the_config_is_forgotten_only_much_later(state):
    for name in ("kept", "removed"):
        record_real_run(state, name, replace(RUN, finished_seconds=NOW - 200 * DAY))
        with store.writing(state) as history:
            history.put_workload(name, WorkloadRecord(Scope(), FORECAST))
            history.log_forecast(name, replace(FORECAST, timestamp_seconds=NOW))
    for days, remembered in ((89, True), (91, False)):
        with store.writing(state) as history:
            history.forget_all_but([], [], ["kept"], NOW + days * DAY)
            assert history.workload("kept") and history.real_runs("kept")
            assert (
                bool(history.workload("removed"))
                is bool(history.real_runs("removed"))
                is remembered
            )


def test_a_mended_notifier_gets_what_the_broken_one_never_did(state):
    cleared, firing = replace(alert_for("a", firing=False), id="1"), replace(alert_for("b"), id="2")
    with store.writing(state) as history:
        history.set_notifiers(["typo"])
        history.announce(cleared)
        history.announce(firing)
        history.put_standing("b", "quota", Standing(firing))
        history.set_notifiers(["mended"])
        assert [*history.outbox("mended").values()] == [cleared, firing]
        history.set_notifiers(["mended", "added"])
        assert history.outbox_sizes() == {"mended": 2, "added": 1}
