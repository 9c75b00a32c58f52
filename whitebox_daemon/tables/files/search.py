"""Which files a folder or a glob takes in.

Unlike `glob`, a search fails on a folder that it can't read, so that no part is missed in silence.
"""

import glob
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from whitebox_daemon.values.errors import WhiteboxError

# What writers leave beside the parts: markers, checksums, notes and files not yet complete.
NOT_A_PART = re.compile(
    r"[._~]|(readme|licen[cs]e|manifest|thumbs\.db|desktop\.ini)"
    r"|.*(\.(crc|md5|sha\d*|md|tmp|temp|part|partial|inprogress|bak|swp|lock)|~|_copying_)$",
    re.IGNORECASE,
)
# A folder such as `license=mit` holds parts, whatever its column and its value are called.
_PARTITION = re.compile(r"\w+=")
# At the top of a file system, where only root may read it.
_SYSTEM_FOLDER = "lost+found"
_ANY_DEPTH = "**"

type _Pattern = tuple[str, ...]
"""The steps of a glob that are still to be matched. With none left, every part is taken."""


class Search:
    def __init__(self, table: Path) -> None:
        self._table = table
        self._searched: list[tuple[Path, set[_Pattern]]] = []

    def files(self) -> Iterator[tuple[Path, os.stat_result]]:
        table = self._table
        # A name that exists is never a pattern: `a[1].csv` is not `a1.csv`.
        if table.is_dir():
            yield from self._under(table, {()})
        elif table.exists():
            yield table, table.stat()
        else:
            yield from self._under(Path(table.anchor), {table.parts[bool(table.anchor) :]})

    def would_take(self, file: Path) -> bool:
        """Whether a file of this name would be a part. It need not exist."""
        file = file.resolve()
        return () in _below(self._patterns_in(file.parent), file.name, is_folder=False)

    def would_take_from(self, folder: Path) -> bool:
        """Whether files of any name, or at any depth, in the folder would be parts."""
        patterns = self._patterns_in(folder.resolve())
        return any(pattern in ((), ("*",)) or _ANY_DEPTH in pattern for pattern in patterns)

    def _patterns_in(self, folder: Path) -> set[_Pattern]:
        """What the search would look for there, by whichever links it gets there."""
        if not self._searched:
            # A table that can't be listed says so when it is counted.
            with suppress(OSError, WhiteboxError):
                for _ in self.files():
                    pass
        found: set[_Pattern] = set()
        for searched, patterns in self._searched:
            if folder.is_relative_to(real := searched.resolve()):
                for name in folder.relative_to(real).parts:
                    patterns = _below(patterns, name, is_folder=True)
                found |= patterns
        return found

    def _under(
        self, folder: Path, patterns: set[_Pattern]
    ) -> Iterator[tuple[Path, os.stat_result]]:
        self._searched.append((folder, patterns))
        for name in sorted(_names(folder, patterns), key=_natural):
            if left := _below(patterns, name, is_folder=True):
                path = folder / name
                try:
                    status = path.stat()
                except FileNotFoundError:
                    # A link to nowhere may stand for a disk that isn't mounted.
                    if () in left or path.is_symlink():
                        raise
                    continue
                if stat.S_ISDIR(status.st_mode):
                    yield from self._under(path, left)
                elif () in left and not NOT_A_PART.match(name):
                    yield path, status


def _names(folder: Path, patterns: set[_Pattern]) -> set[str]:
    """A folder on the way to a table need not be readable, so it is listed only for wildcards."""
    steps = {pattern[0] if pattern else "*" for pattern in patterns}
    names = {step for step in steps if not glob.has_magic(step)}
    for name in list(names):
        try:
            (folder / name).lstat()
        except FileNotFoundError:
            names.remove(name)
    return names | set(os.listdir(folder) if any(map(glob.has_magic, steps)) else ())  # noqa: PTH208


def _below(patterns: set[_Pattern], name: str, is_folder: bool) -> set[_Pattern]:
    """What is left to match below this name. Nothing, if the name is passed over."""
    is_part = not NOT_A_PART.match(name) or (is_folder and _PARTITION.match(name))
    left: set[_Pattern] = set()
    for pattern in patterns:
        step, rest = (pattern[0], pattern[1:]) if pattern else ("*", ())
        is_hidden = name.startswith(".") and not step.startswith(".")
        is_seen = name == step or not (is_hidden or name == _SYSTEM_FOLDER)
        if step == _ANY_DEPTH and rest:
            left |= _below({rest}, name, is_folder)
            if is_folder and is_seen:
                left.add(pattern)
        elif is_seen and fnmatchcase(name, step) and (is_folder if rest else is_part):
            left.add(rest)
    return left


def _natural(name: str) -> tuple[str, str]:
    """Sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
