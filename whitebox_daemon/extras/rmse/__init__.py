"""The RMSE of the full model, predicted from fits of samples."""

from dataclasses import replace
from typing import TYPE_CHECKING

from whitebox_daemon.extras.rmse.predict import predict_rmse
from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.trial import Evidence

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner


def measure(runner: Runner, evidence: Evidence) -> Evidence:
    if not runner.workload.predict_rmse:
        return evidence
    from whitebox_daemon.extras.rmse.plan import run_trials, try_remedies

    trials = run_trials(runner)
    losses = try_remedies(runner, evidence.trials, trials)
    return replace(evidence, quality_trials=trials, losses=losses)


def add_to(forecast: Forecast, inputs: Inputs) -> Forecast:
    if not inputs.workload.predict_rmse:
        return forecast
    return replace(forecast, rmse=predict_rmse(inputs.workload, inputs.shape, inputs.evidence))
