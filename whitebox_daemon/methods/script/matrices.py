"""What the sides of a job's dense matrices say of their cost, where a filter bends the samples'."""

import math

from whitebox_daemon.methods.script.laws.terms import MEMORY_TERMS, Term
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial, TrialStep

_TERMS = {term.name: term for term in MEMORY_TERMS}
_NAMES = {
    ("users", "users"): "users squared",
    ("items", "items"): "items squared",
    ("items", "users"): "users x items",
}
_LEAST_KEPT = 0.1
"""A side of a matrix has at least this share of the users or items, even after a filter."""
_LEAST_SHARE = 0.1
"""A matrix is what its step holds if, at 4 bytes a cell, it makes up this share of that."""


def _counts(shape: Shape) -> dict[str, int]:
    return {"users": shape.users, "items": shape.items}


def _sides(step: TrialStep, shape: Shape) -> list[tuple[str, int]]:
    """Whether its rows, and then its columns, are users or items. Empty if either is neither."""
    counts = sorted(_counts(shape).items(), key=lambda pair: pair[1])
    names = [
        next((name for name, n in counts if _LEAST_KEPT * n <= length <= n + 1), "")
        for length in step.matrix
    ]
    if not all(names) or 4 * math.prod(step.matrix) < _LEAST_SHARE * step.added_bytes:
        return []
    rows, columns = step.matrix
    if names[0] == names[1] and rows != columns:
        names[rows < columns] = counts[1][0]
        names[rows > columns] = counts[0][0]
    return list(zip(names, step.matrix, strict=True))


def term_of(step: TrialStep, shape: Shape) -> Term | None:
    names = sorted(name for name, _ in _sides(step, shape))
    return _TERMS[_NAMES[names[0], names[1]]] if names else None


def unfiltered_bytes(sample: Trial, shape: Shape) -> float:
    """What a step may add on `shape` beyond its law, as more ids pass a minimum-count filter.

    The share that passes is taken to rise with the mean number of ratings an id has.
    """
    then, now, most = _counts(sample.shape), _counts(shape), 0.0
    for step in sample.steps:
        growth = more_kept = 1.0
        for name, length in _sides(step, sample.shape):
            busier = shape.ratings / now[name] / (sample.shape.ratings / then[name])
            growth *= now[name] / then[name]
            more_kept *= max(min(busier, then[name] / length), 1)
        most = max(most, step.added_bytes * growth * (more_kept - 1))
    return most
