"""Load the sample and time a slice of each kind of work, for about `options["seconds"]`."""

from __future__ import annotations

from typing import Any

from ..algorithms.base import Algorithm
from ..formula_check import check_formulas
from ..meter import Meter


def run(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    if not algorithm.knows_version():
        meter.record("unknown_version", 1)
        return
    data = algorithm.load(job, meter)
    algorithm.time_slices(job, data, meter)
    algorithm.time_stalls(data, meter)
    with meter.measuring("release", job.shape.ratings):
        del data
    if job.options.get("check"):
        check_formulas(algorithm, job, meter)
