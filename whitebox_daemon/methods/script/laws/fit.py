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

from whitebox_daemon.methods.script.laws.readings import Readings
from whitebox_daemon.methods.script.laws.terms import Array, Sizes, Term, indexed_sizes, sizes_of
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial

_MOST_TERMS = 3
"""A law is a constant and at most this many terms."""
_HELD_OUT = 3
"""The costliest trials, which a law is scored on without having seen them."""
# In units of chi-squared: how much better a law must fit for each term that it adds.
_TERM_PRICE, _RARITY_PRICE = 4.5, 2.0
_READING_DISCOUNT = 2.0
"""How much a law is favoured for a term in the ratings, since every script reads them."""
_RIVALS = 40
"""The laws furthest from the best one that the next sample is chosen to rule out."""
_RIDGE = 1e-10
"""Keeps the equations solvable where two terms are alike on every sample."""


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
    """Needs at least one finished trial. Any other is a lower bound.

    Time is noisier than memory, so where its trials can't decide, it leans to the law of `like`.
    """

    def __init__(
        self, readings: Readings, table: Shape, trials: Sequence[Trial], like: Fit | None = None
    ) -> None:
        self.readings = readings
        whole = indexed_sizes(table)
        self.terms = [term for term in readings.terms if term.size(whole)[0] > 0]
        self._scale = np.array([term.size(whole)[0] for term in self.terms])
        shares = self.shares(sizes_of(trial.shape for trial in trials))
        costs = np.array([readings.read(trial) for trial in trials], dtype=float)
        done = np.array([trial.outcome == "done" for trial in trials])
        self.tried, self._cut_short, self._least = shares[done], shares[~done], costs[~done]
        self.costs = costs[done]
        self.start = float(self.costs.min())
        doubt = np.array([readings.doubt(trial) for trial in trials])[done]
        work = self.costs - self.start
        # Unit costs change with size, so a small trial says less of the table than the largest.
        decades = np.log10((work.max() + readings.floor) / (work + readings.floor))
        # All trials within the slack read alike, so together they count as one vague reading.
        hidden = work < readings.slack / 2
        doubt = np.hypot(doubt, readings.slack / 2 * np.sqrt(hidden.sum()) * hidden)
        self.noise = np.hypot(readings.noise(self.start, work * (1 + 2.5 * decades)), doubt)
        self._choose(like.law if like else [])

    def shares(self, sizes: Sizes) -> Array:
        """Each term's size over its size in the table; a row for each shape."""
        shares: Array = np.array([term.size(sizes) for term in self.terms]).T / self._scale
        return shares

    def expected(self, shares: Array) -> Array:
        costs: Array = self.constant + shares @ self.coefficients
        return costs

    @property
    def law(self) -> list[Term]:
        return list(itertools.compress(self.terms, self.coefficients))

    @property
    def explains_kills(self) -> bool:
        """False when a killed trial cost more than the law allows: then no upper bound is known.

        A term that never rose out of the noise explains nothing, since any size would do for it.
        """
        rise = self.coefficients * np.ptp(self.tried, axis=0)
        seen = rise > max(self.readings.slack, float(self.noise.min()))
        shares = np.where(seen, self._cut_short, np.minimum(self._cut_short, self.tried.max(0)))
        return bool(np.all(self._shortfall(self.expected(shares)) < 3))

    @functools.cached_property
    def ceilings(self) -> Array:
        """The most that each term can cost on the table: all of a trial's cost, or all that it
        cost beyond the cheapest one, or beyond any that was smaller in every way.
        """
        larger, smaller = np.nonzero(np.all(self.tried[:, None] >= self.tried, axis=2))
        steps = np.abs(self.costs[larger] - self.costs[smaller]) + self.noise[smaller]
        room = np.concatenate([self.costs, self.costs - self.start, steps])
        room += np.concatenate([self.noise, self.noise, self.noise[larger]])
        more = self.tried[larger] - self.tried[smaller]
        sizes = np.vstack([self.tried, self.beyond_start(self.tried), more])
        ceilings: Array = np.min(room[:, None] / np.maximum(sizes, 1e-30), axis=0)
        return ceilings

    def beyond_start(self, shares: Array) -> Array:
        """How much more of each term there is than in the cheapest trial."""
        more: Array = np.maximum(shares - self.tried[np.argmin(self.costs)], 0)
        return more

    def spread(self, shares: Array) -> tuple[float, float]:
        """The least and the most that any plausible law gives for one shape."""
        values = self._extremes(shares)
        return float(np.nanmin(values)), float(np.nanmax(values))

    def rivals(self, shares: Array) -> Array:
        """What each plausible law expects for one shape."""
        values: Array = np.sum(self._fitted * _columns(shares[None])[0][self._plausible], axis=1)
        return values[np.all(self._fitted >= 0, axis=1)]

    def doubt_after(self, samples: Array, target: Array) -> Array:
        """How far the rival laws could still stray on `target` after one more trial, for each
        sample that it might be on, supposing that it costs what the chosen law expects.
        """
        goal = float(self.expected(target))
        stray = np.nan_to_num(np.abs(np.log(self._extremes(target) / goal))).max(axis=0)
        rivals = np.argsort(-stray)[:_RIVALS]
        laws, fitted = self._plausible[rivals], self._fitted[rivals]
        covariance = self._covariance[rivals]
        at, rows = _columns(target[None])[0][laws][:, :, None], _columns(samples).T[laws]
        seen = self.expected(samples)
        noise = self.readings.noise(self.start, np.maximum(seen - self.start, 0))
        # Each law's least-squares fit, updated by the one new reading.
        pull = covariance @ rows
        variance = np.sum(rows * pull, axis=1) + noise**2
        link = np.sum(at * pull, axis=1)
        surprise = seen - np.sum(fitted[:, :, None] * rows, axis=1)
        value = np.sum(fitted[:, :, None] * at, axis=1) + link * surprise / variance
        leeway = np.sum(at * (covariance @ at), axis=1) - link**2 / variance
        slack = self._slack[rivals, None] - surprise**2 / variance
        reach = np.abs(value - goal) + np.sqrt(np.maximum(slack, 0) * np.maximum(leeway, 0))
        strays = np.minimum(np.log1p(reach / goal), stray[rivals, None]) * (slack > 0)
        doubt: Array = np.sum(strays**3, axis=0) ** (1 / 3)
        return doubt

    def _extremes(self, shares: Array) -> Array:
        """Each plausible law's value at its best fit, and bent as far either way as the trials
        allow. NaN where that takes a negative coefficient.
        """
        at = _columns(shares[None])[0][self._plausible]
        direction = np.einsum("kij,kj->ki", self._covariance, at)
        step = direction * np.sqrt(self._slack / np.sum(direction * at, axis=1))[:, None]
        ends = np.array([self._fitted, self._fitted - step, self._fitted + step])
        return np.where(np.all(ends >= 0, axis=2), np.sum(ends * at, axis=2), np.nan)

    def estimate(self, shape: Shape) -> Estimate:
        shares = self.shares(sizes_of([shape]))[0]
        expected = float(self.expected(shares))
        low, high = self.spread(shares)
        # How far beyond the largest trial the cost lies, term by term.
        decades = np.log10(np.maximum(shares / np.maximum(self.tried.max(axis=0), 1e-30), 1))
        distance = float(decades @ (self.coefficients * shares)) / expected
        widening = 1 + self.readings.margin + self.readings.drift * distance
        low, high = min(low, expected) / widening, max(high, expected) * widening
        return Estimate(expected * (1 + self.readings.rise * distance), low, high)

    def _shortfall(self, predicted: Array) -> Array:
        noise = self.readings.noise(self.start, self._least - self.start)
        deviations: Array = np.maximum(self._least - predicted, 0) / noise
        return deviations

    def _prices(self, laws: NDArray[np.intp]) -> Array:
        """The first term is free, so that a cost lost in the noise is never taken for none."""
        added = np.maximum(np.sum(laws > 0, axis=1) - 1, 0)
        rare = np.array([False, *(term.rare for term in self.terms), False])[laws]
        # Of so many terms, one that the samples barely have will often fit a stray reading.
        seen = np.maximum(self.tried.max(axis=0), 1e-30)
        obscure = np.array([0, *np.log(np.maximum(np.median(seen) / seen, 1)), 0])[laws] * rare
        prices: Array = _TERM_PRICE * added + _RARITY_PRICE * rare.sum(axis=1)
        # Every script reads its ratings, so that term is expected beside any other.
        prices -= _READING_DISCOUNT * ((laws[:, 1] == 1) & (added > 0))
        prices += (added > 0) * 2 * obscure.sum(axis=1)
        return prices

    def _reluctance(self, laws: NDArray[np.intp], favoured: list[Term]) -> Array:
        """Decides between plausible laws, and leaves the bounds alone: no term before any, common
        terms before rare ones, and `favoured` ones, or else ratings, before the rest.
        """
        others = [
            2 * (bool(favoured) and t not in favoured) + 3 * t.rare + t.second_choice
            for t in self.terms[1:]
        ]
        first = laws[:, 1]
        reluctance: Array = np.array([0.0, 0, *others, 0])[laws].sum(axis=1)
        reluctance += _TERM_PRICE * (first > 0) + 2 * (first > 1) * (not favoured)
        return reluctance

    def _choose(self, favoured: list[Term]) -> None:
        laws = _laws(len(self.terms))
        laws = laws[np.sum(laws >= 0, axis=1) <= len(self.costs)]
        design = (_columns(self.tried) / self.noise[:, None])[:, laws].transpose(1, 0, 2)
        covariance = _inverse_gram(design) * (laws >= 0)[:, :, None]
        observed = self.costs / self.noise
        fitted = np.einsum("kij,ktj,t->ki", covariance, design, observed, optimize=True)
        residuals = observed - np.einsum("kti,ki->kt", design, fitted)
        at_kills = np.einsum("tki,ki->kt", _columns(self._cut_short)[:, laws], fitted)
        # A kill that a law can't explain counts against it, but doesn't make the readings noisier.
        unexplained = np.minimum(self._shortfall(at_kills) ** 2, 25).sum(axis=1)
        misfit = np.sum(residuals**2, axis=1)

        price = self._prices(laws)
        sound = np.all(fitted >= 0, axis=1)
        # Readings that no law fits are noisier than assumed, which widens everything.
        best = np.argmin(np.where(sound, misfit + price, np.inf))
        freedom = max(len(self.costs) - int(np.sum(laws[best] >= 0)), 1)
        variance = max(misfit[best] / freedom, 1.0)
        score = misfit / variance + price + unexplained
        slack = score[sound].min() + self.readings.deviations**2 - score

        # Each of the costliest trials in turn is held out, and predicted from the others.
        largest = np.argsort(self.costs)[-_HELD_OUT:]
        rows = design[:, largest]
        leverage = np.sum(rows @ covariance * rows, axis=2)
        held_out = residuals[:, largest] / np.maximum(1 - leverage, 1e-9)
        error = np.log1p(held_out**2 / variance).sum(axis=1)
        merit = score + error + self._reluctance(laws, favoured)
        chosen = np.argmin(np.where(sound & (slack > 0), merit, np.inf))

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
