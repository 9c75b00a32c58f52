"""What every kind of source offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, Sampler, Shape

if TYPE_CHECKING:
    from whitebox_daemon.tables.sampling.sampler import Source


@dataclass(frozen=True)
class Reading:
    """How a table is read, for people to check."""

    form: str
    columns: dict[str, str | None]


class Table(ABC):
    exported = False
    """A retrain must first export it, which no forecast covers."""
    local_path: Path | None = None

    @abstractmethod
    def change_token(self) -> str:
        """Cheap, and different whenever the ratings may differ. Take it before the scan."""

    def stored_bytes(self) -> int | None:
        """Cheap, and rising in proportion as rows are added. None where that can't be had."""
        return None

    @abstractmethod
    def reading(self) -> Reading:
        """Look at the first rows only."""

    @abstractmethod
    def scan(self) -> Shape: ...

    @abstractmethod
    def backfill(self, points: int = 48) -> tuple[DatedShape, ...]:
        """The shapes that the table had, by its timestamps, oldest first; none without them."""

    @abstractmethod
    def subsets(self) -> Subsets:
        """Reads the whole table again."""

    @abstractmethod
    def _source(self) -> Source: ...

    @contextmanager
    def sampler(self, folder: Path) -> Iterator[Sampler]:
        """Samples are written under `folder` and removed on exit."""
        from whitebox_daemon.tables.sampling.sampler import RowSampler

        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="samples-", dir=folder) as private:
            yield RowSampler(self._source(), Path(private), self.local_path)

    def close(self) -> None:  # noqa: B027 - files hold nothing open
        """Close any connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
