"""A snapshot in Prometheus's text format."""

import threading
from dataclasses import dataclass

from prometheus_client import PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.samples import Sample

from whitebox_daemon.values.status import Snapshot
from whitebox_daemon.web.metrics import METRICS, Definition, Series

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True)
class _OneFamily:
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


def _format(definition: Definition, series: list[Series]) -> tuple[bytes, list[bytes]]:
    """The family's HELP and TYPE, and a line for each series."""
    family = Metric(definition.name.removesuffix("_total"), definition.help, definition.kind)
    family.samples = [
        Sample(definition.name, dict(zip(definition.labels, each[:-1], strict=True)), each[-1])
        for each in series
    ]
    help_line, type_line, *lines, _ = generate_latest(_OneFamily(family)).split(b"\n")
    return help_line + b"\n" + type_line, lines


class Exposition:
    """Formatting is most of a scrape's cost and few values change between scrapes, so only those
    are formatted again.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lines: dict[str, dict[Series, bytes]] = {}

    def render(self, snapshot: Snapshot) -> bytes:
        output = []
        with self._lock:
            for definition in METRICS:
                series = definition.series(snapshot)
                known = self._lines.get(definition.name, {})
                changed = [each for each in series if each not in known]
                heading, lines = _format(definition, changed)
                known.update(zip(changed, lines, strict=True))
                current = self._lines[definition.name] = {each: known[each] for each in series}
                if current:
                    output += [heading, *current.values()]
        return b"\n".join([*output, generate_latest(PROCESS_COLLECTOR)])
