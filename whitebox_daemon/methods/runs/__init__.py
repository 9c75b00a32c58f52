"""The method for a job that Whitebox can't run: find the law that its recorded runs follow."""

from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload


class RecordedRuns:
    models: tuple[str, ...] = ("default",)

    def takes(self, workload: Workload) -> bool:
        return workload.algorithm is None and workload.script is None

    def check(self, workload: Workload) -> None:
        """Nothing of the job has to be on this machine."""

    def predict(self, workload: Workload, shape: Shape, evidence: Evidence | None) -> Cost:
        from whitebox_daemon.methods.runs.predict import predict

        return predict(workload, shape, evidence.trials if evidence else ())
