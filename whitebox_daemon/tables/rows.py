"""A batch of ratings, whatever its source, and the rule for which rows count."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whitebox_daemon.tables.arrays import Vector, texts, to_arrow
from whitebox_daemon.tables.cells import Cells, Texts, cells, matches
from whitebox_daemon.tables.columns import FAULTS

type Columns = Mapping[str, pa.Array | Cells]
"""By role: `user`, `item` and any `rating`. Any others become the rows' extras."""


@dataclass(frozen=True)
class Coded:
    """One column: row i holds `values[codes[i]]`. Two values may be equal."""

    codes: Vector
    values: pa.Array
    counts: Vector
    tags: Vector
    """Per value: the hash of an id, or its rank by degree once the table has been counted."""

    def take(self, rows: Vector) -> Self:
        codes = self.codes[rows]
        counts = np.bincount(codes, minlength=len(self.values))
        used = np.flatnonzero(counts)
        recoded = _narrow(np.cumsum(counts > 0) - 1, len(used)).take(codes)
        return type(self)(recoded, self.values.take(to_arrow(used)), counts[used], self.tags[used])

    def decoded(self) -> pa.Array:
        return self.values.take(to_arrow(self.codes))

    @property
    def nbytes(self) -> int:
        return int(self.codes.nbytes + self.values.nbytes + self.counts.nbytes + self.tags.nbytes)


@dataclass(frozen=True)
class Rows:
    user: Coded
    item: Coded
    rating: Coded
    extras: dict[str, pa.Array] = field(default_factory=dict)
    """`timestamp` and `native`, where they were asked for."""

    def __len__(self) -> int:
        return len(self.user.codes)

    def where(self, keep: Vector) -> Self:
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        extras = {name: column.take(to_arrow(rows)) for name, column in self.extras.items()}
        return type(self)(
            self.user.take(rows), self.item.take(rows), self.rating.take(rows), extras
        )

    def tagged(self, user_tags: Vector, item_tags: Vector) -> Self:
        user, item = replace(self.user, tags=user_tags), replace(self.item, tags=item_tags)
        return replace(self, user=user, item=item)

    @property
    def nbytes(self) -> int:
        columns = [self.user, self.item, self.rating, *self.extras.values()]
        return sum(column.nbytes for column in columns)


@dataclass(frozen=True)
class Checked:
    accepted: dict[str, Cells]
    extras: dict[str, pa.Array]
    rejected: int
    first_rejected: tuple[int, str] | None
    """The row's index in the batch, and what is wrong with it."""

    def __len__(self) -> int:
        return len(self.accepted["user"])

    @cached_property
    def rows(self) -> Rows:
        """Coding the columns costs more than counting them, so it waits until rows are wanted."""
        user, item = (_coded(*self.accepted[side].distinct()) for side in ("user", "item"))
        if "rating" in self.accepted:
            rating = _coded(*self.accepted["rating"].distinct())
        else:
            rating = _coded(np.zeros(len(self), np.uint8), Texts.of(texts(["1"])))
        return Rows(user, item, replace(rating, values=_with_point(rating.values)), self.extras)


def check_rows(columns: Columns, skip_empty: bool = False) -> Checked:
    """Accept the rows that have both ids and, if there is a rating column, a number in it.

    With `skip_empty`, a row that has none of these is no rating and no fault either.
    """
    given = {role: cells(columns[role], role != "rating") for role in FAULTS if role in columns}
    extras = {name: _extra(column) for name, column in columns.items() if name not in given}
    fine = {role: c.are_numbers() if role == "rating" else c.are_ids() for role, c in given.items()}
    if all(are_fine.all() for are_fine in fine.values()):
        return Checked(given, extras, 0, None)
    usable = np.all(list(fine.values()), axis=0)
    faulty = np.flatnonzero(~usable)
    if skip_empty:
        faulty = faulty[~np.all([c.take(faulty).are_empty() for c in given.values()], axis=0)]
    faults = ((int(at), FAULTS[role]) for at in faulty for role in fine if not fine[role][at])
    rows = np.flatnonzero(usable)
    return Checked(
        {role: column.take(rows) for role, column in given.items()},
        {name: column.take(to_arrow(rows)) for name, column in extras.items()},
        len(faulty),
        next(faults, None),
    )


def _extra(column: pa.Array | Cells) -> pa.Array:
    """Coded, since many rows share a date and reading one is slow."""
    if isinstance(column, pa.Array):
        return column
    return column.texts().strings().dictionary_encode()


def _coded(codes: Vector, values: Texts) -> Coded:
    counts = np.bincount(codes, minlength=len(values))
    return Coded(_narrow(codes, len(values)), values.strings(), counts, values.hashes)


def _narrow(codes: Vector, values: int) -> Vector:
    return codes.astype(np.min_scalar_type(values))


def _with_point(numbers: pa.Array) -> pa.Array:
    """`3,5` becomes `3.5`, and `1.234,5` becomes `1234.5`."""
    if matches(numbers, r"[^,.' \xa0]*\.?[^,.' \xa0]*").all():
        return numbers
    numbers = pc.replace_substring_regex(numbers, r"[.,](\d*(?:[eE].*)?)$", r"p\1")
    return pc.replace_substring(pc.replace_substring_regex(numbers, r"[.,' \xa0]", ""), "p", ".")
