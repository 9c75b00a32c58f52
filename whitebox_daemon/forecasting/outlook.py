"""One workload's whole forecast."""

from collections.abc import Sequence

from whitebox_daemon.forecasting.cost import predict
from whitebox_daemon.forecasting.verdict import judge
from whitebox_daemon.values.forecast import Forecast, RealRun
from whitebox_daemon.values.table import DatedShape, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload


def forecast(
    workload: Workload,
    shape: Shape,
    evidence: Evidence | None,
    now: float,
    *,
    shapes: Sequence[DatedShape] = (),
    real_runs: Sequence[RealRun] = (),
    exported: bool = False,
) -> Forecast:
    cost = predict(workload, shape, evidence)
    verdict = judge(cost, workload.quota)
    return Forecast(now, workload.definition, shape, cost, workload.quota, verdict, cost.reason)
