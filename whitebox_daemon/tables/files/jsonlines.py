"""JSON Lines: one object per line.

Arrow's own JSON reader fails on a column that is 7 in one line and "7" in the next.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter, methodcaller
from pathlib import Path
from typing import Any, Self, TypedDict

import msgspec
import numpy as np

from whitebox_daemon.tables.arrays import coded, spelt
from whitebox_daemon.tables.columns import Chosen, choose_columns
from whitebox_daemon.tables.files.format import Batch, Extra, Job, named_labels
from whitebox_daemon.tables.files.json_pattern import values_by_key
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
        others = [name for role, name in names.items() if role not in ("user", "item")]
        if values := values_by_key(block, [names["user"], names["item"]], others):
            records = Records({role: values[name] for role, name in names.items()}, {})
            lines = len(values[names["user"]])
        else:
            lines = block.count(b"\n")
            records = _decoded(block, lines, names)
        return Batch(records.checked(block, extra == "native", skip_empty=False), lines)


def _decoded(block: bytes, lines: int, names: dict[str, str]) -> Records:
    keys = tuple(dict.fromkeys(names.values()))
    decoder, getters = _decoder(keys)
    malformed: dict[int, str] = {}
    try:
        objects, starts = decoder.decode_lines(block), None
    except _UNREADABLE:
        objects = []
    if len(objects) != lines:
        objects, starts, malformed = _line_by_line(decoder, block)
    columns = {role: coded(list(map(getters[key], objects))) for role, key in names.items()}
    return Records(columns, malformed, starts)


@cache
def _decoder(keys: tuple[str, ...]) -> tuple[msgspec.json.Decoder[Any], dict[str, Any]]:
    """With a getter for each key. Other keys are skipped without building their values."""
    plain: Any = int | float | str | bool | None
    fields = [(f"key{at}", plain, msgspec.field(default=None, name=k)) for at, k in enumerate(keys)]
    try:
        decoder = msgspec.json.Decoder(msgspec.defstruct("Rating", fields, gc=False))
    except ValueError:
        # A struct is quicker than a dict, but takes no key with a quote or a backslash.
        rating = TypedDict("rating", dict.fromkeys(keys, plain), total=False)  # type: ignore[misc]
        return msgspec.json.Decoder(rating), {key: methodcaller("get", key) for key in keys}
    return decoder, {key: attrgetter(f"key{at}") for at, key in enumerate(keys)}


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
