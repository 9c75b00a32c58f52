"""Starting the user's job so that it reads a sample in place of its table."""

import contextlib
import dataclasses
import itertools
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from whitebox_daemon.execution import process
from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.execution.sandbox.bubblewrap import Sandbox, open_sandbox, script_folder
from whitebox_daemon.execution.sandbox.masks import View
from whitebox_daemon.execution.table_access import (
    GIVE_IT_A_SAMPLE,
    PLACEHOLDER,
    check_access,
    takes_sample,
)
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.methods.script.caches import Caches
from whitebox_daemon.methods.script.crashes import with_hidden_crash
from whitebox_daemon.methods.script.sqlite_sample import is_database
from whitebox_daemon.methods.script.stand_ins import StandIns
from whitebox_daemon.methods.script.table_reads import watching
from whitebox_daemon.tables.files.parts import list_parts
from whitebox_daemon.tables.lake.folders import lake_at
from whitebox_daemon.tables.sql.sqlite_file import COMPANIONS, companion
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Sample, SampleSpec
from whitebox_daemon.values.workload import Workload

IGNORES_SAMPLE = f"the script ignores its sample; make it read the table from {PLACEHOLDER}"
_REFILLS_TABLE = f"the job writes its table anew, over the sample; {GIVE_IT_A_SAMPLE}"
_TOO_MANY_SUSPECTS = (
    "the job's caches can't be told from its other files; skip them when WHITEBOX_TRIAL=1"
)
_MOST_CACHE_SEARCHES = 16
"""Runs that one round may spend on telling caches from side files."""


def refusal(runner: Runner) -> str | None:
    """Why this job can't be tried at all."""
    try:
        check_access(runner.workload, runner.sampler.table_path)
    except WhiteboxError as error:
        return str(error)
    return None


def _real_parts(table: Path | None) -> set[Path]:
    with contextlib.suppress(WhiteboxError):
        return {part.path.resolve() for part in list_parts(table)} if table else set()
    return set()


def _any_among(paths: set[str], files: set[Path]) -> bool:
    return bool(files) and any(Path(os.path.realpath(path)) in files for path in paths)


def _note_paths(runner: Runner, finished: process.Finished, shared: Path | None) -> None:
    def of_job(paths: set[str]) -> set[str]:
        return {path for path in paths if not (shared and f"{path}/".startswith(f"{shared}/"))}

    seen = finished.seen
    runner.read_paths |= of_job(seen.read)
    runner.written_paths |= of_job(seen.written)
    if finished.outcome == "done":
        runner.looked_up_paths |= of_job(seen.looked_up)
    else:
        # It may have had more to look for, so the next trial's lookups are heard too.
        runner.read_paths.update(itertools.filterfalse(os.path.isfile, of_job(seen.looked_up)))


class Attempt(NamedTuple):
    finished: process.Finished
    refusal: str | None
    """Why the run was no retrain, though it ended well."""
    try_again: bool
    """What went wrong has been mended, or a cache was hidden: this run doesn't count."""
    stands_without: frozenset[Path] | None = None
    """The run counts after all, should just these files turn out to be the caches."""


