"""What a retrain draws from the wall, and what that costs."""

from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.workload import Tariff

_JOULES_PER_KWH = 3_600_000


def energy_and_price(cost: Cost, tariff: Tariff | None) -> tuple[Estimate | None, Estimate | None]:
    """Kilowatt-hours, and their price in the tariff's currency. What can't be known is None."""
    if tariff is None or cost.time_seconds is None:
        return None, None
    energy = cost.time_seconds.scaled(tariff.watts / _JOULES_PER_KWH)
    return energy, None if tariff.price_per_kwh is None else energy.scaled(tariff.price_per_kwh)
