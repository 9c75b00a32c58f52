"""A built-in retrain's peak memory: the most of reading, and of the loaded table with its fit."""

import math
from dataclasses import replace
from typing import NamedTuple

from whitebox_daemon.methods.slices.unit_costs import UnitCosts
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload
from whitebox_daemon.worker.algorithms.base import Algorithm, Allocation, Params

# The margins: the allocator's slack, then shares of the whole and of what was extrapolated.
_SLACK_BYTES = 6 << 20
_MEMORY_MARGIN = 0.01
"""The share by which `high` is above the expected peak, for the allocator's slack."""
_EXTRAPOLATED_MARGIN = 0.015
"""The further share, of memory that no trial held, per unit of log size."""
_FORMULA_TOLERANCE = 1.1
"""A small fit that allocates no more than this multiple of the formulas confirms them."""
_EXCESS_MARGIN = 0.15
"""Of what such a fit allocated beyond them, whose formula isn't known."""
_NOTED_FACTOR = 1.2
"""The reason explains an upper bound that other ways of loading raise by more than this."""


class Peaks(NamedTuple):
    """By the end of each phase."""

    start: Estimate
    load: Estimate
    fit: Estimate
    largest: Allocation
    note: str
    """A sentence on why `high` is far above the expected peak, or nothing."""


def _bounded(expected: float, extrapolated_bytes: float = 0, folds: float = 0) -> Estimate:
    carried = abs(extrapolated_bytes) * _EXTRAPOLATED_MARGIN * (1 + abs(folds))
    margin = _SLACK_BYTES + _MEMORY_MARGIN * expected + carried
    return Estimate(expected, max(0.0, expected - margin), expected + margin)


def most(one: Estimate, other: Estimate) -> Estimate:
    return Estimate(
        max(one.expected, other.expected), max(one.low, other.low), max(one.high, other.high)
    )


def _raised(estimate: Estimate, more_bytes: float) -> Estimate:
    return replace(estimate, high=estimate.high + more_bytes)


def _kept(costs: UnitCosts, name: str) -> float:
    return costs.sizes[name].kept_bytes if name in costs.sizes else 0.0


def more_loaded_bytes(algorithm: Algorithm, shape: Shape, costs: UnitCosts) -> float:
    """How much more the loaded table holds than the loaded sample."""
    sample = costs.sample
    ratings = costs.loaded.kept_bytes / sample.ratings * (shape.ratings - sample.ratings)
    return ratings + algorithm.entity_bytes(shape) - algorithm.entity_bytes(sample)


def _widening(shape: Shape, tried: Shape) -> float:
    if shape.storage and tried.storage:
        return max(1.0, shape.storage.row_bytes / tried.storage.row_bytes)
    return 1.0


def _buffer_bytes(shape: Shape, tried: Shape, costs: UnitCosts) -> float:
    """What the parser holds for one chunk or file of the table."""
    buffer = costs.sizes["read_buffer"]

    def rows(table: Shape, at_most: int) -> float:
        share = table.storage.part_share if table.storage else 1.0
        return min(at_most, buffer.units, math.ceil(share * table.ratings))

    growth = rows(shape, shape.ratings) / rows(tried, costs.sample.ratings)
    return buffer.kept_bytes * growth * _widening(shape, tried)


def reading_peak(shape: Shape, tried: Shape, costs: UnitCosts) -> Estimate:
    """While the table is parsed. `tried` is the table that the trials' samples came from."""
    if (buffer := costs.sizes.get("read_buffer")) is None:
        return Estimate(0, 0, 0)
    growth = shape.ratings / costs.sample.ratings
    more = _buffer_bytes(shape, tried, costs) - buffer.kept_bytes
    more += _kept(costs, "read_growing") * (_widening(shape, tried) * growth - 1)
    return _bounded(max(buffer.peak_bytes + more, costs.start_bytes), more, math.log(growth))


