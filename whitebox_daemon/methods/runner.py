"""One round of trials for one workload: its limits, and how the worker is run within them."""

import contextlib
import dataclasses
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from whitebox_daemon import worker
from whitebox_daemon.execution import process
from whitebox_daemon.execution.failures.explain import explain_failure
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.neighbor_study import study_from
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.speeds import Load, Speeds
from whitebox_daemon.values.table import Sample, Sampler, SampleSpec, Shape, Storage, UnevenParts
from whitebox_daemon.values.trial import Evidence, Loss, Measure, Reference, Trial
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.modes import Mode

Predict = Callable[[Workload, Shape, Evidence | None], Cost]

# With the scan and the command's own start, a first forecast costs 4 s and 5% of the retrain.
BASE_SECONDS = 3.5
RETRAIN_SHARE = 0.045
"""The share of the predicted retrain that a round may spend, beyond BASE_SECONDS."""
LONGEST_SECONDS = 480.0
"""No round takes longer, unless its budget says so."""
_CLEAN_CSV = Storage("delimited", 3, (0, 1, 2), skip_lines=1)
_CLEAN_PARQUET = Storage("parquet", 3, ("user", "item", "rating"))


class Interrupted(Exception):
    """Trials had to give way. The text says to what; nothing is wrong with the workload."""


def worker_command(workload: Workload, result: Path) -> list[str]:
    main = Path(worker.__file__).with_name("main.py")
    params = json.dumps(workload.params)
    arguments = [main, workload.algorithm, params, workload.loader, time.monotonic(), result]
    return [workload.interpreter, *map(str, arguments)]


