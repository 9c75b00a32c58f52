"""Reading a lake table's current rows for the scan, for samples, the back-fill and the subsets."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa

from whitebox_daemon.tables.columns import choose_columns
from whitebox_daemon.tables.files.backfill import backfill
from whitebox_daemon.tables.files.batches import in_order
from whitebox_daemon.tables.files.counting import Counting
from whitebox_daemon.tables.files.format import Batch, Extra, Job, named_labels
from whitebox_daemon.tables.files.row_cache import RowCache
from whitebox_daemon.tables.files.subsets import count_subsets
from whitebox_daemon.tables.lake.folders import DELTA, HUDI, Lake
from whitebox_daemon.tables.lake.version import Version, explained
from whitebox_daemon.tables.rejects import refuse_if_implausible, refuse_if_too_many
from whitebox_daemon.tables.rows import Rows, check_rows
from whitebox_daemon.tables.sampling.sampler import write_clean
from whitebox_daemon.tables.sampling.selection import candidates
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Reading
from whitebox_daemon.tables.tally import Tally
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, SampleSpec, Shape, Storage

_EXAMPLE_ROWS = 100


class LakeSource:
    def __init__(self, lake: Lake, settings: TableSettings, keep_rows: bool) -> None:
        self._lake = lake
        self._settings = settings
        self._open = partial(_Scan, lake, settings, keep_rows)
        self._scan: _Scan | None = None

    @property
    def shape(self) -> Shape:
        return self._scan.shape if self._scan else self.scan()

    def reading(self) -> Reading:
        chosen = self._on_one_version(lambda scan: scan.chosen)
        return Reading(f"{self._lake.format.name} table", chosen.described())

    def scan(self) -> Shape:
        if self._scan and self._scan.signs != self._lake.signs_of_change():
            self._scan = None
        shape, chosen = self._on_one_version(lambda scan: (scan.shape, scan.chosen))
        share = self._settings.max_rejected_share
        refuse_if_too_many(shape.ratings, shape.rejected_rows, shape.first_rejected, share)
        refuse_if_implausible(self._lake.folder, shape, chosen)
        return shape

    def backfill(self, points: int) -> tuple[DatedShape, ...]:
        def earlier_shapes(scan: _Scan) -> tuple[DatedShape, ...]:
            if scan.chosen.timestamp is None:
                return ()
            batches = partial(scan.ranked, SampleSpec(), "timestamp")
            return backfill(batches, scan.shape, points, self._settings.time_format)

        return self._on_one_version(earlier_shapes)

    def subsets(self) -> Subsets:
        def counted(scan: _Scan) -> Subsets:
            if not scan.shape.ratings:
                return Subsets(scan.shape)
            is_dated, time_format = scan.chosen.timestamp is not None, self._settings.time_format
            batches = partial(scan.ranked, SampleSpec(), "timestamp" if is_dated else None)
            return count_subsets(batches, scan.tally, scan.shape, is_dated, time_format)

        return self._on_one_version(counted)

    def fetch[Result](self, spec: SampleSpec, use: Callable[[Iterable[Rows]], Result]) -> Result:
        extra: Extra = "native" if spec.native else None
        return self._on_one_version(lambda scan: use(scan.ranked(spec, extra)))

    def write(self, batches: Iterable[Rows], folder: Path, native: bool) -> Path:
        if not native:
            return write_clean(batches, folder)
        assert self._scan
        version, top = self._scan.version, folder / "ratings"
        parts = [pa.RecordBatch.from_struct_array(rows.extras["native"]) for rows in batches]
        top.mkdir()
        version.write_sample(pa.Table.from_batches(parts, version.schema), top)
        return top

    def _on_one_version[Result](self, use: Callable[[_Scan], Result]) -> Result:
        signs = self._scan.signs if self._scan else self._lake.signs_of_change()
        try:
            self._scan = self._scan or self._open()
            return use(self._scan)
        except WhiteboxError:
            # A commit may have been half written, or a clean-up have taken the version's files.
            self._scan = None
            if signs == self._lake.signs_of_change():
                raise
        self._scan = self._open()
        return use(self._scan)


class _Scan:
    """One version of the table, which is counted on first use."""

    def __init__(self, lake: Lake, settings: TableSettings, keep_rows: bool) -> None:
        self._lake, self._settings = lake, settings
        self._cache = RowCache() if keep_rows else None
        self.signs = lake.signs_of_change()
        with explained(lake):
            self.version = _newest_version(lake)
        names = self.version.own_names
        first = next(self._batches(names), None)
        columns = map(_examples, first.slice(0, _EXAMPLE_ROWS).columns) if first else ()
        try:
            self.chosen = choose_columns(names, list(zip(*columns, strict=True)), settings.columns)
        except WhiteboxError as error:
            raise WhiteboxError(f"{lake.folder}: {error}") from None

    @cached_property
    def tally(self) -> Tally:
        tally = Tally()
        Counting(tally, self._settings, self._cache).add(self._jobs(None), self._lake.folder, "row")
        tally.settle()
        return tally

    @cached_property
    def shape(self) -> Shape:
        shape, sizes = self.tally.shape(), self.version.file_sizes
        if not (shape.ratings and sum(sizes)):
            return shape
        storage = Storage(
            "parquet",
            len(self.version.schema),
            named_labels(self.chosen),
            row_bytes=sum(sizes) / (shape.ratings + shape.rejected_rows),
        )
        return replace(shape, storage=storage)

    def ranked(self, spec: SampleSpec, extra: Extra) -> Iterator[Rows]:
        tally, shape = self.tally, self.shape
        return (candidates(tally.ranked(rows), spec, shape) for rows in self._rows(extra))

    def _rows(self, extra: Extra) -> Iterator[Rows]:
        cached = self._cache
        if cached and cached.is_whole and extra in (None, "native" if cached.native else None):
            yield from cached.batches
            return
        # Trials draw many samples with every column, so cache the rows of the first.
        is_worth = extra == "native" and (not cached or cached.is_whole)
        cache = RowCache(native=True) if is_worth else None
        for rows in in_order(partial(_accepted, job) for job in self._jobs(extra)):
            if cache:
                cache.add(rows)
            yield rows
        if cache and (cache.is_whole or not cached):
            self._cache = cache

    def _jobs(self, extra: Extra) -> Iterator[Job]:
        positions = self.chosen.positions(timestamps=extra == "timestamp")
        names = {role: self.chosen.names[at] for role, at in positions.items()}
        wanted = self.version.schema.names if extra == "native" else dict.fromkeys(names.values())
        for batch in self._batches(list(wanted)):
            columns = {role: batch[name] for role, name in names.items()}
            if extra == "native":
                columns["native"] = batch.to_struct_array()
            yield partial(self._checked, columns)

    def _checked(self, columns: dict[str, pa.Array]) -> Batch:
        try:
            return Batch(check_rows(columns), len(columns["user"]))
        except pa.ArrowNotImplementedError:
            raise WhiteboxError(
                f"{self._lake.folder}: ids and ratings must be plain values; "
                "pick others with `columns`"
            ) from None

    def _batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        """With the table's own types, however each file has stored them."""
        schema = pa.schema(map(self.version.schema.field, names))
        with explained(self._lake):
            for batch in filter(len, self.version.batches(names)):
                yield batch.select(names).cast(schema)


def _accepted(job: Job) -> Rows:
    return job().checked.rows


def _newest_version(lake: Lake) -> Version:
    if lake.format == DELTA:
        from whitebox_daemon.tables.lake.delta import Delta

        return Delta(lake)
    if lake.format == HUDI:
        from whitebox_daemon.tables.lake.hudi import Hudi

        return Hudi(lake)
    from whitebox_daemon.tables.lake.iceberg import Iceberg

    return Iceberg(lake)


def _examples(column: pa.Array) -> list[str]:
    with suppress(pa.ArrowException):
        return [value or "" for value in column.cast(pa.string()).to_pylist()]
    return [""] * len(column)
