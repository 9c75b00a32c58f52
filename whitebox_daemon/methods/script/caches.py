"""Finds what a job kept from an earlier night, so that its trials are cold retrains.

No name tells a cache from a side file for sure. So a file that may be a cache is hidden, and the
next run shows what it was: a job makes its cache again, and fails without a file that it needs.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from whitebox_daemon.execution.process import Finished
from whitebox_daemon.methods.script.file_kinds import Kind, kind_or_data
from whitebox_daemon.methods.script.files_read import is_of_host_or_library

_MARKER = re.compile(
    r"stamp|marker|fingerprint|checksum|digest|hash|md5|sha\d"
    r"|(?<![a-z])(done|success|finished|completed?|trained|last|state|ok)(?![a-z])"
)
_PRODUCT = re.compile(r"cache|model|checkpoint|ckpt|artifact|[0-9a-f]{16}")
_SIDE_FILE = re.compile(
    r"catalog|(block|black|deny|allow|white)_?list"
    r"|(?<![a-z])(items?|users?|movies|titles|test|valid(ation)?|holdout)(?![a-z])"
)
_PLAIN_TABLE = re.compile(r"\.([ctp]sv|dat|txt|jsonl?|parquet|db|sqlite3?)(\.(gz|bz2|xz|zst))?$")
_NO_RESULT = re.compile(r"/logs?/|\.(log|lock|pid|out)$|^/dev/")
_DEARER = 1.5
"""A run that takes this many times the processor time did work that the other skipped."""
_LIGHTER = 0.98
"""A run whose peak is below this share of another's left something out."""
_MISSING = re.compile(r"no such|not found|missing|exist|can.?(no)?t|unable|assert", re.IGNORECASE)
_ERROR_LINES = 4
"""The end of standard error that says why a job failed. Earlier lines are its log."""
_MOST_NAMED = 3


class _Touched:
    """The real paths of the data that one run used."""

    def __init__(self, finished: Finished, folder: Path, spared: Iterable[Path]) -> None:
        seen = finished.seen
        self._real = {
            path: Path(os.path.realpath(path))
            for path in seen.in_order
            if not is_of_host_or_library(path, str(folder))
        }
        self.in_order = list(self._real.values())
        self.read, self.written = self._among(seen.read), self._among(seen.written)
        self.looked_up = self._among(seen.looked_up)
        self.changed = self.written | self._among(seen.made)
        spared = set(spared)
        self.saved = {
            path
            for path in self.written
            if spared.isdisjoint(path.parents) and not _NO_RESULT.search(str(path))
        }
        self.found = {
            path
            for path in self.read | self.looked_up
            if os.path.exists(path) and spared.isdisjoint((path, *path.parents))  # noqa: PTH110
        }
        libraries = {os.path.dirname(path) for path in seen.read if path not in self._real}  # noqa: PTH120
        # A virtualenv and its Python may be reached through links, whose folders are needed too.
        libraries |= {str(link.parent) for path in seen.in_order for link in _program_links(path)}
        ways = {step for each in map(Path, libraries) for step in (each, *each.parents)}
        kept = {folder, *spared, *(Path(os.path.realpath(each)) for each in ways)}
        self.found -= {step for path in kept for step in (path, *path.parents)}

    def _among(self, paths: set[str]) -> set[Path]:
        return {self._real[path] for path in paths if path in self._real}


def _program_links(path: str) -> Iterator[Path]:
    """Each link on the way to a program, as from `venv/bin/python` to one under `~/.cache`."""
    link = Path(path)
    # Neither test passes for links that go round in a circle.
    while os.path.islink(link) and os.path.isfile(link) and os.access(link, os.X_OK):  # noqa: PTH113, PTH114
        yield link
        link = link.parent.resolve() / link.readlink()


def _is_named(path: Path, error: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w-]|\.\w)", error))


def _is_lighter(run: Finished, other: Finished) -> bool:
    return run.peak_bytes < _LIGHTER * other.peak_bytes and run.cpu_seconds <= other.cpu_seconds


