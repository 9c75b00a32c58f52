"""The ways to measure and predict a retrain's cost. Each is a folder, and a line in METHODS."""

from whitebox_daemon.methods import paper, runs, script, slices
from whitebox_daemon.methods.method import Method, TrialMethod
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload

METHODS: tuple[Method, ...] = (
    script.ScriptLaws(),
    slices.Slices(),
    paper.Paper(),
    runs.RecordedRuns(),
)
MODELS = tuple(dict.fromkeys(model for method in METHODS for model in method.models))
NO_RATINGS = "The table has no ratings."


def method_of(workload: Workload) -> Method:
    return next(method for method in METHODS if method.takes(workload))


def has_trials(workload: Workload) -> bool:
    """Otherwise its recorded runs are all the evidence that there is."""
    return isinstance(method_of(workload), TrialMethod)


def predict(workload: Workload, shape: Shape, evidence: Evidence | None) -> Cost:
    if not shape.ratings:
        return Cost(NO_RATINGS)
    return method_of(workload).predict(workload, shape, evidence)
