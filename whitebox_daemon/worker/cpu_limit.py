"""The processor time that this process may use, by its affinity and its cgroups' quotas.

The kernel counts a throttled process as waiting for a processor, as it does one that other load
holds up. Other load ends, but a retrain under the same quota is throttled just as a trial is.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Iterator, NamedTuple

_THROTTLED_UNIT_SECONDS = {"throttled_usec": 1e-6, "throttled_time": 1e-9}
"""The field of `cpu.stat` in cgroup v2, and in v1."""


class CpuLimit(NamedTuple):
    cores: float
    limited_groups: tuple[Path, ...] = ()

    def throttled_seconds(self) -> float:
        """Since the cgroups were made, so only the difference of two readings means anything."""
        seconds = 0.0
        for group in self.limited_groups:
            with contextlib.suppress(OSError):
                fields = map(str.split, (group / "cpu.stat").read_text().splitlines())
                seconds += sum(int(n) * _THROTTLED_UNIT_SECONDS.get(name, 0) for name, n in fields)
        return seconds

    def settle(self, wall: float, cpu: float, waited: float) -> tuple[float, float]:
        """The wall seconds of some work, and the part of them that is put down to other load.

        `waited` is without the throttled time. Work too short to be throttled is stretched to the
        pace that the limit allows, and waiting behind the work's own threads is part of its cost.
        """
        least = cpu / self.cores
        if self.limited_groups:
            wall = max(wall, least)
        return wall, max(0.0, min(waited, wall - least))


def _groups(root: Path) -> Iterator[Path]:
    """The folders of this process's CPU cgroup, and of all above it that can be seen."""
    memberships = (root / "proc/self/cgroup").read_text().splitlines()
    paths = {
        controller: path
        for _, controllers, path in (line.split(":", 2) for line in memberships)
        for controller in controllers.split(",")
    }
    for line in (root / "proc/self/mountinfo").read_text(errors="replace").splitlines():
        mount, _, source = line.partition(" - ")
        kind, options = source.split()[0], source.split()[-1].split(",")
        controller = {"cgroup2": "", "cgroup": "cpu" if "cpu" in options else None}.get(kind)
        if controller is not None and controller in paths:
            top, point = mount.split()[3:5]
            steps = Path(os.path.relpath(paths[controller], top)).parts
            for depth in range(1 if ".." in steps else len(steps) + 1):
                yield root.joinpath(point.lstrip("/"), *steps[:depth])


def _quota_cores(group: Path) -> float | None:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with contextlib.suppress(OSError):
            quota, period = " ".join((group / name).read_text() for name in names).split()
            return int(quota) / int(period) if quota.isdigit() else None
    return None


def read_cpu_limit(root: Path = Path("/")) -> CpuLimit:
    """`root` holds `proc` and the cgroups' mounts."""
    cores = len(os.sched_getaffinity(0))
    try:
        quotas = {group: _quota_cores(group) for group in _groups(root)}
    except OSError:
        quotas = {}
    binding = {group: quota for group, quota in quotas.items() if quota and quota < cores}
    return CpuLimit(min(binding.values(), default=cores), tuple(binding))
