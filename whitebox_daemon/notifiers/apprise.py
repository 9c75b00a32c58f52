"""Chat and mail, through Apprise.

It runs in a child process: its plugins would stay in the daemon's memory for good, its log lines
can quote URLs, and only a process can be stopped when a mail server hangs.
"""

import json
import re
import socket
import subprocess
import sys
from dataclasses import dataclass
from typing import ClassVar

from whitebox_daemon.notifiers.base import Notifier
from whitebox_daemon.notifiers.rules import firing_rule
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.status import Alert, AlertKind

EXIT_BAD_URL = 3
"""The child's exit code for a URL that Apprise refuses."""
_TYPES = {"critical": "failure", "warning": "warning"}
"""Apprise's notification type for each severity."""
_TOPICS: dict[AlertKind, str] = {
    "quota": "its quota",
    "breach_ahead": "its growth",
    "unknown": "an unknown cost",
}
"""What a resolved alert was about, since the workload's other alerts may still stand."""


@dataclass(frozen=True)
class Apprise(Notifier):
    kind: ClassVar[str] = "apprise"

    timeout_seconds: float = 30.0

    @staticmethod
    def target(url: str) -> str:
        if scheme := re.match(r"\w+://", url):
            return scheme[0]
        raise WhiteboxError("url must be an Apprise URL, like mailtos://user:password@host")

    def check(self) -> None:
        self._in_child(None)

    def send(self, alert: Alert) -> None:
        rule = firing_rule(alert)
        who = f"{alert.workload} on {socket.gethostname()}"
        ended = f"{who} is no longer alerting about {_TOPICS[alert.kind]}"
        message = {
            "title": rule.summary(who) if rule else ended,
            "body": alert.text,
            "notify_type": _TYPES[rule.severity] if rule else "success",
            # Apprise then escapes the text for services that take HTML.
            "body_format": "text",
        }
        self._in_child(message)

    def _in_child(self, message: dict[str, str] | None) -> None:
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", f"{__package__}.apprise_process"],
                # On standard input, since anyone can read a process's arguments.
                input=json.dumps([self.reveal_url(), message]).encode(),
                capture_output=True,
                timeout=self.timeout_seconds,
            )
        except subprocess.TimeoutExpired:
            raise WhiteboxError(f"{self.name}: gave no answer in time") from None
        except OSError as error:
            raise WhiteboxError(f"{self.name}: failed ({error.strerror})") from None
        if child.returncode == EXIT_BAD_URL:
            raise WhiteboxError(f"{self.name}: Apprise doesn't accept this url; see its docs")
        if child.returncode:
            raise WhiteboxError(f"{self.name}: failed; `apprise -vv -b test URL` shows why")
