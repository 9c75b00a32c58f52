"""The kinds of trial. Each is a module with `run(algorithm, job, meter)`.

A job has the sample's `path`, `shape`, `storage` and `row_bytes`, the `table`'s shape, `params`,
`loader`, `memory_cap_bytes`, the machine's `speeds`, and the mode's own `options`.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from ..algorithms.base import Algorithm
    from ..meter import Meter


class Mode(Enum):
    SLICES = auto()
    WHOLE = auto()
    VET = auto()
    PAPER = auto()
    HOLDOUT = auto()
    NEIGHBOR_STUDY = auto()

    def load(self) -> Callable[[Algorithm, Any, Meter], None]:
        """Import this mode alone, since whatever the worker imports counts in a trial's memory."""
        if self is Mode.SLICES:
            from .slices import run
        elif self is Mode.WHOLE:
            from .whole import run
        elif self is Mode.VET:
            from .vet import run
        elif self is Mode.PAPER:
            from .paper import run
        elif self is Mode.HOLDOUT:
            from .holdout import run
        elif self is Mode.NEIGHBOR_STUDY:
            from .neighbor_study import run
        return run
