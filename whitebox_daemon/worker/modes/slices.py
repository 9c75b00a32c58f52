"""Load the sample and time a slice of each kind of work, for about `options["seconds"]`."""

from __future__ import annotations

from typing import Any

from ..algorithms.base import Algorithm
from ..meter import Meter, resident_bytes
from ..pages import touch


def run(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    data = algorithm.load(job, meter)
    algorithm.time_slices(job, data, meter)
    algorithm.time_walks(job, data, meter)
    missing = job.table.ratings / job.shape.ratings - 1
    if missing > 0 and not meter.has("pages"):
        touch(missing * resident_bytes(), job.options["seconds"] / 10, job, meter)
    with meter.measuring("release", job.shape.ratings):
        del data
