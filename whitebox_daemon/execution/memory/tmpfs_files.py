"""How much of what lies in the host's /dev/shm, or any other tmpfs, one job put there.

The kernel doesn't say who wrote a file. Its growth is the job's when the job was seen to hold it
open for writing, or when the job wrote that much at that time to something other than a disk.
"""

import itertools
import os
import stat
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress

from whitebox_daemon.execution.mounts import Mounts

type FileId = tuple[int, int]
"""A device and an inode, which a file keeps when it is renamed."""

_BLOCK_BYTES = 512
_MOST_FILES = 50_000
# A job that writes less, as to a log, can't have replaced a file that matters.
_LEAST_REWRITTEN_BYTES = 1 << 20
# The counters of a file and of its writer aren't read at the same instant.
_EXPLAINED_SHARE = 0.9


def stored_bytes(status: os.stat_result) -> int:
    return status.st_blocks * _BLOCK_BYTES


def _walk(point: str) -> Iterator[os.stat_result]:
    pending = deque([point])
    with suppress(OSError):
        device = os.stat(point).st_dev
        while pending:
            with suppress(OSError), os.scandir(pending.popleft()) as entries:
                for entry in entries:
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        if stat.S_ISDIR(status.st_mode) and status.st_dev == device:
                            pending.append(entry.path)
                        elif status.st_blocks and status.st_dev == device:
                            yield status


class TmpfsFiles:
    def __init__(self, mounts: Mounts, share_of_a_core: float) -> None:
        self._points = [
            point for point in mounts.memory_points if not point.startswith(("/proc/", "/sys/"))
        ]
        self._share_of_a_core = share_of_a_core
        self._free_blocks = self._read_free_blocks()
        self._known = self._walk()
        self._charges: dict[FileId, int] = {}
        self._touched: set[FileId] = set()
        self._walk_due = 0.0
        self.written_bytes = self._spare_bytes = 0

    def charge(self, file: FileId) -> int:
        return self._charges.get(file, 0)

    def charged_bytes(
        self, held: Mapping[FileId, os.stat_result], written_bytes: int, last: bool
    ) -> int:
        """`held` are open for writing, and `written_bytes` counts from the job's start."""
        self._touched.update(held)
        fresh_bytes = written_bytes - self.written_bytes
        if last or time.monotonic() >= self._walk_due:
            free_blocks = self._read_free_blocks()
            if free_blocks != self._free_blocks or fresh_bytes >= _LEAST_REWRITTEN_BYTES:
                started = time.thread_time()
                self._free_blocks = free_blocks
                self._weigh(self._walk() | dict(held), fresh_bytes)
                self._touched = set(held)
                cost = time.thread_time() - started
                self._walk_due = time.monotonic() + cost / self._share_of_a_core
            self.written_bytes = written_bytes
        return sum(self._charges.values())

    def _read_free_blocks(self) -> dict[str, int]:
        free = {}
        for point in self._points:
            with suppress(OSError):
                free[point] = os.statvfs(point).f_bfree
        return free

    def _walk(self) -> dict[FileId, os.stat_result]:
        walks = (itertools.islice(_walk(point), _MOST_FILES) for point in self._points)
        return {(each.st_dev, each.st_ino): each for walk in walks for each in walk}

    def _weigh(self, files: dict[FileId, os.stat_result], fresh_bytes: int) -> None:
        unexplained = fresh_bytes + self._spare_bytes
        charges = {}
        for file in sorted(files, key=self._touched.__contains__, reverse=True):
            now, before = files[file], self._known.get(file)
            size, charge = stored_bytes(now), self.charge(file)
            growth = size - (stored_bytes(before) if before else 0)
            if not before or growth or now.st_mtime_ns != before.st_mtime_ns:
                content = min(size, now.st_size)
                if unexplained >= _EXPLAINED_SHARE * content:
                    # It may have replaced last night's file of the same name and size.
                    unexplained -= max(content - charge, 0)
                    charge = size
                elif growth > 0 and (
                    file in self._touched or unexplained >= _EXPLAINED_SHARE * growth
                ):
                    unexplained -= growth
                    charge += growth
            if charge:
                charges[file] = min(charge, size)
        self._known, self._charges = files, charges
        # A write that was counted just now may show in its file only at the next walk.
        self._spare_bytes = max(min(unexplained, fresh_bytes), 0)
