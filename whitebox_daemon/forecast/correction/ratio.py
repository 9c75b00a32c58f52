"""What successful retrains say about one cost.

A real run fixes the cost at its own table and parameters, and the trials only say how far the
cost has moved since. So each run is held against today's model for that day's table, and trials
that come out lower than before lower nothing. Trials that come out higher raise the forecast.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from whitebox_daemon.forecast.correction.spread import nightly_sigma, without_step
from whitebox_daemon.forecast.growth.trend import weighted_median
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.resources import Resource

LEVEL_RUNS = 8
"""The runs that set the level. Older ones have faded to a twentieth of the newest one's weight."""
_FADE = 0.7
"""Per later run. One odd run is outvoted, and two in a row set a new level."""
_SIZE_DOUBT = 0.2
"""The error that a run is charged with when its table is nothing like today's."""
_SECOND_HAND_TRUST = 0.75
"""The power to which a miss under other settings carries over to these."""
_VAGUE_FACTOR = 1.5
"""A model whose `high` is this far up is a guess, and no miss of it teaches anything."""
_VOTERS = 3
"""The latest runs that decide whether the model's bounds were wrong."""
_ODD_SIGMAS = 3.0
"""A run this far from the others is left out of their mean."""


class Observation(NamedTuple):
    modelled: Estimate
    real: float
    rise: float = 1.0
    """How much higher today's trials are than those of the run's day, where that may be noise."""

    @classmethod
    def of(cls, modelled: Estimate, real: float, modelled_then: Estimate | None) -> Observation:
        if modelled_then is None or modelled.expected <= modelled_then.expected:
            return cls(modelled, real)
        rise = modelled.expected / modelled_then.expected
        is_noise = modelled.expected <= modelled_then.high
        return cls(modelled, real, rise) if is_noise else cls(modelled, real * rise)

    @property
    def miss(self) -> float:
        return math.log(self.real / self.modelled.expected)


def refute_model(runs: Sequence[Observation]) -> bool:
    """Whether the latest runs under other settings fell outside the bounds that the model gave."""
    votes = [
        model.high <= _VAGUE_FACTOR * model.expected and not model.low <= real <= model.high
        for model, real, _ in runs[:_VOTERS]
    ]
    return 2 * sum(votes) > len(votes)


@dataclass(frozen=True)
class Correction:
    modelled: float
    """The model's cost where the runs were made."""
    ratio: Estimate
    """Real over modelled."""
    first_hand: bool
    """Only runs of the very same retrain, which can be believed, may lower `high`."""
    below_trials: bool
    """The runs may have been sampled too seldom, or have skipped a step."""

    def correct(self, model: Estimate, same_settings: bool = True) -> Estimate:
        # Runs can't tell a miss that grows with the cost from a fixed overhead, so the bounds
        # allow for both, and for the model's own error on the part that no run has seen.
        def readings(ratio: float) -> tuple[float, float]:
            fixed = model.expected + self.modelled * (ratio - 1)
            return model.expected * ratio, max(fixed, model.expected * min(ratio, 1))

        unseen = 1 - _likeness(model.expected, self.modelled)
        expected = math.sqrt(math.prod(readings(self.ratio.expected)))
        low = min(readings(self.ratio.low)) * (model.low / model.expected) ** unseen
        high = max(readings(self.ratio.high)) * (model.high / model.expected) ** unseen
        high = max(high, model.expected) if self.below_trials else high
        if self.first_hand and same_settings:
            return Estimate(expected, low, high)
        expected = model.expected * (expected / model.expected) ** _SECOND_HAND_TRUST
        return Estimate(expected, min(low, model.low), max(high, model.high))


def _likeness(one: float, other: float) -> float:
    return min(one, other) / max(one, other)


def fit_correction(
    resource: Resource, runs: Sequence[Observation], modelled_now: float, first_hand: bool
) -> Correction:
    """`runs` come newest first. Those past `LEVEL_RUNS` only show how much a time scatters."""
    scatter = resource.traits.scatter
    nights = [
        (run.miss, _likeness(run.modelled.expected, modelled_now))
        for run in (runs[:LEVEL_RUNS] if scatter.high_is_safe else runs)
    ]
    runs = runs[:LEVEL_RUNS]
    weights = [
        _FADE**rank / (scatter.noise**2 + (_SIZE_DOUBT * (1 - like)) ** 2)
        for rank, (_, like) in enumerate(nights[:LEVEL_RUNS])
    ]
    misses = [run.miss for run in runs]
    # The model votes as the oldest run, which settles a tie between two runs.
    model_weight = _FADE * min(weights)
    level = weighted_median([*zip(misses, weights, strict=True), (0.0, model_weight)])
    deviations = [abs(miss - level) for miss in misses]
    usual = weighted_median([*zip(deviations, weights, strict=True), (0.0, model_weight)])
    tolerance = _ODD_SIGMAS * max(scatter.noise, 1.48 * usual)
    kept = [index for index, deviation in enumerate(deviations) if deviation <= tolerance]

    def mean(values: Sequence[float]) -> float:
        return sum(weights[i] * values[i] for i in kept) / sum(weights[i] for i in kept)

    centre = mean(misses)
    spikes = [centre + (miss - centre) * like for miss, like in nights]
    latest = spikes[: scatter.covered_runs]
    usual_night = centre
    if scatter.high_is_safe:
        variance = mean([(miss - centre) ** 2 for miss in misses])
        sigma = max(scatter.noise, math.sqrt(variance * len(kept) / max(len(kept) - 1, 1)))
    else:
        spikes = without_step(spikes, centre, scatter.noise)
        sigma = nightly_sigma(spikes, scatter.noise)
        usual_night = min(centre, statistics.median(spikes))
    margin = scatter.sigmas * sigma * math.sqrt(1 + 1 / len(kept))
    # A spike that came twice may come again, even if not lately.
    covered = max(latest + sorted(spikes)[-2:-1]) + scatter.noise
    top = max(centre + margin, covered) + math.log(runs[0].rise)
    ratio = Estimate(*map(math.exp, (centre, usual_night - margin, top)))

    # A lone run far below the model may have done no work at all.
    lone = runs[kept[0]]
    doubtful = len(kept) == 1 and lone.real * (1 + _ODD_SIGMAS * scatter.noise) < lone.modelled.low
    below = mean([run.real / max(run.modelled.low, 1e-9) for run in runs]) < scatter.trusted_share
    modelled = mean([run.modelled.expected for run in runs])
    return Correction(modelled, ratio, first_hand and not doubtful, below)
