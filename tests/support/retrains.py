"""Real tables, trials and retrains, for the tests of retraining decisions."""

import functools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tests.support.histories import DAY, NOW
from whitebox_daemon.evidence.gather import gather_evidence
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.forecast import Inputs, RealRun
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

MIB = 2**20


@dataclass(frozen=True)
class Tried:
    """A workload after one real round of trials."""

    workload: Workload
    frame: pd.DataFrame
    shape: Shape
    evidence: Evidence
    shapes: tuple[DatedShape, ...]
    subsets: Subsets | None = None

    def forecast(
        self, *runs, shape=None, shapes=(), now=NOW, evidence=None, exported=False, **changes
    ):
        return make_forecast(
            Inputs(
                replace(self.workload, **changes),
                shape or self.shape,
                evidence or self.evidence,
                shapes=shapes,
                real_runs=runs,
                exported=exported,
                subsets=None if shape else self.subsets,
            ),
            now,
        )

    def run(self, days_ago, time=1.0, memory=1.0, *, shape=None, params=None, **fields):
        """A recorded run that cost these multiples of the model's figures."""
        workload = self.workload if params is None else replace(self.workload, params=params)
        cost = predict(workload, shape or self.shape, self.evidence)
        used = {
            TIME: time and time * cost.of(TIME).expected,
            MEMORY: memory and round(memory * cost.of(MEMORY).expected),
        } | fields.pop("used", {})
        run = RealRun(
            NOW - days_ago * DAY,
            "succeeded",
            Scope(
                definition=workload.definition, code=fields.pop("code", self.evidence.scope.code)
            ),
            shape or self.shape,
            {resource: amount for resource, amount in used.items() if amount is not None},
            params=workload.params,
        )
        return replace(run, **fields)


def try_out(folder, frame, workload):
    path = folder / "ratings.csv"
    frame.to_csv(path, index=False)
    with open_table(TableSettings(path=path)) as table:
        shape = table.scan()
        with table.sampler(folder) as sampler:
            evidence = gather_evidence(workload, shape, sampler, folder)
        evidence = replace(evidence, scope=Scope(code="first"))
        return Tried(workload, frame, shape, evidence, table.backfill(), table.subsets())


def calmed(tried):
    """The same trials without the other load of a test run, which would widen every interval."""

    def calm(measure):
        return replace(measure, wall_seconds=measure.cpu_seconds, waited_seconds=0.0)

    trials = tuple(
        replace(trial, measures=tuple(map(calm, trial.measures)), load=None)
        for trial in tried.evidence.trials
    )
    return replace(tried, evidence=replace(tried.evidence, trials=trials))


def grown(shape, factor):
    """With `factor` times as many users like the present ones."""
    return replace(
        shape,
        users=round(shape.users * factor),
        ratings=round(shape.ratings * factor),
        user_degree_squares=shape.user_degree_squares * factor,
        item_degree_squares=shape.item_degree_squares * factor**2,
    )


@functools.cache
def long_svd():
    """One round for all the tests that only do arithmetic on it."""
    frame = generate_ratings(1500, 600, 40_000, start_timestamp=int(NOW - 365 * DAY))
    workload = Workload("svd", "ratings", "surprise.SVD", {"n_epochs": 5000})
    with tempfile.TemporaryDirectory() as folder:
        return calmed(try_out(Path(folder), frame, workload))
