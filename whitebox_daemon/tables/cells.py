"""A column's cells, one a row, in the form that is cheapest to check and to count.

Most cells are never turned into strings: a text is told from others by its hash alone.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whitebox_daemon.tables.arrays import Vector, spans, text_bytes, texts, to_arrow, to_numpy
from whitebox_daemon.tables.columns import MAX_ID_BYTES
from whitebox_daemon.tables.contents import GROUPED_NUMBER, NUMBER

MIX = np.uint64(0x9E3779B97F4A7C15)
"""Odd, so multiplying by it loses nothing, and with its bits well spread."""
_WINDOW_BYTES = 64
"""This much of a text is hashed at once."""
_WORD_WEIGHTS = np.cumprod(np.full(_WINDOW_BYTES // 8, MIX))
_ZEROS = np.frombuffer(b"0" * 8, np.uint64)[0]
_SPARE_BITS = np.array([64 - 8 * length for length in range(9)], np.uint64)
_LEAST = np.array([0, 0, *(10**power for power in range(1, 8))])
"""The least number of each length."""
_JOINS = np.array(
    [
        [0x0F0F0F0F0F0F0F0F, 10 << 8 | 1, 8],
        [0x00FF00FF00FF00FF, 100 << 16 | 1, 16],
        [0x0000FFFF0000FFFF, 10_000 << 32 | 1, 32],
    ],
    np.uint64,
)
"""A word's eight digits are joined into four pairs, then two fours, then one number."""


def padded(*pieces: bytes | Vector) -> Vector:
    """Joined, with room for a window that starts at any byte."""
    return np.concatenate(
        [np.frombuffer(each, np.uint8) for each in (*pieces, bytes(_WINDOW_BYTES))]
    )


def windows(data: Vector, width: int) -> Vector:
    """Element i is the `width` bytes from i on. Nothing is copied."""
    return np.ndarray(len(data) - width + 1, f"V{width}", data, strides=1)


