"""Where a sandboxed trial's writes go, how much they may take, and how they are removed."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from whitebox_daemon.execution.mounts import Mounts
from whitebox_daemon.values.units import format_size

MOST_WRITTEN_BYTES = 16 << 30
"""Or half of the disk's free space, if that is less."""

# An overlay leaves a folder that not even its owner may enter.
_REMOVE = 'rm -rf -- "$0" || { chmod -R u+rwX -- "$0"; rm -rf -- "$0"; }'
# Its input ends when we do. A trial that is still dying may hold up the first try.
_SWEEP = f"read -r _; {_REMOVE} || {{ sleep 1; {_REMOVE}; }}"


def places(scratch: Path, mounts: Mounts) -> list[Path]:
    """Folders that we may write in, best first: those on a disk come before those in memory."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    names = (scratch, tempfile.gettempdir(), "/var/tmp", cache)
    real = dict.fromkeys(Path(os.path.realpath(name)) for name in names)
    return sorted((each for each in real if os.access(each, os.W_OK)), key=mounts.in_memory)


@contextlib.contextmanager
def swept_folder(place: Path) -> Iterator[Path]:
    """Removed at the end, even if this process or its whole group is killed."""
    folder = tempfile.mkdtemp(prefix="whitebox-trial-", dir=place)
    with subprocess.Popen(
        ["/bin/sh", "-c", _SWEEP, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    ):
        yield Path(folder)


class Allowance:
    """Goes by the disk's free space, which also shows deleted files that are still open."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._before = os.statvfs(folder)
        self.limit_bytes = min(
            MOST_WRITTEN_BYTES, self._before.f_bavail * self._before.f_frsize // 2
        )

    def excess(self) -> str | None:
        before, now = self._before, os.statvfs(self._folder)
        if (before.f_bavail - now.f_bavail) * now.f_frsize > self.limit_bytes:
            return (
                f"more than {format_size(self.limit_bytes)} was written to the disk of "
                f"{self._folder.parent}, which is a trial's limit there"
            )
        if now.f_favail < before.f_favail // 2:
            return f"half of the free inodes on the disk of {self._folder.parent} were used up"
        return None
