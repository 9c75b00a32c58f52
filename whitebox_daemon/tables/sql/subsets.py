"""The subsets of a table behind an SQL engine, counted there."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from whitebox_daemon.tables.earlier_shapes import Added
from whitebox_daemon.tables.sql.engine import Engine
from whitebox_daemon.tables.sql.queries import SIDES, Queries
from whitebox_daemon.tables.subsets import (
    Histogram,
    by_minimum,
    minimum_counts,
    summed,
    window_lengths,
)
from whitebox_daemon.values.subsets import Side, Subset, Subsets
from whitebox_daemon.values.table import Shape

_AGES = 1 << 16
"""The table's span is cut into this many parts, from which the windows' lengths are chosen."""


def added_by_side(rows: Iterable[Sequence[Any]], levels: int) -> dict[str, list[Added]]:
    """From the answer to a query of `Queries` that gives the fields of `Added`."""
    added = {side: [Added()] * levels for side in SIDES}
    for side, level, ids, ratings, squares, top in rows:
        added[side][int(level) - 1] = Added(int(ids), int(ratings), float(squares), int(top))
    return added


def _histogram(engine: Engine, sql: str, unit: int = 1) -> Histogram:
    return [(int(value) * unit, int(count)) for value, count in engine.rows(sql)]


def _by_minimum(engine: Engine, queries: Queries, side: Side) -> tuple[Subset, ...]:
    own, other = SIDES if side == "users" else SIDES[::-1]
    if not (degrees := _histogram(engine, queries.degree_counts(own))):
        return ()
    minimums = minimum_counts(degrees)
    rows = engine.rows(queries.added_by_minimums(own, minimums))
    return by_minimum(side, degrees, added_by_side(rows, len(minimums))[other])


def _newest(engine: Engine, queries: Queries) -> tuple[Subset, ...]:
    if queries.chosen.timestamp is None:
        return ()
    [(first, last)] = engine.rows(queries.span())
    if first == last:
        return ()
    step = math.ceil((float(last) - float(first)) / _AGES)
    lengths = window_lengths(_histogram(engine, queries.age_counts(float(last), step), step))
    rows = engine.rows(queries.added_by_windows(float(last), lengths))
    added = added_by_side(rows, len(lengths) + 1)
    return summed(lengths, added["user"], added["item"])


def count_subsets(engine: Engine, queries: Queries, shape: Shape) -> Subsets:
    users, items = _by_minimum(engine, queries, "users"), _by_minimum(engine, queries, "items")
    return Subsets(shape, users, items, _newest(engine, queries))
