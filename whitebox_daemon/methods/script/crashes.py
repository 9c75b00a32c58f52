"""Finds a crash that a launcher hides, as `train.py >> log 2>&1` and `train.py | tee log` do."""

import re
from dataclasses import replace
from pathlib import Path

from whitebox_daemon.execution.failures.explain import lacks_something
from whitebox_daemon.execution.process import Finished
from whitebox_daemon.probe import uncaught
from whitebox_daemon.values.workload import Workload

_LARGEST_CHARACTERS = 1 << 16
_CRASHED_CHILD = re.compile(r"^Process \S+:\nTraceback", re.MULTILINE)
_HELPER_SHARE = 0.5
"""A process with less of the job's peak than this may be a helper, such as an upload."""


def with_hidden_crash(workload: Workload, finished: Finished, folder: Path) -> Finished:
    """`folder` is the probe's. A job that crashed part of the way would get too low a forecast."""
    kept, size, text = folder / uncaught.FILE_NAME, "", ""
    if kept.is_file():
        with kept.open(errors="replace") as file:
            size, _, text = file.read(_LARGEST_CHARACTERS).partition("\n")
        kept.unlink()
    if text and "Traceback" not in finished.stderr:
        finished = replace(finished, stderr=f"{finished.stderr}\n{text}")
    if finished.outcome != "done" or not (text or _CRASHED_CHILD.search(finished.stderr)):
        return finished
    failed = replace(finished, outcome="failed", exit_code=1)
    is_small = size.isdigit() and int(size) < _HELPER_SHARE * finished.peak_bytes
    return finished if is_small and lacks_something(workload, failed) else failed
