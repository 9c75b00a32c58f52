"""From batches of rows to a shape."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whitebox_daemon.tables.arrays import Vector, to_arrow, to_numpy
from whitebox_daemon.tables.columns import WHOLE_NUMBER
from whitebox_daemon.tables.degrees import Degrees
from whitebox_daemon.tables.rows import Coded, Rows, matches
from whitebox_daemon.values.table import Shape


@dataclass
class Side:
    degrees: Degrees = field(default_factory=Degrees)
    largest_id: int | None = 0
    id_bytes: int = 0

    def add(self, ids: Coded) -> None:
        new = self.degrees.add(ids.tags, ids.counts)
        self.id_bytes += int(ids.counts @ to_numpy(pc.binary_length(ids.values)))
        if self.largest_id is not None and new.any():
            numbers = whole_numbers(ids.values.take(to_arrow(np.flatnonzero(new))))
            self.largest_id = None if numbers is None else int(numbers.max(initial=self.largest_id))


def whole_numbers(ids: pa.Array) -> Vector | None:
    return to_numpy(ids.cast(pa.int64())) if matches(ids, WHOLE_NUMBER).all() else None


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
