"""A batch of ratings, whatever its source, and the rule for which rows count.

Columns are dictionary-coded, so trimming, checking and hashing are done once per distinct value.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whitebox_daemon.tables.arrays import Vector, text_bytes, texts, to_arrow, to_numpy
from whitebox_daemon.tables.columns import FAULTS, GROUPED_NUMBER, MAX_ID_BYTES, NUMBER

_MIX = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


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
    rows: Rows
    rejected: int
    first_rejected: tuple[int, str] | None
    """The row's index in the batch, and what is wrong with it."""


def check_rows(
    columns: dict[str, pa.Array], is_filler: Callable[[Rows], Vector] | None = None
) -> Checked:
    """Accept the rows that have both ids and, if there is a rating column, a number in it.

    `is_filler` marks rows that are no ratings and no faults either, such as empty ones.
    """
    extras = dict(columns)
    user, item = _coded(extras.pop("user")), _coded(extras.pop("item"))
    if "rating" in extras:
        rating = _coded(extras.pop("rating"))
    else:
        rating = _counted(np.zeros(len(user.codes), np.uint8), texts(["1"]))
    rows = Rows(user, item, rating, extras)
    faults = {
        FAULTS["user"]: (user, ~_are_ids(user.values)),
        FAULTS["item"]: (item, ~_are_ids(item.values)),
        FAULTS["rating"]: (rating, ~matches(rating.values, f"{NUMBER}|{GROUPED_NUMBER}")),
    }
    rejected, first = 0, None
    if any(bad.any() for _, bad in faults.values()):
        wrong = np.array([bad[column.codes] for column, bad in faults.values()])
        unusable = np.logical_or.reduce(wrong)
        faulty = np.flatnonzero(unusable & ~is_filler(rows) if is_filler else unusable)
        if rejected := len(faulty):
            first = int(faulty[0]), list(faults)[wrong[:, faulty[0]].argmax()]
        rows = rows.where(~unusable)
    rows = replace(rows, rating=replace(rows.rating, values=_with_point(rows.rating.values)))
    return Checked(rows.tagged(_hash(rows.user.values), _hash(rows.item.values)), rejected, first)


def matches(values: pa.Array, pattern: str) -> Vector:
    return to_numpy(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def _coded(column: pa.Array) -> Coded:
    coded = column
    if column.null_count or not pa.types.is_dictionary(column.type):
        coded = _plain(column).dictionary_encode(null_encoding="encode")
    values = _as_text(coded.dictionary)
    if values.null_count:
        values = pc.coalesce(values, texts([""])[0])
    result = _counted(to_numpy(coded.indices), pc.ascii_trim_whitespace(values))
    return result if result.counts.all() else result.take(np.arange(len(column)))


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def _as_text(values: pa.Array) -> pa.Array:
    if pa.types.is_fixed_size_binary(values.type) or pa.types.is_binary(values.type):
        return texts([(value or b"").hex() for value in values.to_pylist()])
    if pa.types.is_floating(values.type):
        # pandas turns whole-number ids into floats when one is missing; Arrow would write 1e+10.
        values = pc.if_else(pc.is_finite(values), values, pa.nulls(len(values), values.type))
    if pa.types.is_floating(values.type) or pa.types.is_boolean(values.type):
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    return values.cast(pa.string())


def _counted(codes: Vector, values: pa.Array) -> Coded:
    counts = np.bincount(codes, minlength=len(values))
    return Coded(_narrow(codes, len(values)), values, counts, np.zeros(len(values), np.uint8))


def _narrow(codes: Vector, values: int) -> Vector:
    return codes.astype(np.min_scalar_type(values))


def _are_ids(values: pa.Array) -> Vector:
    lengths = to_numpy(pc.binary_length(values))
    exported_null = to_numpy(pc.starts_with(values, "\\N")) & (lengths == 2)
    return np.asarray((lengths > 0) & (lengths <= MAX_ID_BYTES) & ~exported_null)


def _with_point(numbers: pa.Array) -> pa.Array:
    """`3,5` becomes `3.5`, and `1.234,5` becomes `1234.5`."""
    if matches(numbers, r"[^,.' \xa0]*\.?[^,.' \xa0]*").all():
        return numbers
    numbers = pc.replace_substring_regex(numbers, r"[.,](\d*(?:[eE].*)?)$", r"p\1")
    return pc.replace_substring(pc.replace_substring_regex(numbers, r"[.,' \xa0]", ""), "p", ".")


def _hash(values: pa.Array) -> Vector:
    """64 bits per text, the same in every version, and never 0. It reads eight bytes at a time."""
    data, offsets = text_bytes(values)
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    words: Vector = np.ndarray(len(data) + 1, "<u8", padded, strides=1)
    starts, left = offsets[:-1].astype(np.intp), np.diff(offsets).astype(np.intp)
    hashes = left.astype(np.uint64) * _MIX
    active: slice | Vector = slice(None)
    while len(left):
        mixed = hashes[active] ^ (words[starts] & _FIRST_BYTES.take(left, mode="clip"))
        for _ in range(2):
            mixed *= _MIX
            mixed ^= mixed >> np.uint64(32)
        hashes[active] = mixed
        if not (longer := left > 8).all():
            active = np.flatnonzero(longer) if isinstance(active, slice) else active[longer]
            starts, left = starts[longer], left[longer]
        starts, left = starts + 8, left - 8
    return np.asarray(np.maximum(hashes, np.uint64(1)))
