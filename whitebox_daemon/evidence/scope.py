"""What a trial's cost depends on besides the table and the job's files: parameters and machine."""

import functools
import hashlib
import json
import os
import re
from pathlib import Path

from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.values.workload import Workload

_TUNING_VARIABLE = re.compile(r".*_THREADS|(G?OMP|OPENBLAS|MKL|MALLOC|NPY|NUMPY)_.*|PYTHONMALLOC")
# Raise this when trials measure something else, so that an upgrade runs the stored rounds again.
_MEASURES_VERSION = 2


@functools.cache
def _processor() -> list[str]:
    return re.findall(r"(?:model name|CPU part)\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]


def fingerprint(workload: Workload) -> str:
    env = trial_environment(workload.env)
    tuning = sorted(pair for pair in env.items() if _TUNING_VARIABLE.fullmatch(pair[0]))
    machine = [_processor(), len(os.sched_getaffinity(0)), tuning]
    limits = workload.trials
    sampling = [limits.seed, limits.upper_share, limits.accuracy_threshold]
    method = [_MEASURES_VERSION, workload.model, workload.predict_rmse, sampling]
    parts = [workload.definition, machine, method]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def check_interpreter(workload: Workload) -> None:
    """Raise unless the workload's interpreter can import its algorithm's libraries."""
    from whitebox_daemon.trials import (
        interpreter,
    )  # The gate takes fingerprints, and must be quick.

    interpreter.check(workload)
