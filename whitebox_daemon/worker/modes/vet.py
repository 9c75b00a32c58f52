"""Look for ratings that make the trainer fail, which slices of the work would pass by."""

from __future__ import annotations

from typing import Any

from ..algorithms.base import Algorithm
from ..meter import Meter


def run(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    algorithm.vet(job, algorithm.load(job, meter))
