"""What a kind of file must offer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from whitebox_daemon.tables.columns import Chosen
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.rows import Checked, Rows
from whitebox_daemon.values.table import Storage

Extra = Literal["timestamp", "native"] | None
Job = Callable[[], "Batch"]


@dataclass(frozen=True)
class Batch:
    checked: Checked
    """Its first rejected row is given as a line, counted from 0 within the batch."""
    lines: int


def named_labels(chosen: Chosen) -> tuple[str, str, str | None]:
    rating = None if chosen.rating is None else chosen.names[chosen.rating]
    return chosen.names[chosen.user], chosen.names[chosen.item], rating


class Format(Protocol):
    """One file, recognized."""

    @property
    def text(self) -> TextFile | None: ...

    @property
    def chosen(self) -> Chosen: ...

    @property
    def form(self) -> str: ...

    @property
    def skip_lines(self) -> int: ...

    @property
    def row_form(self) -> object:
        """Equal for files whose rows can stand in one file."""

    @property
    def storage(self) -> Storage:
        """Without its sizes, which are the whole table's."""

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        """Read in order; the jobs then run on any thread."""

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        """Write rows that were read with `native`, as this file has them."""

    def write_clean(self, batches: Iterable[Rows], folder: Path) -> Path: ...
