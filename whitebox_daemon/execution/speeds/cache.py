"""The machine's speeds, kept in the user's cache folder until it reboots or a week has passed."""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

import whitebox_daemon
from whitebox_daemon.execution import process
from whitebox_daemon.values.digest import digest
from whitebox_daemon.values.speeds import Speeds

_KEPT_SECONDS = 7 * 86400
"""A virtual machine may be moved to another host without a reboot."""
_PROBE = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from whitebox_daemon.execution.speeds.probe import main; main(*sys.argv[2:])"
)
_GRACE_SECONDS = 2.0
"""The probe plans its own end, and is killed this long after it."""


@dataclass(frozen=True)
class Reading:
    speeds: Speeds
    was_calm: bool
    """No other load ran while it was taken."""
    machine: str = ""
    taken_seconds: float = 0.0

    @property
    def age_seconds(self) -> float:
        return abs(time.time() - self.taken_seconds)


def _path() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(cache, "whitebox", f"speeds-{digest(os.uname().nodename)}.json")


def _machine() -> str:
    boot = ""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return digest(boot, sys.version)


def kept() -> Reading | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        reading = msgspec.json.decode(_path().read_bytes(), type=Reading)
        if reading.machine == _machine() and reading.age_seconds < _KEPT_SECONDS:
            return reading
    return None


def keep(reading: Reading) -> None:
    """Where the folder can't be written, each round measures for itself."""
    path = _path()
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            written = Path(folder, path.name)
            written.write_bytes(msgspec.json.encode(reading))
            written.replace(path)


def measure(
    scratch: Path,
    most_bytes: int,
    seconds: float,
    searches: int,
    interrupted: Callable[[], str | None],
) -> Reading | None:
    """In a process of its own, which holds `most_bytes` at most. None if that didn't finish."""
    installed_in = Path(whitebox_daemon.__file__).parent.parent
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        result = Path(folder, "speeds.json")
        arguments = map(str, (installed_in, result, most_bytes, seconds, searches))
        command = [sys.executable, "-I", "-S", "-c", _PROBE, *arguments]
        with process.start(command, env={}, folder=None, scratch=Path(folder)) as running:
            finished = running.wait(
                seconds=seconds + _GRACE_SECONDS,
                memory_bytes=process.available_bytes(),
                interrupted=interrupted,
            )
        if finished.outcome != "done":
            return None
        reading = msgspec.json.decode(result.read_bytes(), type=Reading)
    return replace(reading, machine=_machine(), taken_seconds=time.time())
