"""The memory that a whole fit of a sample will need, before the sample is drawn."""

import dataclasses
import math

from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.values.table import SampleSpec, Shape
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.algorithms import find

# Both are above what any of the libraries takes. A trial that passes the cap anyway is killed.
_START_BYTES = 128 << 20
_BYTES_A_RATING = 500
_PACKED_FACTOR = 8
"""Generous, for how much smaller compression makes a row."""
_PARSED_FACTOR = 16
"""What a byte of text takes in a parser that makes a Python object of every field."""


def expected_shape(shape: Shape, spec: SampleSpec) -> Shape:
    ratings = math.ceil(shape.ratings * spec.user_share * spec.item_share * spec.rating_share)

    def squares(whole: float, own_share: float, other_share: float) -> float:
        kept = other_share * spec.rating_share
        return whole * own_share * kept**2 + ratings * (1 - kept)

    return dataclasses.replace(
        shape,
        users=math.ceil(shape.users * spec.user_share),
        items=math.ceil(shape.items * spec.item_share),
        ratings=ratings,
        user_degree_squares=squares(shape.user_degree_squares, spec.user_share, spec.item_share),
        item_degree_squares=squares(shape.item_degree_squares, spec.item_share, spec.user_share),
    )


def row_bytes(runner: Runner) -> float:
    """At most this much of the table's own format goes with each rating of a sample."""
    if (storage := runner.storage) is None:
        return 0.0
    is_packed = storage.packing or storage.kind == "parquet"
    return storage.row_bytes * (_PACKED_FACTOR if is_packed else 1)


def parsing_bytes(runner: Runner) -> float:
    """For each rating, beyond what reading three clean columns takes."""
    if (storage := runner.storage) is None or storage.kind == "parquet":
        return 0.0
    by_python = (
        storage.kind not in ("delimited", "matrix_market", "npz") or len(storage.separator) > 1
    )
    return row_bytes(runner) * (_PARSED_FACTOR if by_python else 1)


def is_past_limit(runner: Runner) -> bool:
    """Then no trial could change the verdict."""
    workload = runner.workload
    return find(str(workload.algorithm)).limit_passed(workload.params, runner.shape) is not None


def allocated_bytes(workload: Workload, shape: Shape) -> float:
    return find(str(workload.algorithm)).allocated_bytes(workload.params, shape)


def fits_cap(runner: Runner, spec: SampleSpec) -> bool:
    shape = expected_shape(runner.shape, spec)
    loaded_bytes = _START_BYTES + max(_BYTES_A_RATING, parsing_bytes(runner)) * shape.ratings
    return loaded_bytes + allocated_bytes(runner.workload, shape) <= runner.memory_cap_bytes
