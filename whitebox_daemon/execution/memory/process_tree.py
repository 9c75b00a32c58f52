"""The peak memory of a tree of processes, for trials and real retrains alike.

Memory is what a cgroup's limit would charge and can't reclaim, with the code that is in use.
"""

import os
import re
import time
from dataclasses import dataclass, field

from whitebox_daemon.execution.memory.shared_memory import SHARE_OF_A_CORE, Mapped, SharedMemory
from whitebox_daemon.execution.supervisor.main import children, read_proc, threads

_SIZES = re.compile(rb"\n(Vm(?:HWM|RSS|Size)|(?:Rss|Pss_)(?:Anon|File|Shmem)):\s+(\d+)")
# The kernel's counters are no finer, so a total so near the peak isn't worth splitting.
_NEAR_THE_PEAK = 1.005
_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")

Sizes = dict[bytes, int]


def _sizes(name: str) -> Sizes:
    return {key: int(kibibytes) * 1024 for key, kibibytes in _SIZES.findall(read_proc(name))}


def _cpu_ticks(pid: int) -> int:
    """Its own, and those of the children that it has reaped."""
    return sum(map(int, read_proc(f"{pid}/stat").rpartition(b")")[2].split()[11:15]))


def _is_blocked(pid: int) -> bool:
    return any(b"State:\tD" in read_proc(f"{pid}/task/{each}/status") for each in threads(pid))


@dataclass(frozen=True)
class _Process:
    """One reading of one process."""

    high_bytes: int = 0
    private_bytes: int = 0
    code_bytes: int = 0
    disk_bytes: int = 0
    """Resident pages of data files that it maps."""
    shared_bytes: int = 0
    neighbours_bytes: int = 0
    """The part of `shared_bytes` that isn't the job's."""
    mapped: Mapped = field(default_factory=Mapped)

    def next(self, sizes: Sizes, mapped: Mapped) -> _Process:
        files, shared = sizes[b"RssFile"], sizes[b"RssShmem"]
        more_files = max(files - self.code_bytes, 0)
        # A mapping leaves the kernel's list some time before its pages leave the counters.
        mapped = Mapped(
            max(mapped.neighbours_bytes, min(self.mapped.neighbours_bytes, shared)),
            max(mapped.disk_bytes, min(self.mapped.disk_bytes, more_files)),
        )
        disk, neighbours = min(mapped.disk_bytes, more_files), min(mapped.neighbours_bytes, shared)
        high, private = sizes[b"VmHWM"], sizes[b"RssAnon"]
        return _Process(high, private, files - disk, disk, shared, neighbours, mapped)

    def may_map_more(self, sizes: Sizes) -> bool:
        return bool(sizes[b"RssShmem"]) or sizes[b"RssFile"] > self.code_bytes

    def beyond_high(self, now: _Process, job_shared_bytes: int) -> int:
        """What to add to a kernel's peak, reached between this reading and `now`, for the job's."""
        unmapped = self.mapped.disk_bytes - now.mapped.disk_bytes
        disk = max(self.disk_bytes, now.disk_bytes, unmapped)
        neighbours = max(self.neighbours_bytes, now.neighbours_bytes)
        shared = max(self.shared_bytes, now.shared_bytes)
        return max(job_shared_bytes - shared, -neighbours) - disk


