"""Real tables, trials and retrains, for the tests of retraining decisions."""

from dataclasses import dataclass, replace

import pandas as pd

from benchmarks.timed import timed_retrain
from tests.support.histories import DAY, NOW
from whitebox_daemon.forecasting.cost import predict
from whitebox_daemon.forecasting.outlook import forecast
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.trials.gather import gather_evidence
from whitebox_daemon.values.forecast import RealRun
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

    def forecast(
        self, *runs, shape=None, shapes=(), now=NOW, evidence=None, exported=False, **changes
    ):
        return forecast(
            replace(self.workload, **changes),
            shape or self.shape,
            evidence or self.evidence,
            now,
            shapes=shapes,
            real_runs=runs,
            exported=exported,
        )

    def run(self, days_ago, time=1.0, memory=1.0, *, shape=None, params=None, **fields):
        """A recorded run that cost these multiples of the model's figures."""
        workload = self.workload if params is None else replace(self.workload, params=params)
        cost = predict(workload, shape or self.shape, self.evidence)
        run = RealRun(
            NOW - days_ago * DAY,
            "succeeded",
            workload.definition,
            shape or self.shape,
            time and time * cost.time_seconds.expected,
            None,
            memory and round(memory * cost.memory_bytes.expected),
            params=workload.params,
            fingerprint=self.evidence.fingerprint,
        )
        return replace(run, **fields)


def try_out(folder, frame, workload):
    path = folder / "ratings.csv"
    frame.to_csv(path, index=False)
    with open_table(TableSettings(path=path)) as table:
        shape = table.scan()
        with table.sampler(folder) as sampler:
            evidence = gather_evidence(workload, shape, sampler, folder, predict=predict)
        return Tried(workload, frame, shape, evidence, table.backfill())


def remedied(frame, remedy):
    """The table as someone would cut it who followed the remedy in the costliest way it allows."""
    if remedy.kind == "window":
        return frame.nlargest(remedy.most, "timestamp")
    if remedy.kind in ("users", "items"):
        ids = frame[remedy.kind.removesuffix("s")]
        counts = ids.value_counts()
        random = "at random" in remedy.text
        kept = counts.sample(remedy.most, random_state=0) if random else counts.head(remedy.most)
        return frame[ids.isin(kept.index)]
    return frame


def retrain_with(remedy, tried, folder):
    path = folder / "remedied.csv"
    remedied(tried.frame, remedy).to_csv(path, index=False)
    return timed_retrain(path, tried.workload.algorithm, remedy.params or tried.workload.params)
