"""When the host's retrains run together, and how much memory they then need."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from whitebox_daemon.forecast.schedule import coming_run, runs_between
from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.host import Overlap
from whitebox_daemon.values.workload import Schedule

DAY = 86400
WEEK = 7 * DAY
"""Most schedules repeat within it, so a verdict doesn't change with the day of the week."""

Span = tuple[float, float]


@dataclass(frozen=True)
class Retrain:
    """What one workload asks of the host. It is taken to hold its peak memory throughout."""

    name: str
    schedule: Schedule | None
    memory: Estimate
    wall_seconds: float
    longest_seconds: float

    def starts(self, span: Span) -> Iterator[float]:
        """Of the runs that may be going during `span`, back to a week before it."""
        if self.schedule:
            yield from runs_between(
                self.schedule, span[0] - min(self.longest_seconds, WEEK), span[1]
            )


@dataclass(frozen=True, eq=False)
class Company:
    """Retrains that run at once."""

    names: tuple[str, ...]
    repeated: tuple[str, ...]
    """Those with an earlier run still going."""
    memory: Estimate

    @classmethod
    def of(cls, counts: Sequence[tuple[Retrain, int]]) -> Company:
        # Their peaks need not fall together, so only the largest of them is certain.
        memory = Estimate(
            sum(each.memory.expected * count for each, count in counts),
            max(each.memory.low for each, _ in counts),
            sum(each.memory.high * count for each, count in counts),
        )
        names = tuple(each.name for each, _ in counts)
        return cls(names, tuple(each.name for each, count in counts if count > 1), memory)

    def beside(self, name: str) -> list[str]:
        return [each for each in self.names if each != name or name in self.repeated]


class Stretch(NamedTuple):
    start: float
    end: float
    company: Company


def merged(spans: Iterable[Span]) -> list[Span]:
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start <= whole[-1][1]:
            whole[-1] = whole[-1][0], max(whole[-1][1], end)
        else:
            whole.append((start, end))
    return whole


def stretches(retrains: Sequence[Retrain], spans: Iterable[Span]) -> Iterator[Stretch]:
    """In order, each time within `spans` in which the same runs are going."""
    companies: dict[tuple[tuple[int, int], ...], Company] = {}
    for span in merged(spans):
        changes: dict[float, list[tuple[int, int]]] = defaultdict(list)
        for index, retrain in enumerate(retrains):
            for start in retrain.starts(span):
                changes[max(start, span[0])].append((index, 1))
                changes[min(start + retrain.longest_seconds, span[1])].append((index, -1))
        going = Counter[int]()
        for start, end in pairwise(sorted(changes)):
            for index, change in changes[start]:
                going[index] += change
                if not going[index]:
                    del going[index]
            if key := tuple(sorted(going.items())):
                if key not in companies:
                    companies[key] = Company.of([(retrains[index], n) for index, n in key])
                yield Stretch(start, end, companies[key])


@dataclass(frozen=True)
class Calendar:
    """The coming week on one host, and the next run of each retrain that is rarer than that."""

    retrains: tuple[Retrain, ...]
    memory_bytes: int
    now: float

    @cached_property
    def spans(self) -> list[Span]:
        spans = [(self.now, self.now + WEEK)]
        for each in self.retrains:
            if each.schedule:
                start = coming_run(each.schedule, self.now, last_finished=0)
                spans.append((start, start + min(each.longest_seconds, WEEK)))
        return merged(spans)

    @cached_property
    def stretches(self) -> list[Stretch]:
        return list(stretches(self.retrains, self.spans))

    def is_crowded(self, company: Company) -> bool:
        together = len(company.names) > 1 or bool(company.repeated)
        return together and company.memory.high > self.memory_bytes

    @cached_property
    def overlaps(self) -> dict[str, Overlap]:
        """By workload, in the order of `retrains`."""
        first_met: dict[Company, float] = {}
        for start, _, company in self.stretches:
            first_met.setdefault(company, start)
        crowds = list(filter(self.is_crowded, first_met))
        overlaps = {}
        for name in (each.name for each in self.retrains):
            if own := [each for each in crowds if name in each.names]:
                others = dict.fromkeys(other for each in own for other in each.beside(name))
                most = max((each.memory for each in own), key=lambda memory: memory.high)
                overlaps[name] = Overlap(first_met[own[0]], tuple(others), most)
        return overlaps
