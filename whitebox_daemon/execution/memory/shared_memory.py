"""The memory that a job holds outside its processes' own pages, each page counted once.

A cgroup is charged for tmpfs files, memfds and shared segments, mapped or not, and can't reclaim
them. It isn't charged for a neighbour's, and it can reclaim a mapped file on a disk.
"""

import os
import re
import stat
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from whitebox_daemon.execution.memory.tmpfs_files import FileId, TmpfsFiles, stored_bytes
from whitebox_daemon.execution.mounts import Mounts
from whitebox_daemon.execution.supervisor.main import read_proc

SHARE_OF_A_CORE = 0.03
"""What each costly part of watching a job may use."""

_SHARED_MAPPING = re.compile(
    rb"^([0-9a-f]+)-([0-9a-f]+) .(.).s \w+ (\w+):(\w+) (\d+) +(.*)$", re.MULTILINE
)
_SHARE_OF_A_MAPPING = re.compile(rb"^Pss: +(\d+)", re.MULTILINE)
_WRITTEN = re.compile(rb"^(?:wchar|write_bytes): (\d+)", re.MULTILINE)
# A smaller mapping of a file on a disk is a library's index, and stays in a process's figure.
_LEAST_MAPPED_BYTES = 1 << 20


@dataclass
class Mapped:
    """The lengths of one process's mappings whose pages are not the job's memory."""

    neighbours_bytes: int = 0
    disk_bytes: int = 0


def _file_id(mapping: re.Match[bytes]) -> FileId:
    return os.makedev(int(mapping[4], 16), int(mapping[5], 16)), int(mapping[6])


def _segments(listing: str) -> Iterator[tuple[int, int, int]]:
    """Each System V segment's id, its maker and its bytes."""
    for row in map(str.split, listing.splitlines()[1:]):
        yield int(row[1]), int(row[4]), int(row[-2]) + int(row[-1])