def _checked_bytes(algorithm: Algorithm, params: Params, shape: Shape, costs: UnitCosts) -> float:
    """The formulas' bytes, and what small whole fits showed this library to take beyond them."""
    thin = replace(shape, ratings=max(shape.users, shape.items))
    of_entities = algorithm.held_bytes(params, thin)
    parts = {
        "traced_entities": of_entities,
        "traced_ratings": max(0.0, algorithm.held_bytes(params, shape) - of_entities),
    }
    size = algorithm.allocated_bytes(params, shape)
    for name, part in parts.items():
        traced = costs.sizes.get(name)
        if traced and traced.kept_bytes > _FORMULA_TOLERANCE * traced.units:
            size += part * (traced.kept_bytes / traced.units - 1)
    return size


def with_split_ids(shape: Shape, costs: UnitCosts) -> Shape:
    """At worst, every id is a number in one chunk and text in another, and so counts twice."""
    users, items = (
        min(shape.ratings, 2 * count) if f"split_{side}" in costs.sizes else count
        for side, count in (("users", shape.users), ("items", shape.items))
    )
    return replace(shape, users=users, items=items)


def peaks(
    algorithm: Algorithm, workload: Workload, shape: Shape, evidence: Evidence, costs: UnitCosts
) -> Peaks:
    sample, loaded = costs.sample, costs.loaded
    growth = shape.ratings / sample.ratings
    of_sample = _checked_bytes(algorithm, evidence.params, sample, costs)
    # What the formulas miss at the sample's size, such as the library's code, is carried over.
    missed = costs.fitted_bytes - loaded.peak_bytes - of_sample if costs.fitted_bytes else 0.0

    def held(table: Shape) -> tuple[Estimate, Estimate]:
        more = more_loaded_bytes(algorithm, table, costs)
        load = max(loaded.peak_bytes + more, costs.start_bytes)
        allocated = _checked_bytes(algorithm, workload.params, table, costs)
        fit = max(allocated + missed, 0.0)
        if workload.fits > 1:
            fit += algorithm.model_bytes(workload.params, table)
        # A library that slices don't know may allocate where `tracemalloc` can't see.
        unseen = 0.0 if costs.sliced else max(0.0, missed - _SLACK_BYTES)
        unseen *= max(0.0, allocated / max(of_sample, 1.0) - 1)
        unseen += _EXCESS_MARGIN * (allocated - algorithm.allocated_bytes(workload.params, table))
        folds = math.log(growth)
        return _bounded(load, more, folds), _raised(_bounded(load + fit, more, folds), unseen)

    reading = reading_peak(shape, evidence.table_shape, costs)
    split_shape = with_split_ids(shape, costs)
    plain, split = held(shape), held(split_shape)
    other_rows = growth * _widening(shape, evidence.table_shape)
    wide_reading = _raised(reading, other_rows * _kept(costs, "other_columns_passing"))
    others = other_rows * _kept(costs, "other_columns_kept")
    if split_shape != shape:
        # Python objects made between the chunks can keep the parser's room from being given back.
        others += _buffer_bytes(shape, evidence.table_shape, costs)
    load, fit = (
        most(wide_reading, replace(usual, high=worst.high + others))
        for usual, worst in zip(plain, split, strict=True)
    )

    note = ""
    if split[1].high > _NOTED_FACTOR * plain[1].high:
        note = " Some ids are numbers and some text, so pandas may count each of them twice."
    elif fit.high > _NOTED_FACTOR * max(reading.high, plain[1].high):
        note = " The upper bound of memory allows for a loader that keeps all that it reads."
    ratings = f"{shape.ratings:,}"
    allocations = [
        *algorithm.allocations(workload.params, shape),
        Allocation(plain[0].expected - costs.start_bytes, f"the {ratings} loaded ratings"),
    ]
    if reading.expected > plain[1].expected:
        allocations = [Allocation(reading.expected - costs.start_bytes, f"parsing {ratings} rows")]
    largest = max([*allocations, Allocation(costs.start_bytes, "Python and its libraries")])
    return Peaks(_bounded(costs.start_bytes), load, fit, largest, note)
