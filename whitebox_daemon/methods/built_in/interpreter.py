"""Asks a built-in algorithm's interpreter what it is, and where it finds its libraries."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.execution.job_files import distribution_pattern, job_file
from whitebox_daemon.methods.runner import worker_command
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.trial import JobFile
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms

_PROBE = "import json, sys; print(json.dumps([sys.executable, sys.path]))"
_PROBE_SECONDS = 60


def _run(command: list[str], workload: Workload) -> str:
    try:
        done = subprocess.run(
            command,
            env=trial_environment(workload.env),
            cwd=workload.folder,
            input="",
            capture_output=True,
            text=True,
            timeout=_PROBE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", None) or "it didn't answer"
        raise WhiteboxError(f"can't run the interpreter {command[0]}: {cause}") from error
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise WhiteboxError(f"{command[0]} can't start the trainer: {cause}")
    return done.stdout


def _describe(workload: Workload) -> tuple[str, list[str]]:
    """The interpreter behind any launcher, and its search path."""
    answer = _run([workload.interpreter, "-c", _PROBE], workload)
    try:
        program, folders = json.loads(answer.splitlines()[-1])
    except (ValueError, IndexError) as error:
        raise WhiteboxError(f"{workload.interpreter} is not a Python interpreter") from error
    return program, [folder for folder in folders if folder]


def check(workload: Workload) -> None:
    _describe(workload)
    _run(worker_command(workload, Path(os.devnull)), workload)


def algorithm_files(workload: Workload) -> tuple[JobFile, ...]:
    """The interpreter, and each of the algorithm's distributions wherever it could be installed."""
    program, folders = _describe(workload)
    search_path = trial_environment(workload.env).get("PATH")
    launcher = shutil.which(workload.interpreter, path=search_path) or program
    # A build of Python with a shared library keeps its version there.
    shared = Path(program).resolve().parent.parent.glob("lib/libpython3.*.so.1.0")
    paths = {program, str(Path(launcher).absolute()), *map(str, shared)}
    for folder in folders:
        if not (folder.endswith((".zip", "lib-dynload")) or Path(folder, "os.py").exists()):
            names = algorithms.find(str(workload.algorithm)).distributions
            paths.update(distribution_pattern(folder, name) for name in names)
    return tuple(map(job_file, sorted(paths)))
