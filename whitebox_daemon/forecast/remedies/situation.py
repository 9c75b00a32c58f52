"""The retrain that doesn't fit, and a change to it before that has been put into words."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from whitebox_daemon.forecast.correction.model import CorrectedModel
from whitebox_daemon.forecast.growth.future_shape import Growth, ShapeRange, fit_growth
from whitebox_daemon.forecast.growth.scaling import grown_by
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import Amounts
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Workload

CostOn = Callable[[Shape], Cost]


@dataclass(frozen=True)
class Option:
    remedy: Remedy
    """Its text is the change alone."""
    cost_on: CostOn
    """With the change made, given the whole table's shape."""
    gives_up: str
    loss: float
    """What it gives up, for ranking: 1 is as bad as losing all the data."""
    limits: Amounts | None = None
    """Those that hold after it, where they are new."""
    needs: bool = True
    """Whether to say what the retrain then needs and saves. Otherwise the change itself does."""


@dataclass(frozen=True)
class Situation:
    model: CorrectedModel
    target: ShapeRange
    cost: Cost
    subsets: Subsets | None
    now: float

    @property
    def workload(self) -> Workload:
        return self.model.workload

    @cached_property
    def growth(self) -> Growth | None:
        """None unless the table is seen to grow."""
        growth = fit_growth(self.model.history, self.now)
        return None if growth is None or growth.is_flat else growth

    def later(self, shape: Shape, seconds: float) -> Shape:
        if self.growth is None:
            return shape
        return grown_by(shape, self.model.shape, self.growth.at(self.now + seconds).expected)

    def fits(self, cost_on: CostOn) -> bool:
        """By the upper bound, on the largest table that is likely, against every limit at once."""
        return judge(cost_on(self.target.high), self.workload.limits) == "fits"

    def last_fitting[T](self, rising: Sequence[T], change: Callable[[T], CostOn]) -> T | None:
        """The last that was seen to fit, or None if the first doesn't."""

        def is_too_much(each: T) -> bool:
            return not self.fits(change(each))

        if not rising or is_too_much(rising[0]):
            return None
        return rising[bisect_left(rising, True, 1, key=is_too_much) - 1]


def round_numbers(least: float, below: int, digits: int) -> list[int]:
    """Those with no more significant digits than this, rising."""
    return [
        number
        for power in range(len(str(below)))
        for leading in range(10 ** (digits - 1) if power else 1, 10**digits)
        if least <= (number := leading * 10**power) < below
    ]
