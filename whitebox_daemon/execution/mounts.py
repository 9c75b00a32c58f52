"""The file systems that this process sees, and which of them are held in memory."""

import os
import re
from pathlib import Path

_IN_MEMORY = ("tmpfs", "ramfs")


def _unescaped(name: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), name))


class Mounts:
    def __init__(self) -> None:
        lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
        self._kinds = {
            _unescaped(line.split()[4]): line.partition(b" - ")[2].split()[0].decode()
            for line in lines
        }
        self.points = [Path(point) for point in self._kinds]
        self.memory_points = [point for point, kind in self._kinds.items() if kind in _IN_MEMORY]

    def in_memory(self, path: str | Path) -> bool:
        return self.kind(path) in _IN_MEMORY

    def kind(self, path: str | Path) -> str:
        """The type of its file system. `path` holds no symbolic link."""
        point = str(path)
        while point and point not in self._kinds:
            point = point.rpartition("/")[0]
        return self._kinds.get(point or "/", "")
