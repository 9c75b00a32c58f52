"""JSON by columns, as pandas' `to_json` writes by default: {"user": {"0": 7, ...}, "item": ...}."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from whitebox_daemon.tables.files.layouts.json_files.cursor import is_container, members_of
from whitebox_daemon.tables.files.layouts.json_files.document import (
    Document,
    JsonLayout,
    Native,
    Record,
    choose_among,
)
from whitebox_daemon.tables.files.layouts.layout import natives
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.settings import Columns
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

MAX_COLUMNS = 50
"""Each is read from a place of its own in the file."""


@dataclass(frozen=True)
class JsonColumns(JsonLayout):
    has_keys: bool
    form = "JSON by columns"

    @property
    def storage(self) -> Storage:
        return self._storage("columns")

    def _records(self, native: bool) -> Iterator[tuple[Record, Native]]:
        every = range(len(self.chosen.names))
        positions = every if native else sorted(self.chosen.positions().values())
        names = [self.chosen.names[at] for at in positions]
        for members in zip_longest(*map(self.document.members, positions)):
            if None in members or len({key for key, _ in members}) > 1:
                raise WhiteboxError(
                    f"{self.document.file.path}: its columns have different rows; write it again"
                )
            texts = tuple(self.document.dumped(v, key, 1) for key, v in members) if native else ()
            yield {name: value for name, (_, value) in zip(names, members, strict=True)}, texts

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        held, brackets = list(batches), "{{{}}}" if self.has_keys else "[{}]"
        columns = (
            json.dumps(name) + ":" + brackets.format(",".join(str(r[at]) for r in natives(held)))
            for at, name in enumerate(self.chosen.names)
        )
        self.document.write(columns, path)


def are_columns(outline: dict[str, Any]) -> bool:
    """Whether all members have the same rows, which users with their items seldom have."""
    if not (1 < len(outline) <= MAX_COLUMNS and all(map(is_container, outline.values()))):
        return False
    first, *others = ([key for key, _ in members_of(each)] for each in outline.values())
    return all(keys == first for keys in others)


def recognize(document: Document, outline: dict[str, Any], wanted: Columns) -> JsonColumns:
    columns = [[value for _, value in members_of(each)] for each in outline.values()]
    records = [dict(zip(outline, row, strict=True)) for row in zip(*columns, strict=True)]
    has_keys = isinstance(next(iter(outline.values())), dict)
    return JsonColumns(choose_among(records, wanted), document, has_keys)
