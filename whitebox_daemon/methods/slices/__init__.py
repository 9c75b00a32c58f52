"""The default method for built-in algorithms: time slices of the work, at the table's layout."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from whitebox_daemon.methods.built_in import BuiltIn
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner


class Slices(BuiltIn):
    models = ("default",)

    def plan(self, runner: Runner) -> Sequence[Trial]:
        from whitebox_daemon.methods.slices.plan import run_trials

        return run_trials(runner)

    def extrapolate(self, workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
        from whitebox_daemon.methods.slices.predict import predict

        return predict(workload, shape, evidence)
