"""The subsets of a table in files, in memory that follows its ids and not its ratings.

Each rating has a level in each series: the first subset that holds it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from whitebox_daemon.tables.arrays import Vector, to_arrow
from whitebox_daemon.tables.degrees import Degrees
from whitebox_daemon.tables.earlier_shapes import Added
from whitebox_daemon.tables.rows import Coded, Rows
from whitebox_daemon.tables.subsets import (
    Histogram,
    by_minimum,
    minimum_counts,
    summed,
    window_lengths,
)
from whitebox_daemon.tables.tally import Tally
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import Shape

_FOLLOWED_IDS = 4096
"""Squared degrees come from this many of the busiest ids, and as many spread over the rest."""
_DATED_ROWS = 1 << 17
"""The windows' lengths are chosen from about this many timestamps."""


class _Gains:
    """What each level adds to one side."""

    def __init__(self, ids: int, levels: int) -> None:
        self._stride = max(math.ceil(ids / _FOLLOWED_IDS) - 1, 1)
        self._first = np.full(ids, levels, np.int16)
        self._ratings = np.zeros(levels, np.int64)
        self._cells = np.zeros((levels, 2 * _FOLLOWED_IDS + 1), np.uint32)

    def add(self, ids: Coded, levels: Vector) -> None:
        """The ids are tagged with their ranks. The last column takes those that aren't followed."""
        np.minimum.at(self._first, ids.tags[ids.codes], levels.astype(np.int16))
        self._ratings += np.bincount(levels, minlength=len(self._ratings))
        step, rest = np.divmod(ids.tags - _FOLLOWED_IDS, self._stride)
        columns = np.where(rest == self._stride // 2, _FOLLOWED_IDS + step, 2 * _FOLLOWED_IDS)
        columns = np.where(step < 0, ids.tags, columns)
        cells = levels * self._cells.shape[1] + columns[ids.codes]
        np.add.at(self._cells.reshape(-1), cells, np.uint32(1))

    def added(self) -> list[Added]:
        weights = np.repeat([1, self._stride, 0], [_FOLLOWED_IDS, _FOLLOWED_IDS, 1])
        new_ids = np.bincount(self._first, minlength=len(self._ratings))
        added, before = [], np.zeros(len(weights))
        for ids, ratings, new in zip(new_ids, self._ratings, self._cells, strict=False):
            added.append(Added(int(ids), int(ratings), float((new * (2 * before + new)) @ weights)))
            before = before + new
        return added


class _Minimums:
    """One side's minimum counts, and what each adds to the other side."""

    def __init__(self, degrees: Degrees, others: int) -> None:
        values, ids = np.unique(degrees.items()[1], return_counts=True)
        self.degrees = _histogram(values, ids)
        self._kept_ids = np.array([ids[values >= k].sum() for k in minimum_counts(self.degrees)])
        self.others = _Gains(others, len(self._kept_ids))

    def add(self, own: Coded, other: Coded) -> None:
        self.others.add(other, np.searchsorted(self._kept_ids, own.tags, "right")[own.codes])


class _Windows(NamedTuple):
    lengths: list[int]
    levels: Callable[[Rows], Vector]


def _histogram(values: Vector, counts: Vector) -> Histogram:
    return list(zip(map(int, values), map(int, counts), strict=True))


def _windows(batches: Iterable[Rows], ratings: int, time_format: str | None) -> _Windows | None:
    from whitebox_daemon.tables.files.backfill import believed_times, span_of

    drawn: list[pa.Array] = []
    random = np.random.default_rng(0)

    def drawing() -> Iterator[Rows]:
        for rows in batches:
            places = np.flatnonzero(random.random(len(rows)) * ratings < _DATED_ROWS)
            some = rows.extras["timestamp"].take(to_arrow(places))
            drawn.append(some.dictionary_decode() if pa.types.is_dictionary(some.type) else some)
            yield rows

    date_format, first, last = span_of(drawing(), time_format)
    if not first < last:
        return None

    def ages(column: pa.Array) -> Vector:
        return np.ceil(last - believed_times(column, date_format))

    seen = np.concatenate([[0], *(ages(some) for some in drawn if len(some))])
    lengths = window_lengths(_histogram(*np.unique(seen[~np.isnan(seen)], return_counts=True)))
    # An undated rating sorts past every length.
    return _Windows(lengths, lambda rows: np.searchsorted(lengths, ages(rows.extras["timestamp"])))


def count_subsets(
    batches: Callable[[], Iterable[Rows]],
    tally: Tally,
    shape: Shape,
    is_dated: bool,
    time_format: str | None,
) -> Subsets:
    """`batches` gives the rows with any timestamps, tagged with ranks."""
    windows = None
    # Dates that can't be read are reported with the table's growth.
    with suppress(WhiteboxError):
        windows = _windows(batches(), shape.ratings, time_format) if is_dated else None
    lengths = windows.lengths if windows else []
    users = _Minimums(tally.users.degrees, shape.items)
    items = _Minimums(tally.items.degrees, shape.users)
    new_users, new_items = (_Gains(ids, len(lengths) + 1) for ids in (shape.users, shape.items))
    for rows in filter(len, batches()):
        users.add(rows.user, rows.item)
        items.add(rows.item, rows.user)
        if windows:
            levels = windows.levels(rows)
            new_users.add(rows.user, levels)
            new_items.add(rows.item, levels)
    return Subsets(
        shape,
        by_minimum("users", users.degrees, users.others.added()),
        by_minimum("items", items.degrees, items.others.added()),
        summed(lengths, new_users.added(), new_items.added()),
    )
