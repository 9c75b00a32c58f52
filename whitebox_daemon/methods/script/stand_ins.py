"""Putting a sample where the job looks for its table."""

import os
import shutil
import tempfile
from pathlib import Path

from whitebox_daemon.execution.sandbox.masks import View
from whitebox_daemon.execution.table_access import GIVE_IT_A_SAMPLE
from whitebox_daemon.methods.script.sqlite_sample import SqliteSamples, is_database
from whitebox_daemon.tables.files.parts import Part, list_parts
from whitebox_daemon.tables.lake.folders import lake_at
from whitebox_daemon.tables.sql.sqlite_file import COMPANIONS, companion
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Sample

_MOST_COPIED_PARTS = 64
"""Each takes a mount. The newest few are enough to make a table look changed."""
_MOST_COPIED_SHARE = 0.25
"""Of the disk's free space. A larger table is read where it lies, and keeps its date."""


class StandIns:
    """The job gets copies, which are newer than any cache and which it may change."""

    def __init__(self, table: Path, folder: Path) -> None:
        self._table, self._folder = table, folder
        self._database = SqliteSamples(table, folder) if is_database(table) else None
        self._sample: Sample | None = None
        self._copies: dict[Path, Path] = {}
        self._made: dict[Path, os.stat_result] = {}

    def view(self, sample: Sample) -> View:
        """Raises WhiteboxError if the sample can't take the table's form."""
        if sample.path != self._table and lake_at(self._table) and lake_at(sample.path):
            return self._lake_view(sample)
        try:
            parts = list_parts(self._table)
            if sample != self._sample or any(map(self._was_changed, self._made)):
                self._make(sample, parts)
        except OSError as error:
            raise WhiteboxError(f"can't copy a sample into {self._folder}: {error}") from None
        if self._database:
            journals = (companion(self._table, ending) for ending in COMPANIONS)
            return View(self._copies, list(journals))
        if sample.path == self._table or any(map(Path.is_dir, self._copies)):
            return View(self._copies)
        others = (part.path for part in parts if part.path.resolve() not in self._copies)
        return View(self._copies, _with_emptied({p.parent.resolve() / p.name for p in others}))

    def _lake_view(self, sample: Sample) -> View:
        """The log goes with the files, and Iceberg's names them by the sample's own path."""
        while self._made:
            self._made.popitem()[0].unlink()
        self._sample, copy = None, self._folder / "lake"
        shutil.rmtree(copy, ignore_errors=True)
        sample.path.copy(copy)
        return View({self._table.resolve(): copy, sample.path.resolve(): copy})

    def were_refilled(self) -> bool:
        """Whether the job put so many rows in the sample's place that it is no longer a sample."""
        if self._database or (self._sample and self._sample.path == self._table):
            return False
        return any(copy.stat().st_size > 2 * made.st_size for copy, made in self._made.items())

    def _was_changed(self, copy: Path) -> bool:
        return copy.stat().st_ctime_ns != self._made[copy].st_ctime_ns

    def _make(self, sample: Sample, parts: list[Part]) -> None:
        while self._made:
            copy = self._made.popitem()[0]
            shutil.rmtree(copy) if copy.is_dir() else copy.unlink()
        self._sample, self._copies = None, {}
        for real, source in self._sources(sample, parts).items():
            descriptor, name = tempfile.mkstemp(dir=self._folder)
            os.close(descriptor)
            self._copies[real.resolve()] = copy = Path(name)
            if self._database:
                self._database.write(None if source == self._table else source, copy)
            else:
                copy.unlink()
                source.copy(copy)
            self._made[copy] = copy.stat()
        self._sample = sample

    def _sources(self, sample: Sample, parts: list[Part]) -> dict[Path, Path]:
        """For each part that gets a stand-in, what that is made from."""
        if self._database:
            return {self._table: sample.path}
        if sample.path == self._table:
            newest = sorted(parts, key=lambda part: part.modified_ns)[-_MOST_COPIED_PARTS:]
            room_bytes = _MOST_COPIED_SHARE * shutil.disk_usage(self._folder).free
            fits = sum(part.size for part in newest) <= room_bytes
            return {part.path: part.path for part in newest} if fits else {}
        # A sample is one file, named like the first part that has rows, or a file for each item.
        file, *others = (part.path for part in list_parts(sample.path))
        if others:
            return {self._table: sample.path}
        if sample.path.is_dir():
            return {self._table / file.relative_to(sample.path): file}
        for part in parts:
            if part.size and part.path.name == file.name:
                return {part.path: file}
        raise WhiteboxError(
            f"a sample of {self._table} is CSV, and can't take its place; "
            f"give the table as a plain `path`, or {GIVE_IT_A_SAMPLE}"
        )


def _with_emptied(hidden: set[Path]) -> set[Path]:
    """A job may expect a part in each day's folder, so folders that are left empty go too."""
    pending = hidden
    while pending:
        folders = {path.parent for path in pending}
        pending = {each for each in folders if all(p in hidden for p in each.iterdir())}
        hidden = hidden | pending
    return hidden
