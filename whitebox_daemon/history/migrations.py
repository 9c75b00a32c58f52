"""The history's tables, version by version. A released step never changes: add another."""

import sqlite3
import sys
from pathlib import Path

from whitebox_daemon.history import database, format1

# sqlite-utils imports pandas if it can, only to know its column types, which would cost the idle
# daemon more memory than all the rest of it.
_hidden = [name for name in ("pandas",) if name not in sys.modules]
sys.modules.update(dict.fromkeys(_hidden))  # type: ignore[arg-type]
try:
    from sqlite_utils import Database, Migrations
finally:
    for _name in _hidden:
        del sys.modules[_name]

__all__ = ["Database", "migrated"]

migrations = Migrations("whitebox")


@migrations()
def first_tables(db: Database) -> None:
    for name in ("tables", "workloads", "rounds", "alerts", "notifiers"):
        db.create_table(name, {"name": str, "document": str}, pk="name")
    for name in ("shapes", "forecasts", "real_runs", "outbox", "spending"):
        # AUTOINCREMENT never gives a deleted row's id to a new one, so ids tell what is new.
        db.execute(
            f"CREATE TABLE {name} "
            "(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, moment REAL, document TEXT)"
        )
        db.table(name).create_index(["name", "moment"])
    db.execute("PRAGMA user_version = 1")


@migrations()
def scopes_and_refits(db: Database) -> None:
    format1.rewrite(db.conn)
    db.execute("CREATE TABLE refits (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT)")
    db.execute("PRAGMA user_version = 2")


def migrated(connection: sqlite3.Connection, state_dir: Path) -> Database:
    db = Database(connection, execute_plugins=False)
    with connection:
        db.execute("BEGIN IMMEDIATE")
        if not database.version(connection, state_dir) and db.table_names():
            raise database.HistoryError(
                f"{state_dir / database.FILE_NAME} is not a Whitebox history; it is left as it is, "
                "so move it away, or choose another state_dir"
            )
        migrations.apply(db)
    return db
