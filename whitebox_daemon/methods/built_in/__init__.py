"""What the methods for built-in algorithms share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, JobFile, Trial
from whitebox_daemon.values.workload import Workload

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner


class BuiltIn(ABC):
    """A method whose trials run the worker under the workload's interpreter."""

    models: tuple[str, ...]

    @abstractmethod
    def plan(self, runner: Runner) -> Sequence[Trial]: ...

    @abstractmethod
    def extrapolate(self, workload: Workload, shape: Shape, evidence: Evidence) -> Cost:
        """From a round in which a trial finished, on a table that loads like this one."""

    def takes(self, workload: Workload) -> bool:
        return workload.algorithm is not None and workload.model in self.models

    def check(self, workload: Workload) -> None:
        from whitebox_daemon.methods.built_in import interpreter

        interpreter.check(workload)

    def run_trials(self, runner: Runner) -> tuple[Sequence[Trial], Sequence[JobFile]]:
        from whitebox_daemon.methods.built_in import interpreter

        files = interpreter.algorithm_files(runner.workload)
        return self.plan(runner), files

    def predict(self, workload: Workload, shape: Shape, evidence: Evidence | None) -> Cost:
        from whitebox_daemon.methods.built_in.bounds import bounded_cost

        return bounded_cost(self.extrapolate, workload, shape, evidence)
