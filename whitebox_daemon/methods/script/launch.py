"""Starting the user's job so that it reads a sample in place of its table."""

import contextlib
import ctypes
import itertools
import os
import select
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from whitebox_daemon.execution import process
from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.execution.sandbox.bubblewrap import Sandbox, open_sandbox, script_folder
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Sample, SampleSpec
from whitebox_daemon.values.workload import Workload

PLACEHOLDER = "{ratings}"
IGNORES_SAMPLE = f"the script ignores its sample; make it read the table from {PLACEHOLDER}"

_IN_OPEN = 0x20


def takes_sample(workload: Workload) -> bool:
    assert workload.script
    return any(PLACEHOLDER in word for word in (*workload.script.command, *workload.env.values()))


def refusal(runner: Runner) -> str | None:
    """Why this job can't be tried at all."""
    return None if takes_sample(runner.workload) else IGNORES_SAMPLE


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


def _note_paths(runner: Runner, finished: process.Finished) -> None:
    seen = finished.seen
    runner.read_paths |= seen.read
    runner.written_paths |= seen.written
    if finished.outcome == "done":
        runner.looked_up_paths |= seen.looked_up
    else:
        # It may have had more to look for, so the next trial's lookups are heard too.
        runner.read_paths.update(itertools.filterfalse(os.path.isfile, seen.looked_up))


class Attempt(NamedTuple):
    finished: process.Finished
    refusal: str | None
    """Why the run was no retrain, though it ended well."""
    try_again: bool
    """What went wrong has been mended."""


@dataclass
class Launcher:
    runner: Runner
    sandbox: Sandbox | None

    def whole_table(self) -> Sample:
        """For a rehearsal. A file is used where it lies."""
        spec, path = SampleSpec(native=True), self.runner.sampler.table_path
        if path and path.exists():
            return Sample(path, self.runner.shape, spec)
        return self.runner.sampler.draw(spec)

    def attempt(
        self, sample: Sample, seconds: float, env: Mapping[str, str], shared: Path | None
    ) -> Attempt:
        """`env` goes on top of the workload's. What the job writes in `shared` is kept."""
        with _watching(sample.path) as was_opened:
            finished = self._launch(sample.path.resolve(), seconds, env, shared)
            ignored = finished.outcome == "done" and not was_opened()
        _note_paths(self.runner, finished)
        sandbox = self.sandbox
        again = finished.outcome == "failed" and sandbox and sandbox.take_in(finished.stderr)
        return Attempt(finished, IGNORES_SAMPLE if ignored else None, bool(again))

    def _launch(
        self, path: Path, seconds: float, added: Mapping[str, str], shared: Path | None
    ) -> process.Finished:
        runner, sandbox = self.runner, self.sandbox
        workload = runner.workload
        assert workload.script
        command = [word.replace(PLACEHOLDER, str(path)) for word in workload.script.command]
        env = {
            name: value.replace(PLACEHOLDER, str(path))
            for name, value in {**workload.env, **added}.items()
        }
        # Lookups are many, and a job looks for the same settings whatever its sample.
        lookups = not runner.looked_up_paths
        launch: contextlib.AbstractContextManager[process.Running]
        if sandbox:
            launch = sandbox.start(command, env, path, lookups, shared)
        else:
            table = runner.sampler.table_path
            watch = process.Supervision(
                lookups=lookups, table=os.path.realpath(table) if table else None
            )
            folder = script_folder(workload)
            launch = process.start(
                command, env=env, folder=folder, scratch=runner.scratch, watch=watch
            )
        with launch as running:
            return running.wait(
                seconds=seconds,
                memory_bytes=runner.memory_cap_bytes,
                interrupted=runner.interrupted,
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
