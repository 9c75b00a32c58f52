"""The cost of a retrain, by the workload's model."""

import importlib
from dataclasses import replace

from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.units import format_size
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker import algorithms


def _unknown(workload: Workload, shape: Shape, evidence: Evidence | None, why: str) -> Cost:
    """Even with no trial to go by, the allocations and any kill are lower bounds."""
    least_bytes = 0.0
    if workload.algorithm:
        algorithm = algorithms.find(workload.algorithm)
        least_bytes = algorithm.allocated_bytes(workload.params, shape)
        if least_bytes > (workload.quota.memory_bytes or least_bytes):
            largest = max(algorithm.allocations(workload.params, shape))
            why = f"It allocates {format_size(least_bytes)}, mostly for {largest.text}."
    if evidence and evidence.params == workload.params:
        smaller = [trial for trial in evidence.trials if trial.shape.ratings <= shape.ratings]
        killed = [trial.peak_bytes for trial in smaller if trial.outcome == "out_of_memory"]
        least_bytes = max([least_bytes, *killed])
    return Cost(why, least_bytes=least_bytes)


def predict(workload: Workload, shape: Shape, evidence: Evidence | None) -> Cost:
    """For any shape, and for other parameters than the trials' as far as they carry."""
    if not shape.ratings:
        return Cost("The table has no ratings.")
    if evidence is None:
        return _unknown(workload, shape, None, "No trial has run yet.")
    if evidence.error and not workload.script:
        return _unknown(workload, shape, evidence, evidence.error)
    if not workload.script and not shape.has_ids_like(evidence.table_shape):
        return _unknown(workload, shape, None, "The table's ids are no longer like the trials'.")
    if workload.method == "slices" and (last := evidence.trials[-1]).outcome != "done":
        return _unknown(workload, shape, evidence, last.setback)
    model = importlib.import_module(f"{__package__}.{workload.method}")
    cost: Cost = model.predict(workload, shape, evidence)
    if cost.memory_bytes is None:
        bound = _unknown(workload, shape, evidence, cost.reason)
        return replace(
            cost, reason=bound.reason, least_bytes=max(cost.least_bytes, bound.least_bytes)
        )
    return cost
