"""Study approximate neighbour graphs on the sample, for about `options["seconds"]`."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..algorithms.base import Algorithm
from ..meter import Meter


def run(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    from whitebox_daemon.neighbors.study import study_neighbors

    matrix, settings = algorithm.load(job, meter).matrix, algorithm.settings(job.params)
    if settings["binary"]:
        matrix.data[:] = 1
    matrix.eliminate_zeros()
    study = study_neighbors(matrix, settings["k"], **job.options)
    meter.write(neighbors=dataclasses.asdict(study))
