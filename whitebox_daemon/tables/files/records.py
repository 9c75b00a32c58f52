"""The records parsed from a block of text, and the lines that they came from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from whitebox_daemon.tables.arrays import Vector, spans, text_bytes, to_arrow
from whitebox_daemon.tables.cells import Texts, padded
from whitebox_daemon.tables.rows import Checked, Columns, Rows, check_rows


@dataclass(frozen=True)
class Records:
    columns: Columns
    malformed: dict[int, str]
    """Lines that gave no record, and why."""
    starts: Vector | None = None
    """Each record's first line. None when record i is line i."""
    ends: Vector | None = None
    """The line after each record's last. None when no record spans lines."""

    def _lines(self) -> tuple[Vector, Vector]:
        starts = np.arange(len(self.columns["user"])) if self.starts is None else self.starts
        return starts, starts + 1 if self.ends is None else self.ends

    def without(self, unwanted: Vector) -> Self:
        wanted = np.flatnonzero(~unwanted)
        starts, ends = self._lines()
        columns = {
            role: column.take(to_arrow(wanted) if isinstance(column, pa.Array) else wanted)
            for role, column in self.columns.items()
        }
        return type(self)(columns, self.malformed, starts[wanted], ends[wanted])

    def checked(self, block: bytes, native: bool, skip_empty: bool = True) -> Checked:
        """With `native`, each row carries its own text, exactly as `block` has it."""
        columns = {**self.columns, "native": self._texts(block)} if native else self.columns
        checked = check_rows(columns, skip_empty)
        faults = list(self.malformed.items())[:1]
        if checked.first_rejected:
            row, reason = checked.first_rejected
            faults.append((int(self._lines()[0][row]), reason))
        rejected = checked.rejected + len(self.malformed)
        return replace(checked, rejected=rejected, first_rejected=min(faults, default=None))

    def _texts(self, block: bytes) -> pa.Array:
        line_offsets = np.append(0, np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1)
        if self.starts is None:
            return spans(block, line_offsets)
        starts, ends = (line_offsets[lines] for lines in self._lines())
        return Texts(padded(block), starts, ends - starts).strings()


def native_text(rows: Rows) -> str:
    return text_bytes(rows.extras["native"])[0].tobytes().decode()
