"""The paper's two fits of `cost = alpha X + beta` (section 3.3), with prediction intervals."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

FEWEST_POINTS = 3
"""Two points fix the line, and leave nothing to judge its error by."""

_LEAST_DEVIATION = 1e-6
"""Points exactly on a line would otherwise give the Bayesian fit priors of no width."""
_GRID_POINTS = 160
"""Values of the noise variance over which the posterior is summed."""


class LeastSquares:
    """Needs FEWEST_POINTS points, not all at one X."""

    def __init__(self, xs: Sequence[float], ys: Sequence[float]) -> None:
        # X reaches 1e15, so it is scaled before anything squares it.
        self._unit = max(xs)
        self._design = np.column_stack([np.asarray(xs) / self._unit, np.ones(len(xs))])
        self._inverse_gram = np.linalg.inv(self._design.T @ self._design)
        self._coefficients = self._inverse_gram @ self._design.T @ np.asarray(ys)
        self._residuals = np.asarray(ys) - self._design @ self._coefficients
        self._freedom = len(xs) - 2
        spread = float(self._residuals @ self._residuals) / self._freedom
        self._variance = max(spread, _LEAST_DEVIATION**2)

    def expected(self, x: float) -> float:
        return float(self._coefficients[0] * x / self._unit + self._coefficients[1])

    def margin(self, x: float, level: float) -> float:
        """Half the width of the interval that holds a new measurement with this probability."""
        row = np.array([x / self._unit, 1.0])
        deviation = math.sqrt(self._variance * (1 + row @ self._inverse_gram @ row))
        return float(stdtrit(self._freedom, (1 + level) / 2) * deviation)


class Bayesian(LeastSquares):
    """`cost ~ N(alpha X + beta, variance)`, with `variance ~ Exp(1)` and normal priors on alpha and
    beta that have least squares' estimates and standard errors.

    Given the variance, alpha and beta are normal and integrate out in closed form. That leaves one
    dimension, which a grid covers, so no sampler is needed. Priors centred on least squares leave
    the posterior centred there too: only the interval differs.
    """

    def __init__(self, xs: Sequence[float], ys: Sequence[float]) -> None:
        super().__init__(xs, ys)
        squares = self._variance * self._freedom
        # The likelihood rules out variances far below the residuals', and the prior those far
        # above 1 or, where the residuals are large, above their root.
        lowest = min(self._variance, math.sqrt(squares)) / 100
        self._variances = np.geomspace(lowest, 30 + 4 * math.sqrt(squares), _GRID_POINTS)
        prior_precision = np.diag(1 / (self._variance * np.diag(self._inverse_gram)))
        gram = self._design.T @ self._design
        precisions = prior_precision + gram / self._variances[:, None, None]
        self._covariances = np.linalg.inv(precisions)
        log_weights = (
            # The 1 is the width of a grid cell, which grows with the variance.
            (1 - len(xs) / 2) * np.log(self._variances)
            - np.linalg.slogdet(precisions)[1] / 2
            - squares / (2 * self._variances)
            - self._variances
        )
        weights = np.exp(log_weights - log_weights.max())
        self._weights = weights / weights.sum()

    def margin(self, x: float, level: float) -> float:
        row = np.array([x / self._unit, 1.0])
        deviations = np.sqrt(self._variances + self._covariances @ row @ row)
        # The mixture's distribution function is concave above its centre, so Newton's steps from
        # there rise to the quantile and never pass it.
        margin, step = 0.0, math.inf
        while step > 1e-6 * margin:
            scores = margin / deviations
            density = self._weights @ (np.exp(-(scores**2) / 2) / deviations) / math.sqrt(math.tau)
            step = float(((1 + level) / 2 - self._weights @ ndtr(scores)) / density)
            margin += step
        return margin
