"""Joins small batches, so that a table of thousands of files is sampled as quickly as one file."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from whitebox_daemon.tables.rows import Coded, Rows

_ENOUGH_ROWS = 1 << 15
"""Work on this many rows outweighs what each batch costs by itself."""


def joined(batches: Iterable[Rows]) -> Iterator[Rows]:
    """The same rows, in the same order."""
    held: list[Rows] = []
    count = 0
    for rows in batches:
        if held and (count + len(rows) > _ENOUGH_ROWS or _types(rows) != _types(held[0])):
            yield _join(held)
            held, count = [], 0
        held.append(rows)
        count += len(rows)
    if held:
        yield _join(held)


def _types(rows: Rows) -> list[pa.DataType]:
    return [column.type for column in rows.extras.values()]


def _join(batches: Sequence[Rows]) -> Rows:
    if len(batches) == 1:
        return batches[0]
    user, item, rating = (
        _join_column([getattr(rows, role) for rows in batches])
        for role in ("user", "item", "rating")
    )
    extras = {
        name: pa.concat_arrays([rows.extras[name] for rows in batches])
        for name in batches[0].extras
    }
    return Rows(user, item, rating, extras)


def _join_column(columns: Sequence[Coded]) -> Coded:
    firsts = np.cumsum([0, *(len(column.values) for column in columns)])
    codes = [column.codes + first for column, first in zip(columns, firsts, strict=False)]
    return Coded(
        np.concatenate(codes).astype(np.min_scalar_type(firsts[-1])),
        pa.concat_arrays([column.values for column in columns]),
        np.concatenate([column.counts for column in columns]),
        np.concatenate([column.tags for column in columns]),
    )
