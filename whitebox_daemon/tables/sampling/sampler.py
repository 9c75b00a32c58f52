"""Samples, from any source that can yield its rows with their ids ranked by degree."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.csv

from whitebox_daemon.tables.arrays import texts
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.sampling.selection import exactly, is_nested
from whitebox_daemon.tables.tally import Tally
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Sample, SampleSpec, Shape

CLEAN_COLUMNS = ["user", "item", "rating"]


class Source(Protocol):
    @property
    def shape(self) -> Shape:
        """As last scanned."""

    def fetch[Result](self, spec: SampleSpec, use: Callable[[Iterable[Rows]], Result]) -> Result:
        """Give `use` the candidates of `spec`, tagged with ranks; again, if the table changed."""

    def write(self, batches: Iterable[Rows], folder: Path, native: bool) -> Path: ...


class RowSampler:
    def __init__(self, source: Source, folder: Path, table_path: Path | None = None) -> None:
        self.table_path = table_path
        self._source = source
        self._folder = folder
        self._reserved: tuple[SampleSpec, list[Rows]] | None = None

    def reserve(self, spec: SampleSpec) -> None:
        if not (self._reserved and is_nested(spec, self._reserved[0])):
            self._reserved = None
            self._reserved = spec, self._source.fetch(spec, list)

    def draw(self, spec: SampleSpec) -> Sample:
        if self._reserved and is_nested(spec, self._reserved[0]):
            return self._write(spec, self._reserved[1])
        return self._source.fetch(spec, lambda batches: self._write(spec, batches))

    def _write(self, spec: SampleSpec, batches: Iterable[Rows]) -> Sample:
        tally, native_bytes = Tally(), []

        def counted() -> Iterator[Rows]:
            for rows in exactly(batches, spec, self._source.shape):
                # Ranks tell ids apart as well as hashes do, but 0 marks a free slot.
                tally.add(
                    rows.tagged(*((ids.tags + 1).view(np.uint64) for ids in (rows.user, rows.item)))
                )
                if spec.native:
                    native_bytes.append(rows.extras["native"].nbytes)
                yield rows

        try:
            folder = Path(mkdtemp(dir=self._folder))
            path = self._source.write(counted(), folder, spec.native)
        except OSError as error:
            raise WhiteboxError(f"can't write a sample in {self._folder}: {error}") from None
        for written in folder.rglob("*"):
            written.chmod(0o700 if written.is_dir() else 0o600)
        return Sample(path, tally.shape(), spec, sum(native_bytes) / max(tally.ratings, 1))


def write_clean(batches: Iterable[Rows], folder: Path) -> Path:
    columns = (
        [rows.user.decoded(), rows.item.decoded(), rows.rating.decoded()] for rows in batches
    )
    return write_csv(CLEAN_COLUMNS, columns, folder / "ratings.csv")


def write_csv(names: Sequence[str], batches: Iterable[list[pa.Array]], path: Path) -> Path:
    with path.open("wb") as file:
        file.write(_csv([texts([name]) for name in names]))
        for columns in batches:
            file.write(_csv(columns))
    return path


def _csv(columns: list[pa.Array]) -> pa.Buffer:
    batch = pa.RecordBatch.from_arrays(columns, [""] * len(columns))

    def written(quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
        pyarrow.csv.write_csv(batch, sink, options)
        return sink.getvalue()

    try:
        return written("none")
    except pa.ArrowInvalid:
        # Arrow quotes either every string or none, and Surprise's own reader knows no quotes.
        return written("needed")
