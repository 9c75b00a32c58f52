"""Small tables, and their shapes worked out the slow and plain way."""

import csv
import os
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import ANY

from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.table import Shape

START_SECONDS = 1_600_000_000


def some_ratings(count=600, seed=0):
    """Heavy-tailed rows of user, item, rating and time, one an hour, with repeated pairs."""
    rng = random.Random(seed)
    return [
        (
            1 + int(count / 8 * rng.random() ** 2),
            1001 + int(count / 12 * rng.random() ** 3),
            rng.randint(1, 10) / 2,
            START_SECONDS + 3600 * at,
        )
        for at in range(count)
    ]


def plain_shape(rows, rejected=0):
    users, items = (Counter(str(row[side]) for row in rows) for side in (0, 1))

    def largest(ids):
        return max(map(int, ids)) if ids and all(map(str.isdecimal, ids)) else None

    return Shape(
        users=len(users),
        items=len(items),
        ratings=len(rows),
        user_degree_squares=sum(degree**2 for degree in users.values()),
        item_degree_squares=sum(degree**2 for degree in items.values()),
        rejected_rows=rejected,
        largest_user_id=largest(users),
        largest_item_id=largest(items),
        id_bytes=sum(len(f"{row[0]}{row[1]}".encode()) for row in rows) / max(len(rows), 1),
        largest_user_degree=max(users.values(), default=0),
        storage=ANY,
    )


def unplaced(shape):
    return replace(shape, first_rejected=None)


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def saved(path, content):
    """Write a file that has been still for a while."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (START_SECONDS, START_SECONDS))
    return path


def opened(path, cache_dir=None, **settings):
    return open_table(TableSettings(path=Path(path), **settings), cache_dir)


def sample_rows(path):
    """The header and the rows of a CSV or Parquet sample, as text."""
    if path.suffix == ".parquet":
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(path)
        return table.column_names, [tuple(map(str, row.values())) for row in table.to_pylist()]
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return header, list(map(tuple, rows))
