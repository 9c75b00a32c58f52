"""A JSON array of ratings, each an object or an array; or an object of them, by row number."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from whitebox_daemon.tables.columns import known_names
from whitebox_daemon.tables.files.layouts.json_files.cursor import members_of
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


@dataclass(frozen=True)
class JsonRecords(JsonLayout):
    has_header: bool

    @property
    def form(self) -> str:
        return f"JSON {'array' if self.document.opener == '[' else 'object'} of ratings"

    @property
    def storage(self) -> Storage:
        chosen = self.chosen
        positions = chosen.user, chosen.item, chosen.rating
        is_array = self.document.opener == "["
        return self._storage(
            "records", positions=positions, header=self.has_header, is_array=is_array
        )

    def _records(self, native: bool) -> Iterator[tuple[Record, Native]]:
        document, names = self.document, self.chosen.names
        for key, value in islice(document.members(), self.has_header, None):
            yield as_record(value, names), (document.dumped(value, key),) if native else ()

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        held, header = list(batches), [self.document.dumped(self.chosen.names)] * self.has_header
        members = (str(text) for (text,) in natives(held))
        self.document.write(chain(header, members), path, sum(map(len, held)))


def as_record(value: Any, names: Sequence[str]) -> Record:
    if isinstance(value, list):
        return dict(zip(names, value, strict=False))
    return value if isinstance(value, dict) else {}


def recognize(document: Document, outline: Any, names: Any, wanted: Columns) -> JsonRecords:
    """`names` are those that stand beside an array of arrays, if any do."""
    values = [value for _, value in members_of(outline)]
    first = values[0] if isinstance(values[0], list) else []
    has_header = all(isinstance(each, str) for each in first) and known_names(first, wanted) > 1
    widths = {len(value) for value in values if isinstance(value, list)}
    if len(widths) > 2 and wanted.item is None:
        raise WhiteboxError(
            "its arrays differ in length; if each is one rating, set `columns`, and if each is "
            "a user's items, save them as an object with a key for each user"
        )
    names = first if has_header else names
    positions = [f"column {at + 1}" for at in range(max(widths, default=0))]
    spelt_names = list(map(str, names)) if isinstance(names, list) else positions
    records = [as_record(value, spelt_names) for value in values[has_header:]]
    chosen = choose_among(records, wanted, named=not widths or spelt_names is not positions)
    return JsonRecords(chosen, document, has_header)
