"""What a trial's cost depends on besides the table: parameters, versions, threads, processor."""

import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from whitebox_daemon.trials.environment import trial_environment
from whitebox_daemon.trials.runner import worker_command
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms

_TUNING_VARIABLE = re.compile(r".*_THREADS|(G?OMP|OPENBLAS|MKL|MALLOC|NPY|NUMPY)_.*|PYTHONMALLOC")
_PROBE = "import json, sys; print(json.dumps([sys.version, sys.path]))"
_PROBE_SECONDS = 60
# Raise this when trials measure something else, so that an upgrade runs the stored rounds again.
_MEASURES_VERSION = 1


def _run(command: list[str], env: dict[str, str], folder: Path | None) -> str:
    try:
        done = subprocess.run(
            command,
            env=env,
            cwd=folder,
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


def _file_mark(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if os.path.isfile(path) else None  # noqa: PTH113


@functools.lru_cache(maxsize=256)
def _describe(
    interpreter: str, env: tuple[tuple[str, str], ...], folder: Path | None, mark: object
) -> tuple[str, list[str]]:
    """The interpreter's version and search path. `mark` only renews the cache."""
    try:
        version, paths = json.loads(
            _run([interpreter, "-c", _PROBE], dict(env), folder).splitlines()[-1]
        )
    except (ValueError, IndexError) as error:
        raise WhiteboxError(f"{interpreter} is not a Python interpreter") from error
    return version, [path for path in paths if path]


def _packages(interpreter: str, env: dict[str, str], folder: Path | None) -> list[str]:
    """The interpreter's version, then each installed package as `name-version`."""
    mark = _file_mark(Path(shutil.which(interpreter, path=env.get("PATH")) or interpreter))
    version, paths = _describe(interpreter, tuple(sorted(env.items())), folder, mark)
    found = (each.stem for path in paths for each in Path(path).glob("*.*-info"))
    return [version, *sorted(found)]


@functools.cache
def _processor() -> list[str]:
    return re.findall(r"(?:model name|CPU part)\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]


def _software(workload: Workload, env: dict[str, str]) -> object:
    if workload.script:
        command = workload.script.command
        marks = [_file_mark(Path(workload.folder or "", word)) for word in command]
        by_python = re.fullmatch(r"python[\d.]*t?", Path(command[0]).name)
        return [marks, _packages(command[0], env, workload.folder) if by_python else None]
    names = {
        name.replace("-", "_") for name in algorithms.find(str(workload.algorithm)).distributions
    }
    version, *packages = _packages(workload.interpreter, env, workload.folder)
    return [version, [each for each in packages if each.lower().partition("-")[0] in names]]


def fingerprint(workload: Workload) -> str:
    env = trial_environment(workload.env)
    tuning = sorted(pair for pair in env.items() if _TUNING_VARIABLE.fullmatch(pair[0]))
    machine = [_processor(), len(os.sched_getaffinity(0)), tuning]
    limits = workload.trials
    sampling = [limits.seed, limits.upper_share, limits.accuracy_threshold]
    method = [_MEASURES_VERSION, workload.model, workload.predict_rmse, sampling]
    parts = [workload.definition, _software(workload, env), machine, method]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def check_interpreter(workload: Workload) -> None:
    """Raise unless the workload's interpreter can import its algorithm's libraries."""
    command = worker_command(workload, Path(os.devnull))
    _run(command, trial_environment(workload.env), workload.folder)
