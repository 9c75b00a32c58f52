"""What a forecast says beyond its cost. Each extra is a file or folder, and a line in EXTRAS."""

from typing import TYPE_CHECKING, Protocol

from whitebox_daemon.extras import neighbor_advice, price, rmse
from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.trial import Evidence

if TYPE_CHECKING:
    from whitebox_daemon.methods.runner import Runner


class Extra(Protocol):
    def measure(self, runner: Runner, evidence: Evidence) -> Evidence:
        """Add trials of its own to a round that has succeeded."""

    def add_to(self, forecast: Forecast, inputs: Inputs) -> Forecast: ...


EXTRAS: tuple[Extra, ...] = (
    rmse,
    price,
    neighbor_advice,
)
