"""How much memory is left for us."""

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


def _limits(root: Path) -> Iterator[tuple[int, int]]:
    """The size and the free part of the host, and of each limited cgroup above us."""
    meminfo = root / "proc/meminfo"
    host_bytes = _field(meminfo, "MemTotal") * 1024
    yield host_bytes, _field(meminfo, "MemAvailable") * 1024
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _VERSIONS:
            continue
        mount, limit, usage, idle = _VERSIONS[controller]
        own = Path(path.lstrip("/"))
        for group in (root / mount / each for each in (own, *own.parents)):
            try:
                limit_bytes = int((group / limit).read_text())
                if limit_bytes < host_bytes:
                    used = int((group / usage).read_text()) - _field(group / "memory.stat", idle)
                    yield limit_bytes, max(limit_bytes - used, 0)
            except OSError, ValueError:  # No such controller here, or the limit is "max".
                continue


def available_bytes(root: Path = Path("/")) -> int:
    """The host's available memory, or our cgroup's if that is less."""
    return min(free for _, free in _limits(root))


@functools.cache
def total_bytes(root: Path = Path("/")) -> int:
    return min(size for size, _ in _limits(root))
