"""Choose one resource's cost law, and bound it by every law that the trials can't rule out.

A law is a constant plus up to three terms, with non-negative coefficients. All of them are fitted
at once, by weighted least squares; one whose coefficient comes out negative is covered by the law
without that term.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whitebox_daemon.laws.readings import Resource
from whitebox_daemon.laws.terms import Array, Sizes, sizes_of
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial

_MOST_TERMS = 3
_HELD_OUT = 3
# In units of chi-squared: how much better a law must fit for each term that it adds.
_TERM_PRICE, _RARE_TERM_PRICE = 3.0, 7.0
_RIDGE = 1e-10


@functools.cache
def _laws(terms: int) -> NDArray[np.intp]:
    """Each row holds column numbers: 0 is the constant, and -1 an empty place."""
    return np.array(
        [
            (0, *chosen, *[-1] * (_MOST_TERMS - count))
            for count in range(_MOST_TERMS + 1)
            for chosen in itertools.combinations(range(1, terms + 1), count)
        ]
    )


class Fit:
    """Needs at least one finished trial. Any other is a lower bound."""

    def __init__(self, resource: Resource, table: Shape, trials: Sequence[Trial]) -> None:
        self.resource = resource
        whole = sizes_of([table])
        self.terms = [term for term in resource.terms if term.size(whole)[0] > 0]
        self._scale = np.array([term.size(whole)[0] for term in self.terms])
        shares = self.shares(sizes_of(trial.shape for trial in trials))
        costs = np.array([resource.read(trial) for trial in trials], dtype=float)
        done = np.array([trial.outcome == "done" for trial in trials])
        self.tried, self._cut_short, self._least = shares[done], shares[~done], costs[~done]
        self.costs = costs[done]
        self.start = float(self.costs.min())
        doubt = np.array([resource.doubt(trial) for trial in trials])[done]
        self.noise = np.hypot(resource.noise(self.start, self.costs - self.start), doubt)
        self._choose()

    def shares(self, sizes: Sizes) -> Array:
        """Each term's size over its size in the table; a row for each shape."""
        return np.array([term.size(sizes) for term in self.terms]).T / self._scale

    def expected(self, shares: Array) -> Array:
        return self.constant + shares @ self.coefficients

    @property
    def explains_kills(self) -> bool:
        """False when a killed trial cost more than the law allows: then no upper bound is known."""
        return bool(np.all(self._shortfall(self.expected(self._cut_short)) < 3))

    def spread(self, shares: Array) -> tuple[float, float]:
        """The least and the most that any plausible law gives for one shape."""
        at = _columns(shares[None])[0][self._plausible]
        direction = np.einsum("kij,kj->ki", self._covariance, at)
        step = direction * np.sqrt(self._slack / np.sum(direction * at, axis=1))[:, None]
        ends = np.concatenate([self._fitted, self._fitted - step, self._fitted + step])
        values = np.sum(ends * np.tile(at, (3, 1)), axis=1)[np.all(ends >= 0, axis=1)]
        return float(values.min()), float(values.max())

    def estimate(self, shape: Shape) -> Estimate:
        shares = self.shares(sizes_of([shape]))[0]
        expected = float(self.expected(shares))
        low, high = self.spread(shares)
        # How far beyond the largest trial the cost lies, term by term.
        decades = np.log10(np.maximum(shares / np.maximum(self.tried.max(axis=0), 1e-30), 1))
        distance = float(decades @ (self.coefficients * shares)) / expected
        widening = 1 + self.resource.margin + self.resource.drift * distance
        return Estimate(expected, min(low, expected) / widening, max(high, expected) * widening)

    def _shortfall(self, predicted: Array) -> Array:
        noise = self.resource.noise(self.start, self._least - self.start)
        return np.maximum(self._least - predicted, 0) / noise

    def _choose(self) -> None:
        laws = _laws(len(self.terms))
        laws = laws[np.sum(laws >= 0, axis=1) <= max(len(self.costs) - 1, 1)]
        design = (_columns(self.tried) / self.noise[:, None])[:, laws].transpose(1, 0, 2)
        covariance = _inverse_gram(design) * (laws >= 0)[:, :, None]
        observed = self.costs / self.noise
        fitted = np.einsum("kij,ktj,t->ki", covariance, design, observed, optimize=True)
        residuals = observed - np.einsum("kti,ki->kt", design, fitted)
        at_kills = np.einsum("tki,ki->kt", _columns(self._cut_short)[:, laws], fitted)
        # A kill that a law can't explain counts against it, but doesn't make the readings noisier.
        unexplained = np.minimum(self._shortfall(at_kills) ** 2, 25).sum(axis=1)
        misfit = np.sum(residuals**2, axis=1)

        prices = [_RARE_TERM_PRICE if term.rare else _TERM_PRICE for term in self.terms]
        price = np.array([0, *prices, 0])[laws].sum(axis=1)
        sound = np.all(fitted >= 0, axis=1)
        # Readings that no law fits are noisier than assumed, which widens everything.
        best = np.argmin(np.where(sound, misfit + price, np.inf))
        freedom = max(len(self.costs) - int(np.sum(laws[best] >= 0)), 1)
        variance = max(misfit[best] / freedom, 1.0)
        score = misfit / variance + price + unexplained
        slack = score[sound].min() + self.resource.deviations**2 - score

        # Each of the costliest trials in turn is held out, and predicted from the others.
        largest = np.argsort(self.costs)[-_HELD_OUT:]
        rows = design[:, largest]
        leverage = np.sum(rows @ covariance * rows, axis=2)
        held_out = residuals[:, largest] / np.maximum(1 - leverage, 1e-9)
        error = np.log1p(held_out**2 / variance).sum(axis=1)
        chosen = np.argmin(np.where(sound & (slack > 0), score + error, np.inf))

        coefficients = np.zeros(len(self.terms) + 2)
        coefficients[laws[chosen]] = fitted[chosen]
        self.constant, self.coefficients = float(coefficients[0]), coefficients[1:-1]
        kept = slack > 0
        self._plausible, self._fitted = laws[kept], fitted[kept]
        self._covariance, self._slack = covariance[kept] * variance, slack[kept]


def _columns(shares: Array) -> Array:
    return np.column_stack([np.ones(len(shares)), shares, np.zeros(len(shares))])


def _inverse_gram(design: Array) -> Array:
    """On unit columns, since shares span many orders of magnitude."""
    norms = np.linalg.norm(design, axis=1)
    norms[norms == 0] = 1
    unit = design / norms[:, None, :]
    gram = unit.transpose(0, 2, 1) @ unit + _RIDGE * np.eye(_MOST_TERMS + 1)
    inverse: Array = np.linalg.inv(gram) / (norms[:, :, None] * norms[:, None, :])
    return inverse
