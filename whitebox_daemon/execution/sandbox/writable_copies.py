"""Our own stand-ins for another user's folders and files, so that a trial can write over them.

An overlay keeps the owners and modes of what lies beneath it. The daemon usually runs as one user
and the script's folder belongs to another, so `models/latest.pkl` would refuse the trial's write.
A layer of our own on top, with the same names and contents, takes it.
"""

import contextlib
import itertools
import os
import shutil
import stat
from collections import deque
from collections.abc import Iterator
from pathlib import Path

_MOST_ENTRIES = 20_000
_COPIED_BYTES = 64 << 20


def _entries(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Nearest first, and without what no script writes to."""
    device = folder.stat().st_dev
    pending = deque([folder])
    while pending:
        with contextlib.suppress(OSError):
            for path in pending.popleft().iterdir():
                status = path.lstat()
                if status.st_dev != device or not os.access(path, os.R_OK):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    if path.name in (".git", "site-packages", "node_modules"):
                        continue
                    pending.append(path)
                yield path, status


class WritableCopies:
    def __init__(self, folder: Path, layer: Path) -> None:
        self._folder, self.layer = folder, layer
        self._left_out: list[Path] = []
        files: list[tuple[int, Path]] = []
        for path, status in itertools.islice(_entries(folder), _MOST_ENTRIES):
            if (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid()):
                continue
            if stat.S_ISDIR(status.st_mode):
                self._place(path).mkdir(parents=True, exist_ok=True)
            elif stat.S_ISREG(status.st_mode):
                files.append((status.st_size, path))
        total_bytes = 0
        for size_bytes, path in sorted(files):
            total_bytes += size_bytes
            if total_bytes <= _COPIED_BYTES:
                self._copy(path)
            else:
                self._left_out.append(path)

    @property
    def is_needless(self) -> bool:
        """Even an empty folder of another user's needs an overlay of its own, whose top is ours."""
        is_ours = self._folder.stat().st_uid == os.geteuid()
        return is_ours and not (self._left_out or any(self.layer.iterdir()))

    def take_in(self, stderr: str) -> bool:
        """Copy the large files that a failed trial's errors name. True if there were any."""
        named = [path for path in self._left_out if path.name in stderr]
        for path in named:
            self._left_out.remove(path)
            self._copy(path)
        return bool(named)

    def _place(self, path: Path) -> Path:
        return self.layer / path.relative_to(self._folder)

    def _copy(self, path: Path) -> None:
        copy = self._place(path)
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy)
            copy.chmod(0o700)
        except OSError:
            # Half a copy would hide the real file.
            copy.unlink(missing_ok=True)
