"""One real retrain in a fresh process, timed from outside."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from whitebox_daemon.execution.memory.host import available_bytes
from whitebox_daemon.execution.speeds.first_touch import gives_memory_back

RETRAIN = Path(__file__).with_name("retrain.py")
_PASS_SECONDS = 2.0
_PASSES = 32
"""Linux gives free memory back in passes this far apart, and needs about this many for all."""
_NEGLIGIBLE_BYTES = 256 << 20
"""A rested machine has about this much warm memory anyway, in pieces too small to give back."""


def cool_down(freed_bytes: float) -> None:
    """Wait until a virtual machine has given this much freed memory back to its host.

    That is how a nightly retrain finds it, so no run may inherit the warm pages of the one before.
    """
    if freed_bytes > _NEGLIGIBLE_BYTES and gives_memory_back():
        time.sleep(_PASS_SECONDS * (1 + _PASSES * freed_bytes / available_bytes()))


def _children_cpu_seconds() -> tuple[float, float]:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime, used.ru_stime


def timed_retrain(
    table: Path, algorithm: str, params: Mapping, script: Path = RETRAIN, timeout: float = 360
) -> dict[str, float]:
    """The script's own figures, such as `memory_bytes`, and its wall, CPU and system seconds."""
    name = algorithm.removeprefix("surprise.")
    command = [sys.executable, script, table, name, json.dumps(params)]
    started, before = time.perf_counter(), _children_cpu_seconds()
    done = subprocess.run(command, capture_output=True, check=True, timeout=timeout)
    wall, after = time.perf_counter() - started, _children_cpu_seconds()
    return {
        "wall_seconds": wall,
        "cpu_seconds": after[0] - before[0],
        "system_seconds": after[1] - before[1],
        **json.loads(done.stdout),
    }
