"""The inner loop of the paper's Algorithm 1: train on one sample until its mean time is known.

`options` has the `seconds` for this sample, the `accuracy_threshold`, and Student's `quantiles`
for 1, 2, 3... degrees of freedom, whose number also limits the repeats.
"""

from __future__ import annotations

import math
import statistics
import time
from typing import Any, Sequence

from ..algorithms.base import Algorithm
from ..formula_check import check_formulas
from ..meter import Meter


def is_settled(seconds: Sequence[float], threshold: float, quantiles: Sequence[float]) -> bool:
    """Whether the confidence interval is narrow enough, or there are as many runs as allowed."""
    warm = seconds[1:]  # The first run pays for cold caches.
    if len(warm) < 2:
        return False
    margin = quantiles[len(warm) - 2] * statistics.stdev(warm) / math.sqrt(len(warm))
    return margin < threshold * statistics.mean(warm) or len(warm) > len(quantiles)


def run(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    options = job.options
    deadline = time.monotonic() + options["seconds"]
    data = algorithm.load(job, meter)
    meter.write(fitting=time.monotonic())
    seconds: list[float] = []
    while not is_settled(seconds, options["accuracy_threshold"], options["quantiles"]):
        started = time.monotonic()
        if seconds and started + seconds[-1] > deadline:
            break
        with meter.measuring("fit"):
            algorithm.fit(job.params, data)
        seconds.append(time.monotonic() - started)
    with meter.measuring("release", job.shape.ratings):
        del data
    if job.options.get("check"):
        check_formulas(algorithm, job, meter)
