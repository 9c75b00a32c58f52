"""The coming day on the host: its memory, over a lane of runs for each workload."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from whitebox_daemon.values.host import PlannedRun, Timeline
from whitebox_daemon.web.axis import Axis
from whitebox_daemon.web.blocks import LEAST_PERCENT, Block, BlockPlot, Span
from whitebox_daemon.web.limits import Limit


class Lane(NamedTuple):
    workload: str
    runs: Sequence[PlannedRun]
    clashes: Sequence[str]
    spans: dict[str, list[Span]]
    """By their style, in the order that they are drawn."""


class Day(NamedTuple):
    plot: BlockPlot
    lanes: Sequence[Lane]


def _span(x: Axis, start: float, end: float) -> Span:
    """Cut to the day, and wide enough to see."""
    left = min(max(x.place(start), 0), 100 - LEAST_PERCENT)
    return Span(left, min(max(x.place(end), left + LEAST_PERCENT), 100))


def _joined(x: Axis, times: Iterable[tuple[float, float]]) -> list[Span]:
    """Runs that touch on the page are drawn as one, or a run a minute would be 1,440 shapes."""
    spans: list[Span] = []
    for span in sorted(_span(x, start, end) for start, end in times):
        if spans and span.left <= spans[-1].right:
            spans[-1] = Span(spans[-1].left, max(spans[-1].right, span.right))
        else:
            spans.append(span)
    return spans


def _lane(x: Axis, workload: str, runs: Sequence[PlannedRun]) -> Lane:
    calm, clashing = ([run for run in runs if bool(run.clashes) == each] for each in (False, True))
    spans = {}
    for tone, some in (("", calm), ("at_risk", clashing)):
        spans[f"high {tone}"] = _joined(x, ((r.start_seconds, r.latest_end_seconds) for r in some))
        spans[f"expected {tone}"] = _joined(x, ((r.start_seconds, r.end_seconds) for r in some))
    return Lane(workload, runs, sorted({name for run in runs for name in run.clashes}), spans)


def _memory(x: Axis, timeline: Timeline) -> list[Block]:
    """Loads too brief to tell apart on the page are drawn as the highest of them."""
    blocks = [
        Block(_span(x, load.start_seconds, load.end_seconds), load.memory)
        for load in timeline.loads
    ]
    alike = groupby(blocks, key=lambda block: [edge // LEAST_PERCENT for edge in block.span])
    return [
        Block(
            Span(group[0].span.left, group[-1].span.right),
            max((block.memory for block in group), key=lambda memory: memory.high),
        )
        for group in ([*each] for _, each in alike)
    ]


def coming_day(timeline: Timeline | None, workloads: Collection[str]) -> Day | None:
    """With lanes for `workloads` and those that they clash with. None if none of them will run."""
    if timeline is None:
        return None
    runs = defaultdict(list)
    for run in timeline.runs:
        runs[run.workload].append(run)
    x = Axis("date", timeline.start_seconds, timeline.end_seconds, 0, 100)
    lanes = [
        lane
        for lane in (_lane(x, name, own) for name, own in runs.items())
        if any(name in workloads for name in (lane.workload, *lane.clashes))
    ]
    plot = BlockPlot(x, _memory(x, timeline), Limit("host", timeline.host_memory_bytes))
    return Day(plot, lanes) if lanes else None
