import numpy as np
import pytest
from scipy import stats

from whitebox_daemon.methods.paper.lines import Bayesian, LeastSquares

XS = np.array([1.0, 4.0, 9.0, 16.0])


def noisy_line(seed, noise):
    return 3 * XS + 2 + np.random.default_rng(seed).normal(0, noise, len(XS))


@pytest.mark.parametrize("line", [LeastSquares, Bayesian])
@pytest.mark.parametrize("unit", [1.0, 1e15])
def test_recovers_a_known_line(line, unit):
    fitted = line(XS * unit, 3 * XS + 2)
    assert fitted.expected(100 * unit) == pytest.approx(302)
    assert 0 < fitted.margin(100 * unit, 0.9) < 0.01


def test_least_squares_interval_holds_a_new_point_as_often_as_it_says():
    rng = np.random.default_rng(0)
    held = []
    for seed in range(2000):
        fitted = LeastSquares(XS, noisy_line(seed + 1, 0.5))
        held.append(abs(302 + rng.normal(0, 0.5) - fitted.expected(100)) < fitted.margin(100, 0.9))
    assert np.mean(held) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("line", [LeastSquares, Bayesian])
def test_intervals_widen_with_distance_and_level(line):
    fitted = line(XS, noisy_line(0, 0.5))
    assert fitted.margin(8, 0.9) < fitted.margin(100, 0.9) < fitted.margin(100, 0.99)


def metropolis_predictions(ys, x, chains=400, steps=1500):
    """Draws of a new cost from the paper's model, by a sampler that shares no algebra with ours."""
    rng = np.random.default_rng(0)
    prior = stats.linregress(XS, ys)
    centre = np.array([prior.slope, prior.intercept])
    errors = np.array([prior.stderr, prior.intercept_stderr])

    def log_posterior(state):
        variance = np.exp(state[:, 2])
        squares = ((ys - state[:, :1] * XS - state[:, 1:2]) ** 2).sum(axis=1)
        likelihood = -len(XS) / 2 * state[:, 2] - squares / (2 * variance)
        priors = -(((state[:, :2] - centre) / errors) ** 2).sum(axis=1) / 2 - variance
        return likelihood + priors + state[:, 2]

    state = np.tile([*centre, 0.0], (chains, 1))
    kept = []
    for _ in range(steps):
        size = rng.choice([0.1, 0.7]) * np.array([*errors, 1.5])
        proposal = state + rng.normal(size=state.shape) * size
        accept = np.log(rng.random(chains)) < log_posterior(proposal) - log_posterior(state)
        state = np.where(accept[:, None], proposal, state)
        kept.append(state)
    alpha, beta, log_variance = np.concatenate(kept[steps // 3 :]).T
    return rng.normal(alpha * x + beta, np.exp(log_variance / 2))


@pytest.mark.parametrize("noise", [0.01, 0.5, 20])
@pytest.mark.parametrize("x", [8, 100])
def test_the_direct_posterior_agrees_with_a_sampler(noise, x):
    ys = noisy_line(3, noise)
    fitted = Bayesian(XS, ys)
    margin = fitted.margin(x, 0.9)
    quantiles = np.quantile(metropolis_predictions(ys, x), [0.05, 0.5, 0.95])
    assert quantiles - fitted.expected(x) == pytest.approx([-margin, 0, margin], abs=0.03 * margin)