class TreeMeter:
    """Watches the descendants of `root`, without `root` itself. Make it before they start.

    The kernel keeps each process's own peak, but not a tree's, so that one is sampled. Forked
    workers share most of their pages, which a plain sum would repeat.
    """

    def __init__(self, root: int, sandboxed: bool = False) -> None:
        self._root = root
        self._split_due = 0.0
        self._split_pids: set[int] = set()
        self._repeated_bytes = 0
        self._processes: dict[int, _Process] = {}
        self._highest_bytes = self._beyond_highest = 0
        self.shared = SharedMemory(root, sandboxed)
        self.peak_bytes = 0
        self.waited_seconds = 0.0
        self.cpu_seconds = 0.0
        """Includes a fork server's, which the kernel drops when a sandbox ends before it."""
        self.pids: list[int] = []

    def sample(self, bystander: int = 0, last: bool = False) -> float:
        """Take a reading. Returns the shortest pause that keeps the watching cheap."""
        started = time.thread_time()
        tree = self._walk()
        tree.pop(bystander, None)
        for pid in tree:
            for nanoseconds in read_proc(f"{pid}/schedstat").split()[1:2]:
                self.waited_seconds = max(self.waited_seconds, int(nanoseconds) / 1e9)
        self.cpu_seconds = max(self.cpu_seconds, sum(map(_cpu_ticks, tree)) / _TICKS_A_SECOND)
        pause = (time.thread_time() - started) / SHARE_OF_A_CORE
        before, shared = self._processes, self.shared
        unwritten_bytes = shared.total_bytes - shared.written_bytes
        mapping = [pid for pid in tree if before.get(pid, _Process()).may_map_more(tree[pid])]
        reading_started = time.thread_time()
        shared.read(tree, mapping, last)
        # Looking through every open file and mapping may take more, or short peaks would be missed.
        pause = max(pause, (time.thread_time() - reading_started) / (3 * SHARE_OF_A_CORE))
        self._processes = {
            pid: before.get(pid, _Process()).next(sizes, shared.mapped.get(pid, Mapped()))
            for pid, sizes in tree.items()
        }
        # What was filled through a mapping meanwhile is in some process's own peak already.
        self._fill_in(before, min(shared.total_bytes, unwritten_bytes + shared.written_bytes))
        self._add_up()
        return min(pause, 1.0)

    def finish(self, largest_bytes: int) -> int:
        """The peak, given the highest that the kernel reported for a process that has ended."""
        if largest_bytes > self._highest_bytes:
            self.peak_bytes = max(self.peak_bytes, largest_bytes + self._beyond_highest)
        return self.peak_bytes

    def _fill_in(self, before: dict[int, _Process], shared_bytes: int) -> None:
        """The peak between two readings, as far as each process's own tells it."""
        if not self._highest_bytes:
            self._beyond_highest = max(self._beyond_highest, shared_bytes)
        for pid in before.keys() | self._processes.keys():
            then, now = before.get(pid, _Process()), self._processes.get(pid, _Process())
            beyond = then.beyond_high(now, shared_bytes)
            peak_bytes = then.private_bytes + then.code_bytes + shared_bytes
            if now.high_bytes > then.high_bytes:
                peak_bytes = max(peak_bytes, now.high_bytes + beyond)
            self.peak_bytes = max(self.peak_bytes, peak_bytes)
            if (high_bytes := max(then.high_bytes, now.high_bytes)) >= self._highest_bytes:
                # Once a peak holds pages that aren't the job's, so does any later report of it.
                is_inflated = self._beyond_highest < 0 and high_bytes == self._highest_bytes
                self._beyond_highest = min(beyond, self._beyond_highest) if is_inflated else beyond
                self._highest_bytes = high_bytes

    def _walk(self) -> dict[int, Sizes]:
        tree: dict[int, Sizes] = {}
        known, self.pids = set(self.pids), []
        pending: list[tuple[int, Sizes]] = [(self._root, {})]
        while pending:
            parent, parent_sizes = pending.pop()
            for pid in children(parent):
                sizes = _sizes(f"{pid}/status")
                self.pids.append(pid)
                pending.append((pid, sizes))
                # Between vfork and exec a child shows its parent's memory as its own.
                borrowed = sizes == parent_sizes and (pid not in known or _is_blocked(parent))
                if sizes and not borrowed:
                    tree[pid] = sizes
        return tree

    def _add_up(self) -> None:
        tree = self._processes.values()
        # Libraries are mapped by every worker, and held once.
        common = max((each.code_bytes for each in tree), default=0)
        mapped = (each.shared_bytes - each.neighbours_bytes for each in tree)
        common += max([self.shared.total_bytes, *mapped])
        private = sum(each.private_bytes for each in tree)
        if common + private <= self.peak_bytes * _NEAR_THE_PEAK:
            return
        if len(tree) > 1 and time.monotonic() >= self._split_due:
            private = self._split()
        elif len(tree) > 1:
            # Only a new process can share more, so this errs low until the next split.
            is_known = self._processes.keys() <= self._split_pids
            private = private - self._repeated_bytes if is_known else 0
        self.peak_bytes = max(self.peak_bytes, common + private)

    def _split(self) -> int:
        """Count each page once. The kernel walks page tables for it, so this is rationed."""
        started = time.thread_time()
        total = self._repeated_bytes = 0
        for pid in self._processes:
            share, sizes = _sizes(f"{pid}/smaps_rollup"), _sizes(f"{pid}/status")
            if sizes:
                # Another user's process, as under sudo, doesn't show its share.
                private = share.get(b"Pss_Anon", sizes[b"RssAnon"])
                total += private
                self._repeated_bytes += max(sizes[b"RssAnon"] - private, 0)
        self._split_due = time.monotonic() + (time.thread_time() - started) / SHARE_OF_A_CORE
        # An exit between two of those files hands its share to the rest, which counts it twice.
        steady = self._processes.keys() <= self._walk().keys()
        self._split_pids = set(self._processes) if steady else set()
        return total if steady else 0
