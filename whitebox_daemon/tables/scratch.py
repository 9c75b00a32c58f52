"""A private folder for samples and copies of a table, which are personal data."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

# The cleaner waits until this process ends. It retries, since a dying trial may still write.
_SWEEPER = 'read -r _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }'
_IN_MEMORY = ("tmpfs", "ramfs", "devtmpfs")


def temporary_root(preferred: str | None = None) -> Path:
    """The usual temporary folder, unless it is held in memory and another is on a disk."""
    usual = Path(preferred or gettempdir())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    for folder in (usual, Path("/var/tmp"), cache):
        with suppress(OSError):
            if os.access(folder, os.W_OK | os.X_OK) and not _is_in_memory(folder):
                return folder
    return usual


def _is_in_memory(folder: Path) -> bool:
    device = folder.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    mounts = (line.split() for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    return any(
        mount[2].decode() == number and mount[mount.index(b"-") + 1].decode() in _IN_MEMORY
        for mount in mounts
    )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Removed at the end, even if this process or its whole group is killed."""
    with (
        TemporaryDirectory(prefix="whitebox-", dir=temporary_root()) as folder,
        subprocess.Popen(
            ["/bin/sh", "-c", _SWEEPER, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        ),
    ):
        yield Path(folder)
