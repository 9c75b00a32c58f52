"""CSV, TSV and other delimited text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from whitebox_daemon.tables.arrays import Vector, texts, to_numpy
from whitebox_daemon.tables.cells import Texts, padded
from whitebox_daemon.tables.columns import Chosen
from whitebox_daemon.tables.files.format import Batch, Extra, Job
from whitebox_daemon.tables.files.quoting import after_last_record, delimiter, fields, regular
from whitebox_daemon.tables.files.records import Records, native_text
from whitebox_daemon.tables.files.structure import SEPARATORS, Structure
from whitebox_daemon.tables.files.text import TextFile
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.sampling.sampler import write_clean
from whitebox_daemon.values.table import Storage


@dataclass(frozen=True)
class Delimited:
    text: TextFile
    structure: Structure

    @property
    def chosen(self) -> Chosen:
        return self.structure.chosen

    @property
    def skip_lines(self) -> int:
        return len(self.structure.top)

    @property
    def form(self) -> str:
        separator = SEPARATORS.get(self.structure.separator, self.structure.separator)
        return f"{separator}-separated, {'with' if self.structure.has_header else 'no'} header"

    @property
    def row_form(self) -> object:
        return self.structure.separator, self.chosen.positions(), len(self.chosen.names)

    @property
    def storage(self) -> Storage:
        chosen, text = self.chosen, self.text
        labels = chosen.user, chosen.item, chosen.rating
        structure = self.structure.separator, self.skip_lines, text.encoding, text.packing
        return Storage("delimited", len(chosen.names), labels, *structure)

    def jobs(self, start: int, stop: int, extra: Extra) -> Iterator[Job]:
        for block in self.text.blocks(
            start, stop, 0 if start else self.skip_lines, after_last_record
        ):
            yield partial(self._parse, block, extra)

    def write(self, batches: Iterable[Rows], path: Path) -> None:
        top = (f"{line}\n" for line in self.structure.top)
        self.text.write_like(path, chain(top, map(native_text, batches)))

    def write_clean(self, batches: Iterable[Rows], folder: Path) -> Path:
        return write_clean(batches, folder)

    def _parse(self, block: bytes, extra: Extra) -> Batch:
        positions = self.chosen.positions(timestamps=extra == "timestamp")
        plain = regular(block, self.structure.separator)
        data = padded(plain)
        is_end = data == ord("\n")
        lines = int(np.count_nonzero(is_end))
        records = (
            (b'"' not in plain and self._directly(data, is_end, lines, positions))
            or self._quickly(plain, lines, positions)
            or self._carefully(plain, positions)
        )
        return Batch(self._without_headers(records, block).checked(block, extra == "native"), lines)

    def _misfit(self, count: int) -> str:
        return f"it has {count} field{'s' * (count != 1)}, not {len(self.chosen.names)}"

    def _directly(
        self, data: Vector, is_end: Vector, lines: int, positions: dict[str, int]
    ) -> Records | None:
        """Without quotes, and with all its fields on every line, a block needs no parsing."""
        width = len(self.chosen.names)
        mark = ord(delimiter(self.structure.separator))
        is_end |= data == mark
        [ends] = is_end.nonzero()
        if len(ends) != lines * width or (data[ends[width - 1 :: width]] != ord("\n")).any():
            return None
        columns = {}
        for role, at in positions.items():
            before = ends[at - 1 :: width] if at else np.append(-1, ends[width - 1 : -1 : width])
            starts = before + 1
            columns[role] = Texts(data, starts, ends[at::width] - starts)
        return Records(columns, {})

    def _quickly(self, block: bytes, lines: int, positions: dict[str, int]) -> Records | None:
        """Arrow's parser, whose answer is taken only if it found one record on each line."""
        mark = delimiter(self.structure.separator)
        needed = max(self.chosen.positions(timestamps=False).values()) + 1
        malformed: dict[int, str] = {}

        def on_misfit(row: pyarrow.csv.InvalidRow) -> str:
            too_many = row.actual_columns > row.expected_columns and not row.text.endswith(mark)
            if (too_many or row.actual_columns < needed) and row.text.strip(f"{mark} \t\x1a"):
                malformed[row.number - 1] = self._misfit(row.actual_columns)
                return "skip"
            return "error"

        names = [str(at) for at in range(len(self.chosen.names))]
        wanted = sorted({names[at] for at in positions.values()})
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=mark,
                    quote_char='"' if b'"' in block else False,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_misfit,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                ),
            )
        except pa.ArrowInvalid:
            return None
        last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
        if not len(table) or len(table) + len(malformed) != lines or last_line.count(b'"') % 2:
            return None
        columns = {role: Texts.of(table[names[at]].chunk(0)) for role, at in positions.items()}
        starts = np.delete(np.arange(lines), list(malformed)) if malformed else None
        return Records(columns, malformed, starts)

    def _carefully(self, block: bytes, positions: dict[str, int]) -> Records:
        """For fields that span lines, unclosed quotes, and rows that leave out spare columns."""
        width = len(self.chosen.names)
        needed = max(self.chosen.positions(timestamps=False).values()) + 1
        rows, spans, malformed = [], [], {}
        for start, end, row in fields(block.decode(), delimiter(self.structure.separator)):
            if row is None:
                malformed[start] = "a quote is not closed"
            elif len(row) >= needed and not "".join(row[width:]).strip():
                rows.append(row + [""] * (width - len(row)))
                spans.append((start, end))
            elif "".join(row).strip(" \t\x1a"):
                malformed[start] = self._misfit(len(row))
        columns = {
            role: Texts.of(texts([row[at] for row in rows])) for role, at in positions.items()
        }
        starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
        return Records(columns, malformed, starts, ends)

    def _without_headers(self, records: Records, block: bytes) -> Records:
        """Files joined with `cat` repeat their header."""
        if not self.structure.has_header:
            return records
        repeated = []
        for role in ("item", "user"):
            column, name = (
                records.columns[role].texts(),
                self.chosen.names[getattr(self.chosen, role)],
            )
            if name.encode()[-1:] not in block or not column.any_ends_with(name):
                return records
            values = pc.utf8_trim(column.strings(), " \ufeff")
            repeated.append(to_numpy(pc.equal(values, texts([name])[0])))
        return records.without(repeated[0] & repeated[1])
