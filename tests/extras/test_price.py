from dataclasses import replace

import pytest

from tests.support.statuses import full_status
from whitebox_daemon.extras.price import add_to
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.forecast import Inputs
from whitebox_daemon.values.resources import TIME
from whitebox_daemon.values.workload import Tariff

TWO_HOURS = Cost("fit", {TIME: Estimate(7200, 3600, 10800)})


def energy_and_price(cost, tariff):
    status = full_status()
    bare = replace(status.forecast, cost=cost, energy_kwh=None, price=None)
    result = add_to(bare, Inputs(replace(status.workload, tariff=tariff), bare.shape))
    return result.energy_kwh, result.price


def test_two_hours_at_130_watts_are_260_watt_hours():
    energy, price = energy_and_price(TWO_HOURS, Tariff(130, 0.5))
    assert (energy.expected, energy.low, energy.high) == pytest.approx((0.26, 0.13, 0.39))
    assert (price.expected, price.low, price.high) == pytest.approx((0.13, 0.065, 0.195))


def test_what_is_not_configured_or_not_known_is_none():
    assert energy_and_price(TWO_HOURS, None) == (None, None)
    assert energy_and_price(TWO_HOURS, Tariff(130))[1] is None
    assert energy_and_price(Cost("no trials"), Tariff(130, 0.5)) == (None, None)


def test_free_power_has_a_price_of_zero():
    assert energy_and_price(TWO_HOURS, Tariff(130, 0))[1] == Estimate(0, 0, 0)
