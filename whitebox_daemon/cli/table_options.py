"""The TABLE argument and its options, shared by the commands that take one."""

import argparse
from dataclasses import fields
from pathlib import Path

from whitebox_daemon.cli.setting_options import add_settings, given_settings
from whitebox_daemon.tables.settings import Columns, TableSettings
from whitebox_daemon.tables.table import Reading
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "location",
        metavar="TABLE",
        help="a file, folder or glob of ratings, an SQLite file, or a postgresql:// URL",
    )
    add = parser.add_argument_group("reading the table (all optional for files)").add_argument
    add("--columns", metavar="ROLE=NAME,...", help="such as user=uid,item=2,rating=none")
    add_settings(add, TableSettings)
    add("--password-env", metavar="VARIABLE", help="the variable that holds the password")
    add("--password-file", type=Path, metavar="FILE", help="the file that holds the password")


def table_settings(arguments: argparse.Namespace) -> TableSettings:
    given, location = given_settings(arguments, TableSettings), arguments.location
    if arguments.spark and location.lower().split()[:1] in (["select"], ["with"]):
        given["query"] = location
    elif arguments.spark:
        given["table"] = location
    elif "://" in location:
        given["url"] = location
    else:
        given["path"] = Path(location).expanduser()
    if arguments.separator in ("tab", r"\t"):
        given["separator"] = "\t"
    if arguments.password_env or arguments.password_file:
        given["password"] = Secret(env=arguments.password_env, file=arguments.password_file)
    return TableSettings(columns=_columns(arguments.columns), **given)


def table_name(arguments: argparse.Namespace) -> str:
    """What to call it in a report: no folder, and no part of an address but its end."""
    return str(arguments.table or Path(arguments.location).name.partition("?")[0])


def columns_text(reading: Reading) -> str:
    columns = [f"{role}: {name!r}" for role, name in reading.columns.items() if name is not None]
    if columns and reading.columns["rating"] is None:
        columns.append("no rating (implicit feedback)")
    return ", ".join(columns) or "none"


def _columns(text: str | None) -> Columns:
    """`user=a,item=b`, or just `a,b` in the order user, item, rating, timestamp."""
    roles = [role.name for role in fields(Columns)]
    words = [word.strip() for word in text.split(",")] if text else []
    if len(words) <= len(roles) and not any("=" in word for word in words):
        return Columns(*words)
    pairs = [word.partition("=") for word in words]
    if any(role.strip() not in roles or not name for role, _, name in pairs):
        raise WhiteboxError(f"--columns takes ROLE=NAME pairs; the roles are {', '.join(roles)}")
    return Columns(**{role.strip(): name.strip() for role, _, name in pairs})
