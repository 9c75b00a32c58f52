"""Load the sample and fit it to the end, as a retrain does."""

from __future__ import annotations

import time
from typing import Any

from ..algorithms.base import Algorithm
from ..formula_check import check_formulas
from ..meter import Meter


def run(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    data = algorithm.load(job, meter)
    meter.write(fitting=time.monotonic())
    with meter.measuring("fit"):
        algorithm.fit(job.params, data)
    with meter.measuring("release", job.shape.ratings):
        del data
    if job.options.get("check"):
        check_formulas(algorithm, job, meter)
