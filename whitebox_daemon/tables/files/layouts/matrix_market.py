"""Matrix Market. SciPy parses it a block at a time, each under a header of its own."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io

from whitebox_daemon.tables.files.format import Batch, Extra, Job
from whitebox_daemon.tables.files.layouts.layout import chosen_sides
from whitebox_daemon.tables.files.layouts.matrix import NAMES, Matrix, collected
from whitebox_daemon.tables.files.text import LineTooLong, TextFile, after_last_line, too_long
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Storage

_UNREADABLE = (ValueError, OverflowError, RuntimeError)
_BLANK_LINES = re.compile(rb"\n\s*\n")


@dataclass(frozen=True)
class MatrixMarket(Matrix):
    file: TextFile
    top_lines: int
    size: tuple[int, int]
    entries: int
    is_dense: bool
    field: str
    symmetry: str

    @property
    def form(self) -> str:
        return f"Matrix Market, a row for each {self._outer}"

    @property
    def storage(self) -> Storage:
        return Storage("matrix_market", 3, self._labels, packing=self.file.packing)

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        seen = 0
        try:
            for block in self.file.blocks(0, stop, self.top_lines, after_last_line):
                if body := _BLANK_LINES.sub(b"\n", block).strip():
                    yield partial(self._parse, body, seen, extra)
                    seen += body.count(b"\n") + 1
        except LineTooLong:
            raise too_long(self.file.path, self.top_lines + seen + 1) from None
        if seen != self.entries:
            raise WhiteboxError(
                f"{self.file.path} has {seen:,} entries, and its size line says {self.entries:,}; "
                "write it again"
            )

    def _parse(self, body: bytes, before: int, extra: Extra) -> Batch:
        count, field = body.count(b"\n") + 1, "pattern" if self.field == "pattern" else "real"
        header = f"coordinate {field} {self.symmetry}\n{self.size[0]} {self.size[1]} {count}"
        header = f"array real general\n{count} 1" if self.is_dense else header
        source = io.BytesIO(b"%%%%MatrixMarket matrix %s\n%s\n" % (header.encode(), body))
        try:
            matrix = scipy.io.mmread(source, spmatrix=False)
        except _UNREADABLE as error:
            line = re.match(r"Line (\d+)", str(error))
            raise WhiteboxError(
                f"{self.file.path}: entry {before + (int(line[1]) - 2 if line else 1):,} is not "
                "numbers, or lies outside the matrix, whose rows and columns count from 1; mend it"
            ) from None
        if not self.is_dense:
            return self._entries(matrix.row + 1, matrix.col + 1, matrix.data, extra)
        rated = np.flatnonzero(np.nan_to_num(matrix))
        columns, rows = np.divmod(before + rated, self.size[0])
        return self._entries(rows + 1, columns + 1, matrix[rated, 0], extra)

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        dtype = np.int64 if "integer" in self.field else np.float64
        matrix, written = collected(batches, dtype, 1, compact=self.is_dense), io.BytesIO()
        matrix = matrix.toarray() if self.is_dense else matrix
        field = "pattern" if self.field == "pattern" else None
        scipy.io.mmwrite(written, matrix, field=field, symmetry="general")
        self.file.write_like(path, [written.getvalue().decode()])


def recognize(text: TextFile, lines: Sequence[str], banner: int, settings: TableSettings) -> Matrix:
    below = enumerate(lines[banner + 1 :], banner + 1)
    size_at = next((at for at, line in below if line.strip()[:1] not in ("", "%")), banner)
    try:
        header = io.BytesIO(f"{lines[banner].strip()}\n{lines[size_at]}\n".encode())
        rows, columns, entries, form, field, symmetry = scipy.io.mminfo(header)
    except _UNREADABLE:
        raise WhiteboxError("its Matrix Market header or size line is wrong; mend it") from None
    if field == "complex" or (form == "array" and symmetry != "general"):
        raise WhiteboxError(f"a {form} {field} {symmetry} matrix holds no ratings; check the path")
    names = NAMES[: 2 if field == "pattern" else 3]
    chosen = chosen_sides(names, settings.rows or "users", settings)
    kind = form == "array", field, symmetry
    return MatrixMarket(chosen, text, size_at + 1, (rows, columns), entries, *kind)
