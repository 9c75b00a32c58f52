"""A snapshot in Prometheus's text format."""

import threading
from dataclasses import dataclass

from prometheus_client import PROCESS_COLLECTOR, Metric, generate_latest

from whitebox_daemon.values.status import Snapshot
from whitebox_daemon.web.metrics import METRICS, Definition, Labels

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True)
class _OneFamily:
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


def _format_names(
    definition: Definition, series: list[Labels]
) -> tuple[bytes, dict[Labels, bytes]]:
    """The family's HELP and TYPE lines, and each series' line up to its value."""
    family = Metric(definition.name.removesuffix("_total"), definition.help, definition.kind)
    label_names = definition.labels
    for labels in series:
        family.add_sample(definition.name, dict(zip(label_names, labels, strict=True)), 0)
    help_line, type_line, *lines, _ = generate_latest(_OneFamily(family)).split(b"\n")
    names = (line.rpartition(b" ")[0] for line in lines)
    return help_line + b"\n" + type_line, dict(zip(series, names, strict=True))


class Exposition:
    """Caches each series' name and labels as prometheus-client formats them.

    Formatting them at every scrape takes over 100 ms for 500 workloads.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._names: dict[str, dict[Labels, bytes]] = {each.name: {} for each in METRICS}

    def render(self, snapshot: Snapshot) -> bytes:
        with self._lock:
            lines = [line for each in METRICS for line in self._lines(each, snapshot)]
        return b"\n".join([*lines, generate_latest(PROCESS_COLLECTOR)])

    def _lines(self, definition: Definition, snapshot: Snapshot) -> list[bytes]:
        values, names = definition.series(snapshot), self._names[definition.name]
        heading, new = _format_names(
            definition, [labels for labels in values if labels not in names]
        )
        names |= new
        if len(names) > len(values):
            self._names[definition.name] = {labels: names[labels] for labels in values}
        lines = [b"%s %r" % (names[labels], float(value)) for labels, value in values.items()]
        return [heading, *lines] if lines else []
