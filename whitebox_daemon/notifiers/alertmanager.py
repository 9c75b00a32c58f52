"""Posts to Alertmanager's API, for sites that have it without Prometheus."""

import socket
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from whitebox_daemon.notifiers.naming import RULES, firing_rule
from whitebox_daemon.notifiers.posting import check, post_json
from whitebox_daemon.notifiers.settings import AlertmanagerSettings
from whitebox_daemon.values.status import Alert

__all__ = ["check", "send"]

_PATH = "/api/v2/alerts"
_LIFETIME = timedelta(days=7)
"""Alertmanager calls an alert resolved at its end, so a daemon that is down must not reach it."""


def send(settings: AlertmanagerSettings, alert: Alert) -> None:
    now = datetime.now(UTC)
    started = min(now, datetime.fromtimestamp(alert.timestamp_seconds, UTC))
    # Its other rules end in the same post, so that `over` replaces `at_risk`.
    alerts = [
        {
            "labels": {
                "alertname": rule.name,
                "severity": rule.severity,
                "instance": socket.gethostname(),
                "workload": alert.workload,
                **settings.labels,
            },
            "annotations": {
                "summary": f"{alert.workload} {rule.headline}",
                "description": alert.text,
            },
            "startsAt": started.isoformat(),
            "endsAt": (now + _LIFETIME if rule is firing_rule(alert) else now).isoformat(),
        }
        for rule in RULES
        if rule.kind == alert.kind
    ]
    parts = urlsplit(settings.reveal_url())
    path = parts.path.rstrip("/").removesuffix(_PATH) + _PATH
    post_json(settings, parts._replace(path=path).geturl(), alerts)
