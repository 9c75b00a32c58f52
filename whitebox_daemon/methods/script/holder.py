"""The step that adds most to a job's memory, and what it grows with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whitebox_daemon.methods.script.laws.readings import READINGS
from whitebox_daemon.methods.script.laws.terms import MEMORY_TERMS, Term, indexed_sizes, sizes_of
from whitebox_daemon.methods.script.matrices import term_of
from whitebox_daemon.values.cost import Step
from whitebox_daemon.values.resources import MEMORY
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial, TrialStep

_FILTERED = 1.5
"""A filter may make a sample cheaper than its law by this factor."""
_PRICE = 0.1
"""How much better, as a logarithm, any term must fit than the number of ratings."""


class Holder(NamedTuple):
    step: Step
    added_bytes: float
    grows_with: str | None


def find_holder(
    trials: Sequence[Trial], largest: Trial, shape: Shape, steps: Sequence[Step]
) -> Holder | None:
    """`steps` are those of the `largest` trial, as they will be on `shape`."""
    samples = [each for each in trials if each.outcome == "done" and each.shape != largest.shape]
    holders = []
    for seen, step in zip(largest.steps, steps, strict=True):
        peak = step.of(MEMORY)
        if seen.added_bytes and peak and not seen.text.startswith(("import ", "from ")):
            term = term_of(seen, largest.shape) or _by_samples(seen, largest.shape, samples)
            then, now = term.size(sizes_of([largest.shape, shape])) if term else (1, 1)
            added = min(seen.added_bytes * float(now / then), peak.expected)
            holders.append(Holder(step, added, term.name if term else None))
    return max(holders, key=lambda holder: holder.added_bytes, default=None)


def _by_samples(step: TrialStep, shape: Shape, samples: Sequence[Trial]) -> Term | None:
    """On a sample, the step added no less than was seen, and no more than the whole job did."""
    if len(samples) < 2:
        return None
    slack, start = READINGS[MEMORY].slack, min(each.peak_bytes for each in samples)
    seen = [[s.added_bytes for s in each.steps if s.where == step.where] for each in samples]
    least = np.array([max(each, default=0) for each in seen])
    if least.min() > step.added_bytes / 2:
        return None
    most = _FILTERED * np.maximum([each.peak_bytes - start for each in samples], least)
    sizes, whole = sizes_of(each.shape for each in samples), indexed_sizes(shape)

    def misfit(term: Term) -> float:
        expected = step.added_bytes * term.size(sizes) / term.size(whole)[0] + slack
        outside = np.maximum((least + slack) / expected, expected / (most + slack))
        price = _PRICE * ((term is not MEMORY_TERMS[0]) + term.rare + term.second_choice)
        unseen = np.log(expected / (least + slack))[least > slack]
        return float(np.log(np.maximum(outside, 1)).sum() + _PRICE * np.abs(unseen).sum()) + price

    return min((term for term in MEMORY_TERMS if term.size(whole)[0]), key=misfit)