@dataclass(frozen=True)
class Texts:
    """Texts where they lie in `padded` bytes, in order. A missing one is empty."""

    data: Vector
    starts: Vector
    lengths: Vector

    @classmethod
    def of(cls, strings: pa.Array) -> Self:
        if strings.null_count:
            strings = pc.coalesce(strings, texts([""])[0])
        data, offsets = text_bytes(strings)
        offsets = offsets.astype(np.intp)
        return cls(padded(data), offsets[:-1], np.diff(offsets))

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Vector | slice) -> Self:
        """`rows` must rise."""
        return type(self)(self.data, self.starts[rows], self.lengths[rows])

    def strings(self) -> pa.Array:
        # Every other span is the gap between two texts.
        edges = np.append(
            np.column_stack([self.starts, self.starts + self.lengths]), len(self.data)
        )
        return spans(self.data, edges).take(to_arrow(np.arange(0, len(edges) - 1, 2)))

    def texts(self) -> Self:
        return self

    def integers(self) -> None:
        return None

    @cached_property
    def numbers(self) -> Numbers | None:
        """If each is a number of up to eight digits, spelt as that number is. So `007` is not."""
        shortest, longest = self.lengths.min(initial=1), self.lengths.max(initial=1)
        if shortest < 1 or longest > 8:
            return None
        digits = windows(self.data, 8)[self.starts].view(np.uint64)
        digits ^= _ZEROS
        # This drops the bytes after the text, and puts zeros before it.
        digits <<= _SPARE_BITS.take(self.lengths)
        if digits.view(np.uint8).max(initial=0) > 9:
            return None
        for kept, factor, shift in _JOINS:
            digits &= kept
            digits *= factor
            digits >>= shift
        values = digits.view(np.int64)
        return Numbers(to_arrow(values)) if (values >= _LEAST.take(self.lengths)).all() else None

    def distinct(self) -> tuple[Vector, Texts]:
        codes, firsts = _distinct(self.hashes)
        return codes, self.take(firsts)

    @cached_property
    def first_bytes(self) -> Vector:
        return self.data.take(self.starts)

    @cached_property
    def last_bytes(self) -> Vector:
        return np.asarray(self.data.take(self.starts + self.lengths - 1))

    def any_ends_with(self, ending: str) -> bool:
        some = self.take(np.flatnonzero(self.last_bytes == ending.encode()[-1])) if ending else self
        return bool(len(some) and to_numpy(pc.ends_with(some.strings(), ending)).any())

    def trimmed(self) -> Self:
        may_be_spaced = np.minimum(self.first_bytes, self.last_bytes) <= ord(" ")
        if may_be_spaced.any() and self.lengths[may_be_spaced].any():
            return self.of(pc.ascii_trim_whitespace(self.strings()))
        return self

    def are_empty(self) -> Vector:
        return np.asarray(self.lengths == 0)

    def are_ids(self) -> Vector:
        are_ids = (self.lengths > 0) & (self.lengths <= MAX_ID_BYTES)
        # Databases export NULL as \N.
        at = np.flatnonzero(self.first_bytes == ord("\\"))
        are_ids[at[(self.lengths[at] == 2) & (self.last_bytes[at] == ord("N"))]] = False
        return np.asarray(are_ids)

    def are_numbers(self) -> Vector:
        if self.all_digits():
            return np.ones(len(self), bool)
        codes, values = self.distinct()
        return matches(values.strings(), f"{NUMBER}|{GROUPED_NUMBER}").take(codes)

    def all_digits(self) -> bool:
        """Whether each is 1 to 18 digits, and so fits 64 bits."""
        shortest, longest = self.lengths.min(initial=1), self.lengths.max(initial=1)
        if shortest < 1 or longest > 18:
            return False
        held = self.first_bytes if longest == 1 else self._words.view(np.uint8)
        return bool(np.count_nonzero(held - np.uint8(ord("0")) < 10) == self.lengths.sum())

    @cached_property
    def hashes(self) -> Vector:
        """64 bits for each text, and never 0."""
        # A word of zeros adds nothing, so a hash doesn't depend on how long the other texts are.
        words = _mixed(self._words)
        count = words.shape[1]
        hashes = words[:, 0] * _WORD_WEIGHTS[0] if count == 1 else words @ _WORD_WEIGHTS[:count]
        hashes += self.lengths.view(np.uint64)
        if 8 * count == _WINDOW_BYTES and len(longer := np.flatnonzero(self.lengths > 8 * count)):
            # No id is longer, and a field of a megabyte would take thousands of rounds.
            rest = np.minimum(self.lengths[longer], MAX_ID_BYTES) - _WINDOW_BYTES
            hashes[longer] += Texts(self.data, self.starts[longer] + _WINDOW_BYTES, rest).hashes
        hashes = _mixed(hashes)
        hashes |= np.uint64(1 << 63)
        return hashes

    @cached_property
    def _words(self) -> Vector:
        """A row for each text: its first window of bytes, with zeros after its end."""
        count = min((int(self.lengths.max(initial=1)) + 7) // 8, _WINDOW_BYTES // 8)
        words = windows(self.data, 8 * count)[self.starts].view(np.uint64).reshape(-1, count)
        words &= _masks(count).take(self.lengths, axis=0, mode="clip")
        return words


@dataclass(frozen=True)
class Numbers:
    """Cells that their source stores as numbers. They count as their texts would."""

    array: pa.Array

    def __len__(self) -> int:
        return len(self.array)

    def take(self, rows: Vector) -> Self:
        return type(self)(self.array.take(to_arrow(rows)))

    def texts(self) -> Texts:
        # pandas turns whole-number ids into floats when one is missing; Arrow would write 1e+10.
        whole = self.integers()
        return Texts.of((self.array if whole is None else to_arrow(whole)).cast(pa.string()))

    def integers(self) -> Vector | None:
        """If every cell is a whole number of 64 bits."""
        with suppress(pa.ArrowInvalid):
            if not self.array.null_count:
                is_int64 = pa.types.is_int64(self.array.type)
                return to_numpy(self.array if is_int64 else self.array.cast(pa.int64()))
        return None

    def distinct(self) -> tuple[Vector, Texts]:
        coded = self.array.dictionary_encode(null_encoding="encode")
        return to_numpy(coded.indices), Numbers(coded.dictionary).texts()

    def are_numbers(self) -> Vector:
        if not self.array.null_count and pa.types.is_integer(self.array.type):
            return np.ones(len(self), bool)
        return to_numpy(pc.and_kleene(self.array.is_valid(), pc.is_finite(self.array)))

    are_ids = are_numbers

    def are_empty(self) -> Vector:
        return ~self.are_numbers()


type Cells = Texts | Numbers


def cells(column: pa.Array | Cells, are_ids: bool) -> Cells:
    """Texts lose the white space around them. Ids are counted soonest as numbers."""
    found = _converted(column) if isinstance(column, pa.Array) else column
    if isinstance(found, Numbers):
        return found
    return found.numbers if are_ids and found.numbers else found.trimmed()


def _converted(column: pa.Array) -> Cells:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    kind = column.type
    if pa.types.is_boolean(kind) or pa.types.is_float16(kind):
        return Numbers(column.cast(pa.float32()))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return Numbers(column)
    if pa.types.is_fixed_size_binary(kind) or pa.types.is_binary(kind):
        coded = column.dictionary_encode()
        spelt = texts([value.hex() for value in coded.dictionary.to_pylist()])
        return Texts.of(spelt.take(coded.indices))
    return Texts.of(column.cast(pa.string()))


def matches(values: pa.Array, pattern: str) -> Vector:
    return to_numpy(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def _distinct(keys: Vector) -> tuple[Vector, Vector]:
    """Each row's code, and the row in which each code first appears."""
    coded = to_arrow(keys).dictionary_encode()
    codes, firsts = to_numpy(coded.indices), np.full(len(coded.dictionary), len(keys))
    np.minimum.at(firsts, codes, np.arange(len(keys)))
    return codes, firsts


def _mixed(words: Vector) -> Vector:
    mixed = words * MIX
    mixed ^= mixed >> np.uint64(32)
    return mixed


@cache
def _masks(count: int) -> Vector:
    """Row n keeps the first n bytes of `count` words."""
    return (np.tri(8 * count + 1, 8 * count, -1, np.uint8) * np.uint8(255)).view(np.uint64)
