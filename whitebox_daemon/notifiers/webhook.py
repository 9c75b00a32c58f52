"""Posts each alert as one JSON document."""

import socket

from whitebox_daemon.notifiers.posting import check, post_json
from whitebox_daemon.notifiers.settings import WebhookSettings
from whitebox_daemon.values.document import forecast_json
from whitebox_daemon.values.status import Alert

__all__ = ["check", "send"]


def send(settings: WebhookSettings, alert: Alert) -> None:
    document = {
        "id": alert.id,
        "status": "firing" if alert.firing else "resolved",
        "kind": alert.kind,
        "host": socket.gethostname(),
        "workload": alert.workload,
        "verdict": alert.verdict,
        "text": alert.text,
        "timestamp_seconds": alert.timestamp_seconds,
        "forecast": forecast_json(alert.forecast),
    }
    post_json(settings, settings.reveal_url(), document)
