"""The method of Paun, Moshfeghi and Ntarmos (2023): a line through whole fits of nested samples."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from whitebox_daemon.methods.built_in import BuiltIn
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Workload

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner


class Paper(BuiltIn):
    models = ("paper-lr", "paper-bayes")

    def plan(self, runner: Runner) -> Sequence[Trial]:
        from whitebox_daemon.methods.paper.plan import run_trials

        return run_trials(runner)

    def extrapolate(self, workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
        from whitebox_daemon.methods.paper.predict import predict

        return predict(workload, shape, evidence)
