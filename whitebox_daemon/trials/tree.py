"""The peak resident memory of a tree of processes, for trials and real retrains alike."""

import re
import time

from whitebox_daemon.trials.warden import children, read_proc, threads

_SIZES = re.compile(rb"\n(Vm(?:HWM|RSS|Size)|(?:Rss|Pss_)(?:Anon|File|Shmem)):\s+(\d+)")
_SHARE_OF_A_CORE = 0.03

Sizes = dict[bytes, int]


def _sizes(name: str) -> Sizes:
    return {key: int(kibibytes) * 1024 for key, kibibytes in _SIZES.findall(read_proc(name))}


def _is_blocked(pid: int) -> bool:
    return any(b"State:\tD" in read_proc(f"{pid}/task/{each}/status") for each in threads(pid))


class TreeMeter:
    """Watches the descendants of `root`, without `root` itself.

    The kernel keeps each process's own peak, but not a tree's, so that one is sampled. Forked
    workers share most of their pages, which a plain sum would repeat.
    """

    def __init__(self, root: int) -> None:
        self._root = root
        self._split_due = 0.0
        self._split_pids: set[int] = set()
        self._repeated_bytes = 0
        self.peak_bytes = 0
        self.waited_seconds = 0.0
        self.pids: list[int] = []

    def sample(self, bystander: int = 0) -> float:
        """Take a reading. Returns the shortest pause that keeps the watching cheap."""
        started = time.thread_time()
        tree = self._walk()
        tree.pop(bystander, None)
        for pid in tree:
            for nanoseconds in read_proc(f"{pid}/schedstat").split()[1:2]:
                self.waited_seconds = max(self.waited_seconds, int(nanoseconds) / 1e9)
        pause = (time.thread_time() - started) / _SHARE_OF_A_CORE
        self.peak_bytes = max([self.peak_bytes, *(sizes[b"VmHWM"] for sizes in tree.values())])
        if len(tree) > 1:
            self._add_up(tree)
        return min(pause, 1.0)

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

    def _add_up(self, tree: dict[int, Sizes]) -> None:
        # Libraries are mapped by every worker, and held once.
        files = max(sizes[b"RssFile"] for sizes in tree.values())
        private = sum(sizes[b"RssAnon"] for sizes in tree.values())
        shared = [sizes[b"RssShmem"] for sizes in tree.values()]
        if files + private + sum(shared) <= self.peak_bytes * 1.005:
            return
        if time.monotonic() >= self._split_due:
            total = self._split(tree)
        elif tree.keys() <= self._split_pids:
            # Only a new process can share more, so this errs low until the next split.
            total = private - self._repeated_bytes + max(shared)
        else:
            return
        self.peak_bytes = max(self.peak_bytes, files + total)

    def _split(self, tree: dict[int, Sizes]) -> int:
        """Count each page once. The kernel walks page tables for it, so this is rationed."""
        started = time.thread_time()
        total = self._repeated_bytes = 0
        for pid in tree:
            share, sizes = _sizes(f"{pid}/smaps_rollup"), _sizes(f"{pid}/status")
            if sizes:
                # Another user's process, as under sudo, doesn't show its share.
                private = share.get(b"Pss_Anon", sizes[b"RssAnon"])
                total += private + share.get(b"Pss_Shmem", 0)
                self._repeated_bytes += max(sizes[b"RssAnon"] - private, 0)
        self._split_due = time.monotonic() + (time.thread_time() - started) / _SHARE_OF_A_CORE
        # An exit between two of those files hands its share to the rest, which counts it twice.
        steady = tree.keys() <= self._walk().keys()
        self._split_pids = set(tree) if steady else set()
        return total if steady else 0
