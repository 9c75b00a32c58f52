"""Posts each alert as one JSON document."""

import socket
from dataclasses import dataclass
from typing import ClassVar

from whitebox_daemon.notifiers.base import HttpNotifier
from whitebox_daemon.values.document import forecast_json
from whitebox_daemon.values.status import Alert


@dataclass(frozen=True)
class Webhook(HttpNotifier):
    kind: ClassVar[str] = "webhook"

    def send(self, alert: Alert) -> None:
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
        self.post(self.reveal_url(), document)
