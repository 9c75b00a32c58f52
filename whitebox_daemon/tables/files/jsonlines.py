"""JSON Lines: one object per line.

Arrow's own JSON reader fails on a column that is 7 in one line and "7" in the next.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Self, TypedDict

import msgspec
import numpy as np

from whitebox_daemon.tables.arrays import coded, spelt
from whitebox_daemon.tables.columns import Chosen, choose_columns
from whitebox_daemon.tables.files.format import Batch, Extra, Job, named_labels
from whitebox_daemon.tables.files.records import Records, native_text
from whitebox_daemon.tables.files.text import TextFile, after_last_line
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.sampling.sampler import write_clean
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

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
        rows = [[spelt(found.get(name)) for name in names] for found in objects]
        return cls(text, choose_columns(names, rows, wanted))

    @property
    def storage(self) -> Storage:
        columns, labels, text = len(self.chosen.names), named_labels(self.chosen), self.text
        return Storage("jsonlines", columns, labels, encoding=text.encoding, packing=text.packing)

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        for block in self.text.blocks(start, stop, 0, after_last_line):
            yield partial(self._parse, block, extra)

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        self.text.write_like(path, map(native_text, batches))

    def write_clean(self, batches: Iterable[Rows], folder: Path) -> Path:
        return write_clean(batches, folder)

    def _parse(self, block: bytes, extra: Extra) -> Batch:
        positions = self.chosen.positions(timestamps=extra == "timestamp")
        names = {role: self.chosen.names[at] for role, at in positions.items()}
        decoder = _decoder(tuple(names.values()))
        lines = block.count(b"\n")
        malformed: dict[int, str] = {}
        try:
            objects, starts = decoder.decode_lines(block), None
        except _UNREADABLE:
            objects = []
        if len(objects) != lines:
            objects, starts, malformed = _line_by_line(decoder, block)
        columns = {role: coded([o.get(name) for o in objects]) for role, name in names.items()}
        records = Records(columns, malformed, starts)
        return Batch(records.checked(block, extra == "native", skip_empty=False), lines)


@cache
def _decoder(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """Other keys are skipped without building their values."""
    fields = dict.fromkeys(names, int | float | str | bool | None)
    return msgspec.json.Decoder(TypedDict("Rating", fields, total=False))  # type: ignore[operator]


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
