"""What every layout shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import pyarrow as pa

from whitebox_daemon.tables.arrays import Vector
from whitebox_daemon.tables.columns import Chosen
from whitebox_daemon.tables.files.format import Batch, Extra, Job
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.rows import Rows, check_rows
from whitebox_daemon.tables.sampling.sampler import write_clean
from whitebox_daemon.tables.settings import Side, TableSettings
from whitebox_daemon.values.table import Storage


@dataclass(frozen=True)
class Layout(ABC):
    """A `Format` whose ratings must be taken out of rows, lists or blocks."""

    chosen: Chosen
    can_be_parts: ClassVar[bool] = True
    """False where ids are positions in the file, which another file would use again."""

    @property
    def text(self) -> TextFile | None:
        """Only where the file is read by lines, and so may be appended to."""
        return None

    @property
    def skip_lines(self) -> int:
        return 0

    @property
    def row_form(self) -> object:
        return self.form

    @property
    @abstractmethod
    def form(self) -> str: ...

    @property
    @abstractmethod
    def storage(self) -> Storage: ...

    @abstractmethod
    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]: ...

    @abstractmethod
    def write(self, batches: Iterable[Rows], path: Path) -> None: ...

    def write_clean(self, batches: Iterable[Rows], folder: Path) -> Path:
        return write_clean(batches, folder)

    def write_folder(self, batches: Iterable[Rows], table: Path, folder: Path) -> bool:
        """For a table of several files. False, with `batches` unread, if one file will do."""
        return False

    def for_later_parts(self, settings: TableSettings) -> TableSettings:
        return settings

    @property
    def _outer(self) -> str:
        """What a row, a list or a block stands for."""
        return "user" if self.chosen.user == 0 else "item"

    @property
    def _labels(self) -> tuple[int, int, int | None]:
        return self.chosen.user, self.chosen.item, self.chosen.rating

    def _batch(
        self,
        columns: dict[int, pa.Array],
        native: dict[str, pa.Array] | None,
        lines: int,
        line_of: Vector | None = None,
    ) -> Batch:
        """`columns` are keyed by position in `chosen`, and `line_of` has each rating's line."""
        roles = {role: columns[at] for role, at in self.chosen.positions().items() if at in columns}
        if "timestamp" in roles:
            # Many ratings share a date, and reading one is slow.
            roles["timestamp"] = roles["timestamp"].dictionary_encode()
        if native:
            roles["native"] = pa.StructArray.from_arrays(list(native.values()), list(native))
        checked = check_rows(roles)
        if checked.first_rejected and line_of is not None:
            row, reason = checked.first_rejected
            checked = replace(checked, first_rejected=(int(line_of[row]), reason))
        return Batch(checked, lines)


def chosen_sides(names: tuple[str, ...], rows: Side, settings: TableSettings) -> Chosen:
    """`names` say where the outer id, the inner id and any rating are."""
    is_rated = len(names) > 2 and not settings.columns.lack("rating")
    user = int(rows == "items")
    return Chosen(names, user, 1 - user, 2 if is_rated else None, None)


def natives(batches: Iterable[Rows]) -> Iterator[tuple[str | int, ...]]:
    """The `native` fields of each rating."""
    for rows in batches:
        yield from zip(*(each.to_pylist() for each in rows.extras["native"].flatten()), strict=True)
