"""JSON Lines: one object per line."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa

from whitebox_daemon.tables.arrays import texts, to_arrow
from whitebox_daemon.tables.columns import Chosen, choose_columns
from whitebox_daemon.tables.files.format import Batch, Extra, Job
from whitebox_daemon.tables.files.records import Records, native_text
from whitebox_daemon.tables.files.text import TextFile, after_last_line
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.sampler import write_clean
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.errors import WhiteboxError

_UNREADABLE = (msgspec.DecodeError, RecursionError)


@dataclass(frozen=True)
class JsonLines:
    text: TextFile
    chosen: Chosen
    form = row_form = "JSON Lines"
    skip_lines = 0

    @classmethod
    def recognize(cls, text: TextFile, lines: Sequence[str], wanted: Columns) -> Self:
        objects = []
        for line in lines:
            try:
                objects.append(msgspec.json.decode(line, type=dict))
            except _UNREADABLE:
                continue
        if not objects:
            raise WhiteboxError("it is JSON but not JSON Lines; put one object on each line")
        names = list(dict.fromkeys(name for found in objects for name in found))
        rows = [[_spelt(found.get(name)) for name in names] for found in objects]
        return cls(text, choose_columns(names, rows, wanted))

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        for block in self.text.blocks(start, stop, 0, after_last_line):
            yield partial(self._parse, block, extra)

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        self.text.write_like(path, map(native_text, batches))

    def write_clean(self, batches: Iterable[Rows], folder: Path) -> Path:
        return write_clean(batches, folder)

    def _parse(self, block: bytes, extra: Extra) -> Batch:
        positions = self.chosen.positions(timestamps=extra == "timestamp")
        decoder = _decoder(tuple((role, self.chosen.names[at]) for role, at in positions.items()))
        lines = block.count(b"\n")
        try:
            objects, starts, malformed = decoder.decode_lines(block), None, {}
        except _UNREADABLE:
            objects = []
        if len(objects) != lines:
            objects, starts, malformed = _line_by_line(decoder, block)
        columns = {role: _column(list(map(attrgetter(role), objects))) for role in positions}
        records = Records(columns, malformed, starts)
        return Batch(records.checked(block, extra == "native", skip_empty=False), lines)


@cache
def _decoder(keys: tuple[tuple[str, str], ...]) -> msgspec.json.Decoder[Any]:
    fields = [(role, int | float | str | bool | None, None) for role, _ in keys]
    return msgspec.json.Decoder(msgspec.defstruct("Rating", fields, rename=dict(keys), gc=False))


def _line_by_line(
    decoder: msgspec.json.Decoder[Any], block: bytes
) -> tuple[list[Any], Any, dict[int, str]]:
    objects, starts, malformed = [], [], {}
    for at, line in enumerate(block.split(b"\n")):
        try:
            if line.strip():
                objects.append(decoder.decode(line))
                starts.append(at)
        except _UNREADABLE:
            malformed[at] = "it is not a JSON object with plain values"
    return objects, np.array(starts, np.int64), malformed


def _column(values: list[Any]) -> pa.Array:
    """Arrow's own JSON reader fails on a column that is 7 in one line and "7" in the next."""
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    indices = np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
    return pa.DictionaryArray.from_arrays(to_arrow(indices), texts(list(map(_spelt, codes))))


def _spelt(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)
