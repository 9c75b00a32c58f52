"""One trial of the user's own script."""

import contextlib
import ctypes
import itertools
import os
import select
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from whitebox_daemon.execution import process
from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.execution.failures.explain import explain_failure
from whitebox_daemon.execution.sandbox.bubblewrap import Sandbox, open_sandbox, script_folder
from whitebox_daemon.methods.runner import Interrupted, Runner
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Sample
from whitebox_daemon.values.trial import Measure, Trial
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.cpu_limit import read_cpu_limit

PLACEHOLDER = "{ratings}"
IGNORES_SAMPLE = f"the script ignores its sample; make it read the table from {PLACEHOLDER}"

_IN_OPEN = 0x20


def takes_sample(workload: Workload) -> bool:
    assert workload.script
    return any(PLACEHOLDER in word for word in (*workload.script.command, *workload.env.values()))


@contextlib.contextmanager
def _watching(sample: Path) -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether anything has opened the sample."""
    libc = ctypes.CDLL(None)
    events = libc.inotify_init1(os.O_CLOEXEC)
    try:
        if libc.inotify_add_watch(events, bytes(sample), _IN_OPEN) < 0:
            yield lambda: True  # The user's watches are used up. Flat costs will still tell.
        else:
            waiting = select.poll()
            waiting.register(events, select.POLLIN)
            yield lambda: bool(waiting.poll(0))
    finally:
        with contextlib.suppress(OSError):
            os.close(events)


def _busy_seconds() -> float:
    """Processor time that the whole machine has used."""
    user, nice, system = Path("/proc/stat").read_text().split(None, 4)[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")


def _note_paths(runner: Runner, finished: process.Finished) -> None:
    seen = finished.seen
    runner.read_paths |= seen.read
    runner.written_paths |= seen.written
    if finished.outcome == "done":
        runner.looked_up_paths |= seen.looked_up
    else:
        # It may have had more to look for, so the next trial's lookups are heard too.
        runner.read_paths.update(itertools.filterfalse(os.path.isfile, seen.looked_up))


def run_script(runner: Runner, sandbox: Sandbox | None, sample: Sample, seconds: float) -> Trial:
    limit = read_cpu_limit()
    while True:
        runner.give_way()
        busy_seconds, throttled_seconds = _busy_seconds(), limit.throttled_seconds()
        with _watching(sample.path) as was_opened:
            finished = _launch(runner, sandbox, sample.path.resolve(), seconds)
            ignored = finished.outcome == "done" and not was_opened()
        _note_paths(runner, finished)
        if not (finished.outcome == "failed" and sandbox and sandbox.take_in(finished.stderr)):
            break
    if finished.outcome == "interrupted":
        raise Interrupted(finished.error)
    # A script's own threads keep one another waiting too, and that is part of its cost.
    others_seconds = max(_busy_seconds() - busy_seconds - finished.cpu_seconds, 0.0)
    overhead = sandbox.overhead_seconds if sandbox else 0.0
    cpu_seconds = max(finished.cpu_seconds - overhead, finished.cpu_seconds / 2)
    # While one thread waits for the supervisor the others go on, so not all of that time was lost.
    least_seconds = min(finished.cpu_seconds / limit.cores, finished.wall_seconds)
    wall_seconds = max(finished.wall_seconds - finished.seen.held_seconds, least_seconds)
    wall_seconds = max(wall_seconds - overhead, wall_seconds / 2)
    # Time lost to a CPU limit is no other load, since the retrain shares the limit.
    waited_seconds = finished.waited_seconds - (limit.throttled_seconds() - throttled_seconds)
    wall_seconds, waited_seconds = limit.settle(wall_seconds, cpu_seconds, waited_seconds)
    waited_seconds = min(waited_seconds, others_seconds, 0.9 * wall_seconds)
    whole = Measure("script", 1, wall_seconds, cpu_seconds, waited_seconds=waited_seconds)
    return Trial(
        sample.shape,
        "failed" if ignored else finished.outcome,
        {TIME: wall_seconds, CPU: cpu_seconds, MEMORY: finished.peak_bytes},
        measures=(whole,),
        error=IGNORES_SAMPLE if ignored else explain_failure(runner.workload, finished),
    )


def _launch(
    runner: Runner, sandbox: Sandbox | None, path: Path, seconds: float
) -> process.Finished:
    workload = runner.workload
    assert workload.script
    command = [word.replace(PLACEHOLDER, str(path)) for word in workload.script.command]
    env = {name: value.replace(PLACEHOLDER, str(path)) for name, value in workload.env.items()}
    # Lookups are many, and a job looks for the same settings whatever its sample.
    lookups = not runner.looked_up_paths
    launch: contextlib.AbstractContextManager[process.Running]
    if sandbox:
        launch = sandbox.start(command, env, path, lookups)
    else:
        table = runner.sampler.table_path
        watch = process.Supervision(
            lookups=lookups, table=os.path.realpath(table) if table else None
        )
        folder = script_folder(workload)
        launch = process.start(command, env=env, folder=folder, scratch=runner.scratch, watch=watch)
    with launch as running:
        return running.wait(
            seconds=seconds, memory_bytes=runner.memory_cap_bytes, interrupted=runner.interrupted
        )


def check_command(workload: Workload) -> None:
    assert workload.script and workload.folder
    program, *words = workload.script.command
    located = str(workload.folder / program) if "/" in program else program
    if not shutil.which(located, path=trial_environment(workload.env).get("PATH")):
        raise WhiteboxError(f"{program} is missing or can't be run; give the program's path")
    if words and words[0].endswith((".py", ".sh")) and not (workload.folder / words[0]).exists():
        raise WhiteboxError(f"{workload.folder / words[0]} is missing; give the script's path")
    if not takes_sample(workload):
        raise WhiteboxError(f"needs {PLACEHOLDER} where the table's path goes")
    with tempfile.TemporaryDirectory() as scratch, open_sandbox(workload, Path(scratch)):
        pass
