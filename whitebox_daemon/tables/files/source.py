"""Reading a table's files for the scan, for samples, the back-fill and the subsets.

A result is used only if the bytes that it came from are unchanged when reading ends.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from whitebox_daemon.tables.files import checkpoint
from whitebox_daemon.tables.files.batches import in_order
from whitebox_daemon.tables.files.format import Extra, Job
from whitebox_daemon.tables.files.layouts.layout import Layout
from whitebox_daemon.tables.files.parts import list_parts, unreadable
from whitebox_daemon.tables.files.recognize import Ready
from whitebox_daemon.tables.files.row_cache import RowCache
from whitebox_daemon.tables.files.scan import Rewritten, Scan
from whitebox_daemon.tables.files.text import LineTooLong
from whitebox_daemon.tables.rejects import refuse_if_implausible, refuse_if_too_many
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.sampling.joining import joined
from whitebox_daemon.tables.sampling.sampler import write_clean
from whitebox_daemon.tables.sampling.selection import candidates
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Reading
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, SampleSpec, Shape, UnevenParts

_ATTEMPTS = 3


class FileSource:
    def __init__(
        self, path: Path, settings: TableSettings, cache_dir: Path | None, keep_rows: bool
    ) -> None:
        self._path = path
        self._settings = settings
        self._cache_dir = cache_dir
        self._keep_rows = keep_rows
        self._scan: Scan | None = None

    @property
    def shape(self) -> Shape:
        return self._scan.shape() if self._scan else self.scan()

    def reading(self) -> Reading:
        scan = self._scan or self._new_scan(checkpoint.Checkpoint())
        try:
            first = scan.first()
        except OSError as error:
            raise unreadable(self._path, error) from None
        if first is None:
            return Reading("empty", {})
        found, text = first.format, first.format.text
        notes = [found.form, *((text.encoding, text.packing) if text else ())]
        notes = [f"workbook, {found.form}"] if text and text.sheet is not None else notes
        notes.append(f"{len(scan.parts)} parts" if len(scan.parts) > 1 else None)
        return Reading(", ".join(filter(None, notes)), found.chosen.described())

    def scan(self) -> Shape:
        if self._scan and self._scan.parts != list_parts(self._path):
            self._scan = None
        shape = self._consistently(Scan.shape)
        share = self._settings.max_rejected_share
        refuse_if_too_many(shape.ratings, shape.rejected_rows, shape.first_rejected, share)
        if first := self._scan and self._scan.first():
            refuse_if_implausible(self._path, shape, first.format.chosen)
        return shape

    def backfill(self, points: int) -> tuple[DatedShape, ...]:
        from whitebox_daemon.tables.files.backfill import backfill

        def earlier_shapes(scan: Scan) -> tuple[DatedShape, ...]:
            first = scan.first()
            if not first or first.format.chosen.timestamp is None:
                return ()
            batches = partial(self._ranked, scan, SampleSpec(), "timestamp")
            return backfill(batches, scan.shape(), points, self._settings.time_format)

        return self._consistently(earlier_shapes)

    def subsets(self) -> Subsets:
        from whitebox_daemon.tables.files.subsets import count_subsets

        def counted(scan: Scan) -> Subsets:
            first, shape, tally = scan.first(), scan.shape(), scan.checkpoint.tally
            if not (first and shape.ratings):
                return Subsets(shape)
            is_dated = first.format.chosen.timestamp is not None
            batches = partial(self._ranked, scan, SampleSpec(), "timestamp" if is_dated else None)
            return count_subsets(batches, tally, shape, is_dated, self._settings.time_format)

        return self._consistently(counted)

    def fetch[Result](self, spec: SampleSpec, use: Callable[[Iterable[Rows]], Result]) -> Result:
        extra: Extra = "native" if spec.native else None
        return self._consistently(lambda scan: use(self._ranked(scan, spec, extra)))

    def write(self, batches: Iterable[Rows], folder: Path, native: bool) -> Path:
        first = self._scan and self._scan.first()
        if first and native:
            # A script may look for parts by their names, and for columns in their folders' names.
            is_folder, part = self._path.is_dir(), first.part.path
            top = folder / ("ratings" if is_folder else part.name)
            is_split = self._scan and len(self._scan.parts) > 1
            layout = first.format if is_split and isinstance(first.format, Layout) else None
            if layout and layout.write_folder(batches, self._path, top):
                return top
            path = top / part.relative_to(self._path) if is_folder else top
            path.parent.mkdir(parents=True, exist_ok=True)
            first.format.write(batches, path)
            return top
        return first.format.write_clean(batches, folder) if first else write_clean(batches, folder)

    def _consistently[Result](self, use: Callable[[Scan], Result]) -> Result:
        fault = None
        for attempt in range(_ATTEMPTS):
            is_only_look = not (attempt or self._cache_dir or self._keep_rows)
            scan = self._scan or self._new_scan(self._saved(), is_only_look)
            try:
                if scan is not self._scan:
                    scan = self._counted(scan)
                self._scan = scan
                result = use(scan)
                if scan.is_intact():
                    return result
            except (WhiteboxError, OSError, LineTooLong) as error:
                # What looks like damage may be a writer halfway through replacing the file.
                if scan.parts == list_parts(self._path) or str(error) == fault:
                    if isinstance(error, OSError):
                        raise unreadable(Path(error.filename or self._path), error) from None
                    raise
                fault = str(error)
            self._scan = None
        raise WhiteboxError(
            f"{self._path} kept changing while it was read; "
            "have its writer append to it, or replace it less often"
        )

    def _new_scan(self, start: checkpoint.Checkpoint, trusts_still_files: bool = False) -> Scan:
        row_cache = RowCache() if self._keep_rows else None
        return Scan(list_parts(self._path), self._settings, start, row_cache, trusts_still_files)

    @property
    def _settings_key(self) -> str:
        settings = self._settings
        layout = [settings.layout, settings.rows, settings.unrated, settings.sheet]
        text = [settings.separator, settings.header, settings.encoding]
        return repr([settings.columns, *text, *layout])

    def _saved(self) -> checkpoint.Checkpoint:
        if self._cache_dir is None:
            return checkpoint.Checkpoint()
        return checkpoint.load(self._cache_dir, self._settings_key)

    def _counted(self, scan: Scan) -> Scan:
        before = dict(scan.checkpoint.parts)
        try:
            scan.count()
        except Rewritten:
            scan.checkpoint = checkpoint.Checkpoint()
            scan.count()
        if self._cache_dir and scan.checkpoint.parts != before and scan.is_intact():
            checkpoint.save(self._cache_dir, self._settings_key, scan.checkpoint)
        return scan

    def _ranked(self, scan: Scan, spec: SampleSpec, extra: Extra) -> Iterator[Rows]:
        tally, shape = scan.checkpoint.tally, scan.checkpoint.tally.shape()

        def taken(rows: Rows) -> Rows:
            return candidates(tally.ranked(rows), spec, shape)

        def parsed(job: Job) -> tuple[Rows, Rows]:
            rows = job().checked.rows
            return rows, taken(rows)

        cached = scan.row_cache
        if cached and cached.is_whole and extra in (None, "native" if cached.native else None):
            yield from in_order(partial(taken, rows) for rows in cached.batches)
            return
        # Trials draw many samples in the table's own format, so cache the rows of the first.
        row_cache = (
            RowCache(native=True) if extra == "native" and (not cached or cached.is_whole) else None
        )
        for rows, sampled in in_order(partial(parsed, job) for job in _jobs(scan, extra)):
            if row_cache:
                row_cache.add(rows)
            yield sampled
        if row_cache and (row_cache.is_whole or not cached):
            if isinstance((first := scan.first()) and first.format, Layout):
                row_cache.batches = list(joined(row_cache.batches))
            scan.row_cache = row_cache


def _jobs(scan: Scan, extra: Extra) -> Iterator[Job]:
    for part in scan.parts:
        counted = scan.checkpoint.parts.get(str(part.path))
        if counted and (ready := scan.ready(part)):
            if extra == "native":
                _require_alike(ready, scan.first() or ready)
            yield from ready.format.jobs(0, counted.stop, extra)


def _require_alike(ready: Ready, first: Ready) -> None:
    """A native sample is one file, under the first part's header."""
    own, model = ready.format, first.format
    if own.row_form != model.row_form:
        raise UnevenParts(
            f"{ready.part.path} is laid out differently from {first.part.path}; "
            "a script's samples need the same separator and columns in every part"
        )
