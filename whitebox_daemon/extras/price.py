"""What a retrain draws from the wall, and what that costs."""

from dataclasses import replace
from typing import TYPE_CHECKING

from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.resources import TIME
from whitebox_daemon.values.trial import Evidence

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner

_JOULES_PER_KWH = 3_600_000


def measure(runner: Runner, evidence: Evidence) -> Evidence:
    return evidence


def add_to(forecast: Forecast, inputs: Inputs) -> Forecast:
    tariff, time = inputs.workload.tariff, forecast.cost.of(TIME)
    if tariff is None or time is None:
        return forecast
    energy = time.scaled(tariff.watts / _JOULES_PER_KWH)
    price = None if tariff.price_per_kwh is None else energy.scaled(tariff.price_per_kwh)
    return replace(forecast, energy_kwh=energy, price=price)
