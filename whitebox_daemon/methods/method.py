"""What every way of predicting a cost offers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, JobFile, Trial
from whitebox_daemon.values.workload import Workload

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner


class Method(Protocol):
    """The gate imports every method, so each imports its planner and its predictor on first use."""

    @property
    def models(self) -> tuple[str, ...]:
        """The values of a workload's `model` that choose it."""

    def takes(self, workload: Workload) -> bool: ...

    def check(self, workload: Workload) -> None:
        """Raise WhiteboxError if its trials couldn't start. It trains nothing."""

    def predict(self, workload: Workload, shape: Shape, evidence: Evidence | None) -> Cost:
        """For any shape, and for other parameters than the trials' as far as they carry."""


@runtime_checkable
class TrialMethod(Method, Protocol):
    """One that measures for itself. Any other is given the job's whole real runs as its trials."""

    def run_trials(self, runner: Runner) -> tuple[Sequence[Trial], Sequence[JobFile]]:
        """One round of trials, and the files whose change makes it stale."""
