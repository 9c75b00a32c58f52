"""The paper's samples, trained on once for its two models and all of their contenders."""

import contextlib
import functools
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.accuracy.cells import Cell
from benchmarks.accuracy.contenders import Structure, structure_of
from benchmarks.accuracy.stored import store, stored
from benchmarks.datasets import table_path
from benchmarks.timed import cool_down
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.paper.plan import nested_spec, train_on
from whitebox_daemon.methods.paper.predict import as_published
from whitebox_daemon.methods.runner import LONGEST_SECONDS, Runner
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import Sample, Sampler, SampleSpec, Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload

SERIES = {
    "paper": [nested_spec(tenths / 10) for tenths in (1, 2, 3, 4)],
    "larger": [nested_spec(tenths / 10) for tenths in (5, 6, 7)],
    "by-rating": [SampleSpec(rating_share=tenths / 10, choice="random") for tenths in (1, 2, 3, 4)],
}


@dataclass(frozen=True)
class Series:
    """One cell's trials on one series of samples."""

    table: Structure
    samples: list[Structure]
    trials: list[Trial]
    sampling_seconds: float
    """Counting the table and drawing the samples, which every cell is charged for."""
    budget_seconds: float
    bayes_seconds: float
    """Computing a whole Bayesian forecast from the trials."""

    @property
    def cost_seconds(self) -> float:
        return self.sampling_seconds + sum(trial.wall_seconds for trial in self.trials)


def workload_of(cell: Cell, **settings: Any) -> Workload:
    return Workload(cell.key, cell.table, cell.algorithm, cell.params, **settings)


def paper_cost(cell: Cell, model: str, shape: Shape, trials: Sequence[Trial]) -> Cost:
    evidence = Evidence(Scope(), shape, tuple(trials), params=cell.params)
    return as_published(workload_of(cell, model=model), shape, evidence)


class Drawn:
    """A counted table that draws each sample once, however many cells train on it."""

    def __init__(self, name: str, shape: Shape, sampler: Sampler, scratch: Path, seconds: float):
        self.name, self.shape, self.scratch = name, shape, scratch
        self._sampler, self._scan_seconds = sampler, seconds
        self._seconds: dict[object, float] = {}
        self.draw = functools.cache(functools.partial(self._timed, "draw"))
        self.reserve = functools.cache(functools.partial(self._timed, "reserve"))

    def _timed(self, method: str, spec: SampleSpec) -> Sample:
        started = time.perf_counter()
        result = getattr(self._sampler, method)(spec)
        self._seconds[spec] = self._seconds.get(spec, 0) + time.perf_counter() - started
        return result

    def seconds(self, specs: Sequence[SampleSpec]) -> float:
        return self._scan_seconds + sum(self._seconds.get(spec, 0) for spec in specs)

    def structure(self, spec: SampleSpec | None = None) -> Structure:
        """Of a sample or the table. Only the contenders need it, so it is not timed."""

        def measure() -> Structure:
            if spec is None:
                return structure_of(table_path(self.name), self.shape)
            return structure_of(self.draw(spec).path, self.draw(spec).shape)

        store("structure", f"{self.name} {spec}", measure)
        return stored("structure", f"{self.name} {spec}", Structure)

    def runner(self, workload: Workload) -> Runner:
        return Runner(workload, self.shape, self, self.scratch, predict)


@contextlib.contextmanager
def drawn(name: str) -> Iterator[Drawn]:
    path = table_path(name)
    with tempfile.TemporaryDirectory() as folder, open_table(TableSettings(path)) as table:
        started = time.perf_counter()
        shape = table.scan()
        seconds = time.perf_counter() - started
        with table.sampler(Path(folder)) as sampler:
            yield Drawn(name, shape, sampler, Path(folder), seconds)


def measure_series(table: Drawn, cell: Cell, series: str, budget_seconds: float) -> Series:
    specs = SERIES[series]
    # Drawing comes first, so that the budget is all for training, as in Algorithm 1.
    table.reserve(specs[-1])
    for spec in specs:
        table.draw(spec)
    samples = [table.structure(spec) for spec in specs]
    trials = train_on(table.runner(workload_of(cell)), specs, budget_seconds, LONGEST_SECONDS)
    started = time.perf_counter()
    paper_cost(cell, "paper-bayes", table.shape, trials)
    bayes_seconds = time.perf_counter() - started
    cool_down(trials[-1].peak_bytes)
    seconds = (table.seconds(specs), budget_seconds, bayes_seconds)
    return Series(table.structure(), samples, list(trials), *seconds)
