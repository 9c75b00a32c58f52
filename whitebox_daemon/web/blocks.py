"""Memory over time as a row of blocks. templates/blocks.html draws it at any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

from whitebox_daemon.values.cost import Estimate, Step
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.web.axis import Axis
from whitebox_daemon.web.limits import Limit, y_axis

LEAST_PERCENT = 0.6
"""The narrowest shape that shows on a phone. A mere moment may hold the peak."""
_LABEL_PERCENT = 6
"""The room that two digits need on a phone."""


class Span(NamedTuple):
    """As percentages of the plot's width."""

    left: float
    right: float

    @property
    def width(self) -> float:
        return round(self.right - self.left, 2)

    @property
    def middle(self) -> float:
        return round((self.left + self.right) / 2, 2)


class Block(NamedTuple):
    span: Span
    memory: Estimate


@dataclass(frozen=True)
class BlockPlot:
    x: Axis
    """Drawn from 0 to 100."""
    blocks: Sequence[Block]
    limit: Limit | None

    def y_axis(self, start: float, end: float) -> Axis:
        return y_axis(MEMORY, [block.memory.high for block in self.blocks], self.limit, start, end)

    def label_places(self) -> list[float]:
        """Over each block's middle, and pushed apart where brief blocks follow one another."""
        return _spread([block.span.middle for block in self.blocks], _LABEL_PERCENT)


def _spread(places: Sequence[float], gap: float) -> list[float]:
    """At least `gap` apart, and none past 100."""
    *others, last = accumulate(places, lambda before, at: max(at, before + gap))
    backwards = accumulate([min(last, 100), *others[::-1]], lambda after, at: min(at, after - gap))
    return [round(at, 2) for at in backwards][::-1]


def steps_plot(steps: Sequence[Step], limit: Limit | None) -> BlockPlot | None:
    """A script's steps, end to end. None unless all of them are predicted."""
    times = [seconds.expected for step in steps if (seconds := step.of(TIME))]
    peaks = [peak for step in steps if (peak := step.of(MEMORY))]
    if not (len(times) == len(peaks) == len(steps) and any(times)):
        return None
    x = Axis(TIME, 0, sum(times), 0, 100)
    edges = [x.place(elapsed) for elapsed in accumulate(times, initial=0.0)]
    spans = starmap(Span, pairwise(_spread(edges, LEAST_PERCENT)))
    return BlockPlot(x, [*map(Block, spans, peaks, strict=True)], limit)