@dataclasses.dataclass
class Runner:
    workload: Workload
    shape: Shape
    sampler: Sampler
    scratch: Path
    predict: Predict
    interrupted: Callable[[], str | None] = lambda: None
    progress: Callable[[str], None] = lambda text: None
    plain_verdict: bool = False
    """A planner sets this when it stops early."""
    unfinished: bool = False
    """A planner sets this when a trial that it needed was stopped."""
    read_paths: set[str] = dataclasses.field(default_factory=set)
    looked_up_paths: set[str] = dataclasses.field(default_factory=set)
    written_paths: set[str] = dataclasses.field(default_factory=set)
    """What a script's trials opened."""
    speeds: Speeds | None = None
    """With these, the worker leaves the cost of cold memory out of its measures."""

    def __post_init__(self) -> None:
        self._started = time.monotonic()
        self.storage = self.shape.storage if self.workload.loader == "pandas" else None
        """The table's own, for as long as samples can keep it."""
        limits = [self.workload.quota.get(MEMORY), process.available_bytes() // 2]
        default_cap = min(limit for limit in limits if limit is not None)
        self.memory_cap_bytes: int = self.workload.trials.memory_cap_bytes or int(default_cap)

    @property
    def spent_seconds(self) -> float:
        return time.monotonic() - self._started

    def forgive(self) -> None:
        """Leave what was spent so far, on something done once, out of the default allowance."""
        if not self.workload.trials.budget_seconds:
            self._started = time.monotonic()

    @contextlib.contextmanager
    def outside_allowance(self) -> Iterator[None]:
        """Leave what is spent meanwhile, on something done once, out of the default allowance."""
        started = time.monotonic()
        yield
        if not self.workload.trials.budget_seconds:
            self._started += time.monotonic() - started

    def allowance_seconds(self, retrain_seconds: float) -> float:
        """What the whole round may take, for a retrain of this length."""
        default = min(LONGEST_SECONDS, BASE_SECONDS + RETRAIN_SHARE * retrain_seconds)
        return self.workload.trials.budget_seconds or default

    def evidence(self, trials: Sequence[Trial]) -> Evidence:
        params = self.workload.params
        return Evidence(Scope(), self.shape, tuple(trials), params=params, speeds=self.speeds)

    def foresee(self, trials: Sequence[Trial]) -> Cost:
        return self.predict(self.workload, self.shape, self.evidence(trials))

    def give_way(self) -> None:
        if reason := self.interrupted():
            raise Interrupted(reason)

    def _in_own_format[Result](
        self, use: Callable[[SampleSpec], Result], spec: SampleSpec
    ) -> Result:
        if self.storage:
            try:
                return use(dataclasses.replace(spec, native=True))
            except UnevenParts:
                self.storage = None
        return use(spec)

    def reserve(self, spec: SampleSpec) -> None:
        self._in_own_format(self.sampler.reserve, spec)

    def draw(self, spec: SampleSpec) -> Sample:
        """For a built-in algorithm, which loads the table's own format where pandas reads it."""
        return self._in_own_format(self.sampler.draw, spec)

    def run_worker(
        self,
        sample: Sample | Callable[[], Sample],
        mode: Mode,
        options: Mapping[str, Any],
        seconds: float,
    ) -> Trial:
        """Run one of the worker's modes in a fresh process, and kill it after `seconds`.

        A sample given as a function is drawn while the worker imports its libraries.
        """
        trial, drawn = self._run(sample, mode, options, seconds)
        has_read = trial.measured("read_buffer")
        if drawn.spec.native and trial.outcome == "failed" and trial.measures and not has_read:
            # The retrain must have a loader of its own, and three clean columns stand in for it.
            self.storage = None
            clean = self.sampler.draw(dataclasses.replace(drawn.spec, native=False))
            return self._run(clean, mode, options, seconds)[0]
        return trial

    def _run(
        self,
        sample: Sample | Callable[[], Sample],
        mode: Mode,
        options: Mapping[str, Any],
        seconds: float,
    ) -> tuple[Trial, Sample]:
        self.give_way()
        workload = self.workload
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            result = Path(folder, "result.jsonl")
            result.touch()
            command = worker_command(workload, result)
            with process.start(
                command, env=workload.env, folder=workload.folder, scratch=Path(folder), stdin=True
            ) as running:
                drawn = sample if isinstance(sample, Sample) else sample()
                running.send(self._job(drawn, mode, options))
                finished = running.wait(
                    seconds=seconds,
                    memory_bytes=self.memory_cap_bytes,
                    interrupted=self.interrupted,
                )
                ended = time.monotonic()
            # A killed worker may have left its last line unfinished.
            lines = [json.loads(line) for line in result.read_text().split("\n")[:-1]]
        if finished.outcome == "interrupted":
            raise Interrupted(finished.error)
        return self._trial(drawn.shape, finished, lines, ended), drawn

    def _job(self, sample: Sample, mode: Mode, options: Mapping[str, Any]) -> str:
        clean = _CLEAN_PARQUET if sample.path.suffix == ".parquet" else _CLEAN_CSV
        storage = self.shape.storage if sample.spec.native else None
        job = {
            "mode": mode.value,
            "options": options,
            "path": str(sample.path),
            "shape": dataclasses.asdict(sample.shape),
            "table": dataclasses.asdict(self.shape),
            "storage": dataclasses.asdict(storage or clean),
            "row_bytes": sample.row_bytes
            or sample.path.stat().st_size / max(sample.shape.ratings, 1),
            "memory_cap_bytes": self.memory_cap_bytes,
            "speeds": self.speeds and dataclasses.asdict(self.speeds),
        }
        return json.dumps(job)

    def _trial(
        self, shape: Shape, finished: process.Finished, lines: list[dict[str, Any]], ended: float
    ) -> Trial:
        measures = [Measure(**line["measure"]) for line in lines if "measure" in line]
        notes = {name: value for line in lines for name, value in line.items()}
        if "refusal" in notes:
            raise WhiteboxError(notes["refusal"])
        fitted = any(each.name == "fit" for each in measures)
        if finished.outcome == "timed_out" and "fitting" in notes and not fitted:
            seconds = ended - notes["fitting"]
            waited = min(finished.waited_seconds, seconds)
            measures.append(Measure("unfinished_fit", 1, seconds, waited_seconds=waited))
        if "ended" in notes:
            exit_seconds = ended - notes["ended"]
            measures.append(Measure("exit", 1, exit_seconds, exit_seconds))
        error = explain_failure(self.workload, finished)
        if finished.outcome == "failed" and not measures:
            error = f"{self.workload.interpreter} can't start the trainer: {error}"
        return Trial(
            shape,
            finished.outcome,
            {
                TIME: finished.wall_seconds,
                CPU: finished.cpu_seconds,
                MEMORY: max([finished.peak_bytes, *(each.peak_bytes for each in measures)]),
            },
            measures=tuple(measures),
            error=None if finished.outcome == "done" else error,
            rmse=notes.get("rmse"),
            reference=Reference(**notes["reference"]) if "reference" in notes else None,
            neighbors=study_from(notes["neighbors"]) if "neighbors" in notes else None,
            losses=tuple(Loss(**line["loss"]) for line in lines if "loss" in line),
            load=Load(notes["other_load"]) if notes.get("other_load") else None,
        )
