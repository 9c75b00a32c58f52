"""Load the sample and fit it to the end, as a retrain does."""

from __future__ import annotations

from typing import Any

from ..algorithms.base import Algorithm
from ..meter import Meter


def run(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    data = algorithm.load(job, meter)
    with meter.measuring("fit"):
        algorithm.fit(job.params, data)
    with meter.measuring("release", job.shape.ratings):
        del data
