"""Whether an ItemKNN workload that is over its time quota should approximate its graph."""

from dataclasses import replace
from typing import TYPE_CHECKING

from whitebox_daemon.extras.neighbor_advice.advice import advice_for, remedy_of
from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.trial import Evidence

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner


def measure(runner: Runner, evidence: Evidence) -> Evidence:
    from whitebox_daemon.extras.neighbor_advice.plan import study_if_over

    return replace(evidence, neighbors=study_if_over(runner, evidence.trials))


def add_to(forecast: Forecast, inputs: Inputs) -> Forecast:
    advice = advice_for(inputs.workload, inputs.shape, inputs.evidence, forecast.cost)
    if advice is None:
        return forecast
    if found := next((each for each in forecast.remedies if each.kind == "neighbors"), None):
        return replace(forecast, neighbors=replace(advice, text=found.text))
    # This advice isn't known to fit, so it follows the remedies that are.
    remedies = (*forecast.remedies, remedy_of(advice, inputs.workload))
    return replace(forecast, neighbors=advice, remedies=remedies)
