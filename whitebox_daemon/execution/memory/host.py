"""How much memory is left for us, and whether it has run out."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

# Where each cgroup version is mounted, and what it calls the limit, the usage and idle file pages.
_VERSIONS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": (
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
}


def _field(file: Path, name: str) -> int:
    match = re.search(rf"^{name}:?\s+(\d+)", file.read_text(), re.MULTILINE)
    return int(match[1]) if match else 0


def _groups(root: Path) -> Iterator[tuple[str, Path]]:
    """Our memory cgroup and those above it, nearest first, each with its version's key."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller in _VERSIONS:
            own = Path(path.lstrip("/"))
            for each in (own, *own.parents):
                yield controller, root / _VERSIONS[controller][0] / each


def machine_bytes(root: Path = Path("/")) -> int:
    """All of the machine's memory, whatever our cgroup may use of it."""
    return _field(root / "proc/meminfo", "MemTotal") * 1024


def _limits(root: Path) -> Iterator[tuple[int, int]]:
    """The size and the free part of the host, and of each limited cgroup above us."""
    host_bytes = machine_bytes(root)
    yield host_bytes, _field(root / "proc/meminfo", "MemAvailable") * 1024
    for controller, group in _groups(root):
        _, limit, usage, idle = _VERSIONS[controller]
        try:
            limit_bytes = int((group / limit).read_text())
            if limit_bytes < host_bytes:
                used = int((group / usage).read_text()) - _field(group / "memory.stat", idle)
                yield limit_bytes, max(limit_bytes - used, 0)
        except OSError, ValueError:  # No such controller here, or the limit is "max".
            continue


def oom_kills(root: Path = Path("/")) -> int:
    """How many processes of our cgroup the kernel has killed; without a cgroup, of the host."""
    names = ("memory.events", "memory.oom_control")
    with contextlib.suppress(OSError):
        for counter in (group / name for _, group in _groups(root) for name in names):
            if counter.exists():
                return _field(counter, "oom_kill")
        return _field(root / "proc/vmstat", "oom_kill")
    return 0


def available_bytes(root: Path = Path("/")) -> int:
    """The host's available memory, or our cgroup's if that is less."""
    return min(free for _, free in _limits(root))


@functools.cache
def total_bytes(root: Path = Path("/")) -> int:
    return min(size for size, _ in _limits(root))
