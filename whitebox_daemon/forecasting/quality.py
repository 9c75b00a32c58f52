"""The error that the full model would make on held-out ratings."""

from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload


def predict_rmse(workload: Workload, shape: Shape, evidence: Evidence | None) -> Estimate | None:
    values = [t.rmse for t in evidence.quality_trials if t.rmse is not None] if evidence else []
    return Estimate(values[-1], min(values), max(values)) if values else None