class SharedMemory:
    """Make it before the job starts. A sandbox has its own tmpfs and segments, given to `adopt`."""

    def __init__(self, root: int, sandboxed: bool) -> None:
        self._root = root
        self._mounts = Mounts()
        self._files = None if sandboxed else TmpfsFiles(self._mounts, SHARE_OF_A_CORE)
        self._adopted: list[int] = []
        self._pids: set[int] = set()
        self._own_segments: set[int] = set()
        self._older_segments = {number for number, _, _ in self._host_segments()}
        self._unnamed: dict[FileId, int] = {}
        self._split_due = 0.0
        self.written_bytes = 0
        """All that the job has written to anything but a disk, as of `total_bytes`."""
        self.total_bytes = 0
        self.mapped: dict[int, Mapped] = {}

    def adopt(self, descriptor: int) -> None:
        """A folder on a tmpfs that is the job's alone, or its own listing of segments."""
        self._adopted.append(descriptor)

    def close(self) -> None:
        while self._adopted:
            os.close(self._adopted.pop())

    def read(self, pids: Collection[int], mapping_pids: Collection[int], last: bool) -> None:
        """Only the processes of `mapping_pids` have their mappings read."""
        self._pids.update(pids)
        memfds, held = self._open_files(pids)
        mappings = {
            pid: list(_SHARED_MAPPING.finditer(read_proc(f"{pid}/maps"))) for pid in mapping_pids
        }
        total = sum(memfds.values()) + self._segment_bytes() + sum(map(_used, self._adopted))
        counts = [_WRITTEN.findall(read_proc(f"{pid}/io")) for pid in (self._root, *pids)]
        written = sum(int(each[0]) - int(each[1]) for each in counts if each)
        written = max(self.written_bytes, written)
        if self._files:
            writable = (each for found in mappings.values() for each in found if each[3] == b"w")
            for path in {os.fsdecode(each[7]) for each in writable}:
                with suppress(OSError):
                    if self._mounts.in_memory(path):
                        status = os.stat(path)
                        held[status.st_dev, status.st_ino] = status
            total += self._files.charged_bytes(held, written, last)
        self.written_bytes = self._files.written_bytes if self._files else written
        unnamed: dict[int, set[FileId]] = {}
        self.mapped = {}
        for pid, found in mappings.items():
            self.mapped[pid] = mapped = Mapped()
            for mapping in found:
                if self._sort(mapping, mapped) and _file_id(mapping) not in (*memfds, *held):
                    unnamed.setdefault(pid, set()).add(_file_id(mapping))
        self.total_bytes = total + self._unnamed_bytes(unnamed)

    def _open_files(
        self, pids: Collection[int]
    ) -> tuple[dict[FileId, int], dict[FileId, os.stat_result]]:
        """The job's memfds, and the files on the host's tmpfs that it has open for writing."""
        memfds, held = {}, {}
        for pid in pids:
            try:
                numbers = os.listdir(f"/proc/{pid}/fd")
            except OSError:
                continue
            for link in (f"/proc/{pid}/fd/{number}" for number in numbers):
                with suppress(OSError):
                    # By name first, since asking about a file on a dead server would never return.
                    path = os.readlink(link)
                    if path.startswith("/memfd:"):
                        status = os.stat(link)
                        memfds[status.st_dev, status.st_ino] = stored_bytes(status)
                    elif self._files and path[0] == "/" and self._mounts.in_memory(path):
                        status = os.stat(link)
                        if os.lstat(link).st_mode & stat.S_IWUSR or not status.st_nlink:
                            held[status.st_dev, status.st_ino] = status
        return memfds, held

    def _host_segments(self) -> Iterator[tuple[int, int, int]]:
        return _segments(read_proc("sysvipc/shm").decode() if self._files else "")

    def _segment_bytes(self) -> int:
        own = {
            number: size_bytes
            for number, maker, size_bytes in self._host_segments()
            if maker in self._pids and number not in self._older_segments
        }
        self._own_segments = set(own)
        return sum(own.values())

    def _sort(self, mapping: re.Match[bytes], mapped: Mapped) -> bool:
        """Add it to `mapped` if it belongs there. True for memory with no name to measure it by."""
        length, path = int(mapping[2], 16) - int(mapping[1], 16), os.fsdecode(mapping[7])
        if path.startswith(("/dev/zero", "[anon_shmem", "/memfd:")):
            return True
        if path.startswith("/SYSV"):
            if self._files and int(mapping[6]) not in self._own_segments:
                mapped.neighbours_bytes += length
        elif self._mounts.in_memory(path):
            try:
                status = os.stat(path)
            except OSError:
                return bool(self._files)
            own_bytes = self._files.charge(_file_id(mapping)) if self._files else 0
            mapped.neighbours_bytes += min(length, max(stored_bytes(status) - own_bytes, 0))
        elif length >= _LEAST_MAPPED_BYTES and path[:1] == "/" and not path.startswith("/dev/"):
            mapped.disk_bytes += length
        return False

    def _unnamed_bytes(self, unnamed: dict[int, set[FileId]]) -> int:
        """Pages stay after the worker that wrote them has gone, until nothing maps the region."""
        regions = {region for each in unnamed.values() for region in each}
        shares: Counter[FileId] = Counter()
        if regions and time.monotonic() >= self._split_due:
            started = time.thread_time()
            for pid in unnamed:
                text = read_proc(f"{pid}/smaps")
                for mapping in _SHARED_MAPPING.finditer(text):
                    if share := _SHARE_OF_A_MAPPING.search(text, mapping.end()):
                        shares[_file_id(mapping)] += int(share[1]) * 1024
            self._split_due = time.monotonic() + (time.thread_time() - started) / SHARE_OF_A_CORE
            # An exit meanwhile hands its share to the rest, which counts it twice.
            if not all(read_proc(f"{pid}/maps") for pid in unnamed):
                shares.clear()
        self._unnamed = {each: max(shares[each], self._unnamed.get(each, 0)) for each in regions}
        return sum(self._unnamed.values())


def _used(descriptor: int) -> int:
    if stat.S_ISDIR(os.fstat(descriptor).st_mode):
        space = os.statvfs(descriptor)
        return (space.f_blocks - space.f_bfree) * space.f_frsize
    os.lseek(descriptor, 0, os.SEEK_SET)
    with open(descriptor, closefd=False) as listing:
        return sum(size_bytes for _, _, size_bytes in _segments(listing.read()))