class Caches:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.hidden: set[Path] = set()
        self._on_trial: set[Path] = set()
        """Hidden, and no run has finished since."""
        self._needed: set[Path] = set()
        self._optional: set[Path] = set()
        self._warm: Finished | None = None
        """The run that saw those on trial, if it was a finished one that read the table."""
        self._warm_changed: set[Path] = set()
        self.in_place_of_table = ""
        """Names what the last run used, if it didn't read the table."""

    def learn(
        self, finished: Finished, read_table: bool, is_whole: bool, spared: Iterable[Path]
    ) -> bool:
        """True if `hidden` has changed, so that the run doesn't count.

        `is_whole` says that the sample is the whole table. `spared` is never hidden.
        """
        touched = _Touched(finished, self._folder, spared)
        if finished.outcome == "failed" and self._show_missed(touched, finished.stderr):
            return True
        has_ended = finished.outcome in ("done", "failed")
        suspects = self._suspects(touched, by_any_name=False)
        if finished.outcome == "done" and is_whole and not touched.saved:
            # It may have found the table's hash in any file, and so left its model as it was.
            used = self._suspects(touched, by_any_name=True) & touched.read
            suspects |= {p for p in used if p.is_file() and not _SIDE_FILE.search(p.name.lower())}
        suspects -= self._optional
        if finished.outcome == "done" and not read_table:
            used = self._suspects(touched, by_any_name=True)
            self.in_place_of_table = self._names(used)
            suspects = suspects - self._needed - self.hidden or used
        suspects -= self._needed | self.hidden
        if suspects and has_ended:
            self.hidden |= suspects
            self._on_trial |= suspects - self._optional
            self._warm = finished if read_table and finished.outcome == "done" else None
            self._warm_changed = touched.changed
            return True
        is_cold = finished.outcome == "done" and read_table
        return is_cold and self._show_optional(touched, finished, is_whole)

    def _words(self, path: Path) -> str:
        """Its name and its folder's, unless the job itself lies in that folder."""
        is_outer = self._folder.is_relative_to(path.parent)
        return (path.name if is_outer else f"{path.parent.name}/{path.name}").lower()

    def _is_named_as_cache(self, path: Path) -> bool:
        return bool(_MARKER.search(path.name.lower()) or _PRODUCT.search(self._words(path)))

    def _suspects(self, touched: _Touched, by_any_name: bool) -> set[Path]:
        folders = {path for path in touched.found if path.is_dir()}
        files = {
            path
            for path in touched.found - folders
            if path.is_file() and self._may_be_cache(path, touched, by_any_name)
        }
        others = (touched.found - folders - files) | touched.changed - folders
        in_use = {step for path in others for step in path.parents}
        return files | {
            path for path in folders - in_use if by_any_name or self._is_named_as_cache(path)
        }

    def _may_be_cache(self, path: Path, touched: _Touched, by_any_name: bool) -> bool:
        kind, name = kind_or_data(path), path.name.lower()
        if kind in (Kind.CODE, Kind.SETTINGS):
            return False
        if by_any_name or _MARKER.search(name):
            return True
        if path in touched.written:
            return path in touched.read  # An output that is only replaced spares no work.
        if self._is_named_as_cache(path):
            return True
        if path not in touched.read:
            return True
        # A job asks whether its cache is there, and just opens its side tables.
        is_asked_for = path in touched.looked_up and not _SIDE_FILE.search(name)
        return kind is Kind.DATA and (is_asked_for or not _PLAIN_TABLE.search(name))

    def _show_missed(self, touched: _Touched, stderr: str) -> bool:
        """After a failure: show the file that it was for want of, if there is one."""
        errors = filter(_MISSING.search, stderr.strip().splitlines()[-_ERROR_LINES:])
        error = "\n".join(errors)
        asked = [
            step
            for path in reversed(touched.in_order)
            for step in (*reversed(path.parents), path)
            if step in self.hidden and step not in touched.changed
        ]
        # A cold run can fail for other reasons, such as a small sample. Its cache stays hidden.
        unsure = [p for p in asked if p in self._on_trial and not self._is_named_as_cache(p)]
        missed = [path for path in asked if _is_named(path, error)] or unsure
        if not missed:
            return False
        path = missed[0]
        self._needed.add(path)
        self.hidden.remove(path)
        self._on_trial.discard(path)
        if path.is_dir() and any(path in each.parents for each in touched.written):
            # It saves there, and may have judged by the folder's listing that it needn't.
            self.hidden |= {each for each in path.iterdir() if each.is_file()} - self._needed
        return True

    def _show_optional(self, touched: _Touched, cold: Finished, is_whole: bool) -> bool:
        """After a cold run: show again what spared the job no work."""
        tried, self._on_trial, warm, self._warm = self._on_trial, set(), self._warm, None
        made = {step for path in touched.changed for step in (path, *path.parents)}
        caches = {path for path in tried if path in made or self._is_named_as_cache(path)}
        is_same_work = tried & made <= self._warm_changed
        if warm and cold.cpu_seconds > _DEARER * warm.cpu_seconds:
            caches = caches or tried
        elif warm and is_whole and is_same_work and _is_lighter(cold, warm):
            # The job does more with it, as with a model to beat. But on a small sample, loading
            # the whole table's cache costs more than making the sample's.
            caches = set()
        self._optional |= tried - caches
        self.hidden -= tried - caches
        return tried != caches

    def _names(self, paths: set[Path]) -> str:
        likeliest = sorted(
            paths, key=lambda path: (path.is_dir(), not self._is_named_as_cache(path), path)
        )
        return ", ".join(map(str, likeliest[:_MOST_NAMED]))
