"""The method for a user's own script: run it on samples, and find the law that its cost follows."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, JobFile, Trial
from whitebox_daemon.values.workload import Workload

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner


class ScriptLaws:
    models: tuple[str, ...] = ("default",)

    def takes(self, workload: Workload) -> bool:
        return workload.script is not None

    def check(self, workload: Workload) -> None:
        from whitebox_daemon.methods.script.launch import check_command

        check_command(workload)

    def run_trials(self, runner: Runner) -> tuple[Sequence[Trial], Sequence[JobFile]]:
        from whitebox_daemon.methods.script.files_read import files_read
        from whitebox_daemon.methods.script.plan import run_trials

        started_ns = time.time_ns()
        return run_trials(runner), files_read(runner, started_ns)

    def predict(self, workload: Workload, shape: Shape, evidence: Evidence | None) -> Cost:
        if evidence is None:
            return Cost("No trial has run yet.")
        from whitebox_daemon.methods.script.predict import predict

        return predict(workload, shape, evidence)
