"""Posts to Alertmanager's API, for sites that have it without Prometheus.

Alertmanager identifies an alert by its labels, and resolves it when its own clock passes `endsAt`.
"""

import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import ClassVar
from urllib.parse import urlsplit

from whitebox_daemon.notifiers.base import HttpNotifier
from whitebox_daemon.notifiers.rules import Rule, firing_rule, rules_of
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.status import Alert

_PATH = "/api/v2/alerts"
_LIFETIME = timedelta(days=7)
"""How far ahead a firing alert ends, so that a daemon which is down doesn't resolve it."""
_ALLOWED_SKEW = timedelta(minutes=30)
"""How far back a resolved alert ends. Alertmanager ignores an end that is still in its future."""


@dataclass(frozen=True)
class Alertmanager(HttpNotifier):
    kind: ClassVar[str] = "alertmanager"
    repeat_seconds: ClassVar[float | None] = 60.0

    labels: Mapping[str, str] = field(default_factory=dict)
    """Added to every alert, for routing."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.labels:
            if not re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII):
                raise WhiteboxError(f"labels: {name!r} may contain only letters, digits and _")

    def send(self, alert: Alert) -> None:
        parts = urlsplit(self.reveal_url())
        url = parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
        ours = datetime.now(UTC)
        theirs = self.post(url, self._documents(alert, ours))
        if theirs and abs(theirs - ours) > _ALLOWED_SKEW / 2:
            self.post(url, self._documents(alert, theirs))

    def _documents(self, alert: Alert, now: datetime) -> list[object]:
        """Also resolves the other rules of the same kind, so that `over` replaces `at_risk`."""
        raised = datetime.fromtimestamp(alert.timestamp_seconds, UTC)
        documents: list[object] = []
        for rule in rules_of(alert.kind):
            end = now + _LIFETIME if rule is firing_rule(alert) else now - _ALLOWED_SKEW
            documents.append(
                {
                    "labels": _labels(rule, alert.workload, self.labels),
                    "annotations": {
                        "summary": rule.summary(alert.workload),
                        "description": alert.text,
                    },
                    "startsAt": min(raised, now, end).isoformat(),
                    "endsAt": end.isoformat(),
                }
            )
        return documents


def _labels(rule: Rule, workload: str, configured: Mapping[str, str]) -> dict[str, str]:
    """Two alerts with the same labels would end each other. So a label that tells them apart is
    renamed when the config replaces it, as Prometheus renames one that it replaces.
    """
    identity = {"alertname": rule.name, "workload": workload}
    renamed = {f"exported_{name}": value for name, value in identity.items() if name in configured}
    usual = {"severity": rule.severity, "instance": socket.gethostname()}
    return {**identity, **usual, **configured, **renamed}
