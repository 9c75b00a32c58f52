"""What a script's trials say of each resource, and how far one reading can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whitebox_daemon.methods.script.laws.terms import MEMORY_TERMS, TIME_TERMS, Array, Term
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.trial import Trial


@dataclass(frozen=True)
class Readings:
    read: Callable[[Trial], float]
    doubt: Callable[[Trial], float]
    """Noise that this one trial is known to carry."""
    terms: tuple[Term, ...]
    floor: float
    """The noise of the cheapest trial is this, plus `start_share` of its cost."""
    start_share: float
    work_share: float
    """The noise, and the misfit of any simple law, in what a trial costs beyond that."""
    deviations: float
    """How many standard deviations the bounds take in."""
    margin: float
    drift: float
    """Unit costs change with size: the bounds widen by this share for each tenfold step."""
    rise: float = 0.0
    """The part of that which is expected, since a larger table misses the caches more."""
    slack: float = 0.0
    """Work up to this may not show: imports leave free room in the heap, which is used first."""
    is_peak: bool = False
    """A job's steps don't add up: the costliest hides the others."""

    def noise(self, start: float, work: Array) -> Array:
        return np.hypot(self.floor + self.start_share * start, self.work_share * work)


def _time(read: Callable[[Trial], float]) -> Readings:
    return Readings(
        read,
        lambda trial: 0.1 * trial.waited_seconds,
        TIME_TERMS,
        floor=0.01,
        start_share=0.06,
        work_share=0.08,
        deviations=1.7,
        margin=0.08,
        drift=0.35,
        rise=0.06,
    )


_MEMORY = Readings(
    lambda trial: trial.peak_bytes,
    lambda trial: 0.0,
    MEMORY_TERMS,
    floor=3 << 18,
    start_share=0.003,
    work_share=0.025,
    deviations=2.5,
    margin=0.02,
    drift=0.04,
    slack=4 << 20,
    is_peak=True,
)
SPENT = _time(lambda trial: trial.surely_used(TIME))
"""What a trial itself takes, without the time that it skips."""
READINGS = {
    TIME: _time(lambda trial: trial.used_alone(TIME)),
    CPU: _time(lambda trial: trial.cpu_seconds),
    MEMORY: _MEMORY,
}
