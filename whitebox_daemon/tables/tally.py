"""From batches of rows to a shape."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from threading import Lock

import numpy as np
import pyarrow as pa

from whitebox_daemon.tables.arrays import Vector, to_arrow, to_numpy
from whitebox_daemon.tables.cells import MIX, Cells, Numbers, Texts, matches
from whitebox_daemon.tables.columns import WHOLE_NUMBER
from whitebox_daemon.tables.degrees import Degrees
from whitebox_daemon.tables.rows import Coded, Rows
from whitebox_daemon.values.table import Shape

_UNMIX = np.uint64(pow(int(MIX), -1, 1 << 64))
_SPELT_AT_ONCE = 1 << 14
_MOST_INDEXED = 1 << 22
"""Smaller ids are indices into an array of counts, which takes up to 32 MiB."""


class _Integers:
    """Ids that came as integers, counted by value, so that each is turned into text only once."""

    def __init__(self) -> None:
        self._small: Vector = np.zeros(0, np.int64)
        self._large = Degrees()

    def add(self, integers: Vector) -> None:
        largest = int(integers.view(np.uint64).max(initial=0))
        if largest >= _MOST_INDEXED:
            firsts, counts = _runs(integers)
            self._large.add(_keys(integers[firsts]), counts)
            return
        if largest >= len(self._small):
            self._small = np.pad(self._small, (0, (1 << largest.bit_length()) - len(self._small)))
        np.add.at(self._small, integers, 1)

    def fewest(self) -> int:
        return max(len(self._large), int(np.count_nonzero(self._small)))

    def exceed(self, most: int) -> bool:
        return max(len(self._large), len(self._small)) > most and self.fewest() > most

    def counted(self) -> Iterator[tuple[Vector, Vector]]:
        """Ids and their counts, some at a time. An id may come twice."""
        small, (keys, counts) = np.flatnonzero(self._small), self._large.items()
        for ids, degrees in (small, self._small[small]), (_integers(keys), counts):
            for start in range(0, len(ids), _SPELT_AT_ONCE):
                yield ids[start : start + _SPELT_AT_ONCE], degrees[start : start + _SPELT_AT_ONCE]


@dataclass
class Side:
    degrees: Degrees = field(default_factory=Degrees)
    largest_id: int | None = 0
    id_bytes: int = 0
    _unspelt: _Integers = field(default_factory=_Integers)
    _turn: Lock = field(default_factory=Lock)

    def count(self, ids: Cells) -> None:
        """From any thread. `settle` must follow the last call."""
        if (integers := ids.integers()) is None:
            texts = ids.texts()
            firsts, counts = _runs(texts.hashes)
            self._add(texts.hashes[firsts], counts, texts.take(firsts))
        else:
            with self._turn:
                self._unspelt.add(integers)

    def settle(self) -> None:
        unspelt, self._unspelt = self._unspelt, _Integers()
        self.degrees.expect(unspelt.fewest())
        for ids, counts in unspelt.counted():
            texts = Numbers(to_arrow(ids)).texts()
            self._add(texts.hashes, counts, texts)

    def exceeds(self, most_ids: int) -> bool:
        return len(self.degrees) > most_ids or self._unspelt.exceed(most_ids)

    def add(self, ids: Coded) -> None:
        self._add(ids.tags, ids.counts, Texts.of(ids.values))

    def _add(self, tags: Vector, counts: Vector | int, ids: Texts) -> None:
        id_bytes = int(
            ids.lengths.sum() * counts if isinstance(counts, int) else ids.lengths @ counts
        )
        with self._turn:
            new = self.degrees.add(tags, counts)
            self.id_bytes += id_bytes
            if self.largest_id is not None and len(new):
                numbers = whole_numbers(ids.take(new).strings())
                largest = self.largest_id
                self.largest_id = None if numbers is None else int(numbers.max(initial=largest))


def _runs(keys: Vector) -> tuple[Vector | slice, Vector | int]:
    """The first row and the length of each run of one id, in a table that is grouped by it."""
    changes = keys[1:] != keys[:-1]
    if 2 * np.count_nonzero(changes) >= len(changes):
        return slice(None), 1
    firsts = np.append(0, np.flatnonzero(changes) + 1)
    return firsts, np.diff(firsts, append=len(keys))


def _keys(integers: Vector) -> Vector:
    """One to one. Ids that are close together get different low bits, and so never collide."""
    bits = integers.view(np.uint64)
    keys = bits >> np.uint64(32)
    keys ^= bits
    keys *= MIX
    # The one id whose key would be 0, which marks a free slot, lies far from any in use.
    keys += _UNMIX
    return np.asarray(keys)


def _integers(keys: Vector) -> Vector:
    """The reverse of `_keys`."""
    folded = (keys - _UNMIX) * _UNMIX
    return np.asarray(folded ^ (folded >> np.uint64(32))).view(np.int64)


def whole_numbers(ids: pa.Array) -> Vector | None:
    are_whole = Texts.of(ids).all_digits() or matches(ids, WHOLE_NUMBER).all()
    return to_numpy(ids.cast(pa.int64())) if are_whole else None


@dataclass
class Tally:
    users: Side = field(default_factory=Side)
    items: Side = field(default_factory=Side)
    ratings: int = 0
    rejected_rows: int = 0
    first_rejected: str | None = None

    def add(self, rows: Rows) -> None:
        self.users.add(rows.user)
        self.items.add(rows.item)
        self.ratings += len(rows)

    def ranked(self, rows: Rows) -> Rows:
        """The rows, with each id's rank in place of its hash."""
        users, items = self.users.degrees, self.items.degrees
        return rows.tagged(users.ranks(rows.user.tags), items.ranks(rows.item.tags))

    def settle(self) -> None:
        self.users.settle()
        self.items.settle()

    def shape(self) -> Shape:
        users, items = self.users, self.items
        return Shape(
            users=len(users.degrees),
            items=len(items.degrees),
            ratings=self.ratings,
            user_degree_squares=users.degrees.squares(),
            item_degree_squares=items.degrees.squares(),
            rejected_rows=self.rejected_rows,
            first_rejected=self.first_rejected,
            largest_user_id=users.largest_id if self.ratings else None,
            largest_item_id=items.largest_id if self.ratings else None,
            id_bytes=(users.id_bytes + items.id_bytes) / max(self.ratings, 1),
            largest_user_degree=users.degrees.largest(),
        )
