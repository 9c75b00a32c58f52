"""Today's scope, to hold stored evidence against."""

import functools
import os
import re
from dataclasses import replace
from pathlib import Path

from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.values.digest import digest
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.workload import Workload

_TUNING_VARIABLE = re.compile(r".*_THREADS|(G?OMP|OPENBLAS|MKL|MALLOC|NPY|NUMPY)_.*|PYTHONMALLOC")
MEASURES_VERSION = 3
"""Raise this when trials measure something else, so that an upgrade runs them again."""


def retrain_scope(workload: Workload, table: str | None) -> Scope:
    """What any user can tell from the config."""
    return Scope(table, workload.definition, workload.model)


def trials_scope(workload: Workload, table: str | None = None) -> Scope:
    """Of trials that this process would start now. Their code is known once they have run."""
    env = trial_environment(workload.env)
    tuning = sorted(pair for pair in env.items() if _TUNING_VARIABLE.fullmatch(pair[0]))
    return replace(
        retrain_scope(workload, table),
        machine=digest(MEASURES_VERSION, _processor(), len(os.sched_getaffinity(0)), tuning),
        plan=digest(workload.trials, workload.script, workload.predict_rmse),
    )


@functools.cache
def _processor() -> list[str]:
    return re.findall(r"(?:model name|CPU part)\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
