"""The TABLE argument and its options, shared by the commands that take one."""

import argparse
from dataclasses import fields
from pathlib import Path

from whitebox_daemon.tables.settings import Columns, TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret
from whitebox_daemon.values.units import parse_duration


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "location",
        metavar="TABLE",
        help="a file, folder or glob of ratings, an SQLite file, or a postgresql:// URL",
    )
    add = parser.add_argument_group("reading the table (all optional for files)").add_argument
    add("--columns", metavar="ROLE=NAME,...", help="such as user=uid,item=2,rating=none")
    add("--separator", metavar="TEXT", help="what stands between fields; `tab` for a tab")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--encoding", metavar="NAME", help="such as utf-8 or shift_jis")
    add("--time-format", metavar="FORMAT", help="how dates are written, such as %%d/%%m/%%Y")
    add(
        "--max-rejected-share",
        type=float,
        default=TableSettings.max_rejected_share,
        metavar="SHARE",
        help="the share of rows that may be unreadable (default: %(default)s)",
    )
    add(
        "--max-ids",
        type=int,
        default=TableSettings.max_ids,
        metavar="N",
        help="the most users, or items, to count in files (default: %(default)s)",
    )
    add("--table", metavar="NAME", help="the database table that holds the ratings")
    add("--query", metavar="SQL", help="a SELECT that gives the ratings")
    add("--spark", metavar="MASTER", help="count on Spark; TABLE is then a name, path or SELECT")
    add("--password-env", metavar="VARIABLE", help="the variable that holds the password")
    add("--password-file", type=Path, metavar="FILE", help="the file that holds the password")
    add("--timeout", default="10m", metavar="DURATION", help="per query (default: %(default)s)")


def table_settings(arguments: argparse.Namespace) -> TableSettings:
    location, table, query = arguments.location, arguments.table, arguments.query
    variable, file = arguments.password_env, arguments.password_file
    path = url = None
    if arguments.spark and location.lower().split()[:1] in (["select"], ["with"]):
        query = location
    elif arguments.spark:
        table = location
    elif "://" in location:
        url = location
    else:
        path = Path(location).expanduser()
    return TableSettings(
        path=path,
        url=url,
        spark=arguments.spark,
        table=table,
        query=query,
        columns=_columns(arguments.columns),
        separator="\t" if arguments.separator in ("tab", r"\t") else arguments.separator,
        header=arguments.header,
        encoding=arguments.encoding,
        time_format=arguments.time_format,
        max_rejected_share=arguments.max_rejected_share,
        max_ids=arguments.max_ids,
        password=Secret(env=variable, file=file) if variable or file else None,
        timeout_seconds=parse_duration(arguments.timeout),
    )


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