@dataclass
class Launcher:
    runner: Runner
    sandbox: Sandbox | None

    def __post_init__(self) -> None:
        self._table = self.runner.sampler.table_path
        self._caches = Caches(script_folder(self.runner.workload))
        self._searches = 0
        self._is_settled = False
        self._stand_ins: StandIns | None = None

    @property
    def caches(self) -> frozenset[Path]:
        return frozenset(self._caches.hidden)

    def whole_table(self) -> Sample:
        """For a rehearsal. It has the table's own path, if the job can read it there."""
        spec, path = SampleSpec(native=True), self._table
        is_like_sample = path and path.exists() and not is_database(path)
        if path and (is_like_sample or not takes_sample(self.runner.workload)):
            return Sample(path, self.runner.shape, spec)
        return self.runner.sampler.draw(spec)

    def attempt(
        self,
        sample: Sample,
        seconds: float,
        env: Mapping[str, str],
        shared: Path | None,
        additions: Mapping[Path, Path],
    ) -> Attempt:
        """`env` goes on top of the workload's. What the job writes in `shared` is kept.

        Raises WhiteboxError if the sample can't be put in the table's place.
        """
        stand_ins = self._stand_ins_for(sample)
        view = stand_ins.view(sample) if stand_ins else View()
        view = dataclasses.replace(
            view, hidden={*view.hidden, *self._caches.hidden}, additions=additions
        )
        # What the job finds at each path of its table, and which of those we can see it read.
        parts = _real_parts(self._table if stand_ins else sample.path) - set(view.hidden)
        watched = view.stand_ins if stand_ins else {part: part for part in parts}
        # Lookups are many, and the same on any sample. Only the table's own hash finds a cache.
        is_whole = sample.shape.ratings == self.runner.shape.ratings
        lookups = is_whole or not self._is_settled
        with watching(watched.values()) as was_read:
            path = None if stand_ins else sample.path.resolve()
            finished = self._launch(path, view, lookups, seconds, env, shared)
            has_read = was_read()
        finished = with_hidden_crash(self.runner.workload, finished, shared) if shared else finished
        seen, is_done = finished.seen, finished.outcome == "done"
        unwatched = parts if has_read is None else parts - set(watched)
        has_read = has_read or _any_among(seen.mapped, parts) or _any_among(seen.read, unwatched)
        _note_paths(self.runner, finished, shared)

        if stand_ins and stand_ins.were_refilled():
            return Attempt(finished, _REFILLS_TABLE, False)
        failed = finished.outcome == "failed"
        if failed and self.sandbox and self.sandbox.take_in(finished.stderr, seen):
            return Attempt(finished, None, True)
        spared, hidden = self._spared(sample, shared), self.caches
        if self._caches.learn(finished, has_read, is_whole, spared) and self.sandbox:
            self._searches += 1
            self._is_settled = False
            if self._searches > _MOST_CACHE_SEARCHES:
                return Attempt(finished, _TOO_MANY_SUSPECTS, False)
            return Attempt(finished, None, True, hidden if is_done and has_read else None)
        self._is_settled |= is_done
        if self.sandbox:
            # A cache changes every night, which is no change of the job's settings.
            self.runner.written_paths.update(map(str, self._caches.hidden))
        return Attempt(finished, self._why_unread() if is_done and not has_read else None, False)

    def _stand_ins_for(self, sample: Sample) -> StandIns | None:
        """None if the job reads the sample where it lies."""
        if not (self.sandbox and self._table):
            return None
        if takes_sample(self.runner.workload) and sample.path != self._table:
            return None
        self._stand_ins = self._stand_ins or StandIns(self._table, self.sandbox.private_folder())
        return self._stand_ins

    def _spared(self, sample: Sample, shared: Path | None) -> set[Path]:
        """The table and our own files, which are no cache of the job's."""
        paths = {each.resolve() for each in (sample.path, shared) if each}
        if self._table and is_database(self._table):
            paths |= {companion(self._table, ending) for ending in COMPANIONS}
        if lake := lake_at(self._table):
            paths.add(lake.folder.resolve())
        return paths | _real_parts(self._table)

    def _why_unread(self) -> str:
        used = self._caches.in_place_of_table
        if takes_sample(self.runner.workload):
            reason = IGNORES_SAMPLE
        else:
            reason = f"the job never read {self._table}; check that this is the table it trains on"
        if used:
            reason += f". It used {used}: if that is a cache, skip it when WHITEBOX_TRIAL=1"
        return reason

    def _launch(
        self,
        sample: Path | None,
        view: View,
        lookups: bool,
        seconds: float,
        added: Mapping[str, str],
        shared: Path | None,
    ) -> process.Finished:
        """Without a `sample`, the job reads at the table's own path."""
        runner, sandbox = self.runner, self.sandbox
        workload, path = runner.workload, sample or (self._table and self._table.absolute())
        assert workload.script
        command = [word.replace(PLACEHOLDER, str(path)) for word in workload.script.command]
        env = {
            name: value.replace(PLACEHOLDER, str(path))
            for name, value in {**workload.env, **added}.items()
        }
        launch: contextlib.AbstractContextManager[process.Running]
        if sandbox:
            launch = sandbox.start(command, env, sample, lookups, shared, view)
        else:
            table = self._table
            check_access(workload, table)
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
    with tempfile.TemporaryDirectory() as scratch, open_sandbox(workload, Path(scratch)):
        pass
