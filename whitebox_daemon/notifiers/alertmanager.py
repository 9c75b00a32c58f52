"""Posts to Alertmanager's API, for sites that have it without Prometheus.

Alertmanager knows an alert by its labels alone, and calls it resolved once its own clock has passed
the alert's end.
"""

import socket
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from whitebox_daemon.notifiers.naming import Rule, firing_rule, rules_of
from whitebox_daemon.notifiers.posting import check, post_json
from whitebox_daemon.notifiers.settings import AlertmanagerSettings
from whitebox_daemon.values.status import Alert

__all__ = ["check", "send"]

_PATH = "/api/v2/alerts"
_LIFETIME = timedelta(days=7)
"""How far ahead a firing alert ends, so that a daemon which is down doesn't resolve it."""
_ALLOWED_SKEW = timedelta(minutes=30)
"""How far back a resolved alert ends. Alertmanager ignores an end that is still in its future."""


def send(settings: AlertmanagerSettings, alert: Alert) -> None:
    parts = urlsplit(settings.reveal_url())
    url = parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
    ours = datetime.now(UTC)
    theirs = post_json(settings, url, _documents(settings, alert, ours))
    if theirs and abs(theirs - ours) > _ALLOWED_SKEW / 2:
        post_json(settings, url, _documents(settings, alert, theirs))


def _documents(settings: AlertmanagerSettings, alert: Alert, now: datetime) -> list[object]:
    """The kind's other rules end in the same post, so that `over` replaces `at_risk`."""
    raised = datetime.fromtimestamp(alert.timestamp_seconds, UTC)
    documents: list[object] = []
    for rule in rules_of(alert.kind):
        end = now + _LIFETIME if rule is firing_rule(alert) else now - _ALLOWED_SKEW
        documents.append(
            {
                "labels": _labels(rule, alert.workload, settings.labels),
                "annotations": {"summary": rule.summary(alert.workload), "description": alert.text},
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
