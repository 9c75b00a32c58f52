"""The memory that a whole fit of a sample will need, before the sample is drawn."""

import dataclasses
import math

from whitebox_daemon.trials.runner import Runner
from whitebox_daemon.values.table import SampleSpec, Shape
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.algorithms import find

# Both are above what any of the libraries takes. A trial that passes the cap anyway is killed.
_START_BYTES = 128 << 20
_BYTES_A_RATING = 500


def expected_shape(shape: Shape, spec: SampleSpec) -> Shape:
    """Leaves the sums of squared degrees as they are: no allocation follows them."""
    return dataclasses.replace(
        shape,
        users=math.ceil(shape.users * spec.user_share),
        items=math.ceil(shape.items * spec.item_share),
        ratings=math.ceil(shape.ratings * spec.user_share * spec.item_share * spec.rating_share),
    )


def allocated_bytes(workload: Workload, shape: Shape) -> float:
    return find(str(workload.algorithm)).allocated_bytes(workload.params, shape)


def fits_cap(runner: Runner, spec: SampleSpec) -> bool:
    shape = expected_shape(runner.shape, spec)
    loaded_bytes = _START_BYTES + _BYTES_A_RATING * shape.ratings
    return loaded_bytes + allocated_bytes(runner.workload, shape) <= runner.memory_cap_bytes
