"""Parsed rows held in memory, so that the next sample need not read the files again."""

from dataclasses import dataclass, field

from whitebox_daemon.tables.rows import Rows

_MAX_BYTES = 512 << 20
"""A larger table is not cached at all."""


@dataclass
class RowCache:
    native: bool = False
    batches: list[Rows] = field(default_factory=list)
    _bytes: int = 0

    @property
    def is_whole(self) -> bool:
        return self._bytes <= _MAX_BYTES

    def add(self, rows: Rows) -> None:
        self._bytes += rows.nbytes
        self.batches.append(rows)
        if not self.is_whole:
            self.batches.clear()
