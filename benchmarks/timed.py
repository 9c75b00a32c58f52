"""One real retrain in a fresh process, timed from outside."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

RETRAIN = Path(__file__).with_name("retrain.py")


def timed_retrain(
    table: Path, algorithm: str, params: Mapping, script: Path = RETRAIN, timeout: float = 360
) -> dict[str, float]:
    """The script's own figures, such as `memory_bytes`, and `wall_seconds`."""
    name = algorithm.removeprefix("surprise.")
    command = [sys.executable, script, table, name, json.dumps(params)]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=True, timeout=timeout)
    return {"wall_seconds": time.perf_counter() - started, **json.loads(done.stdout)}
