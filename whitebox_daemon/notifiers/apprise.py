"""Chat and mail, through Apprise.

It runs in a child process: its plugins would stay in the daemon's memory for good, its log lines
can quote URLs, and only a process can be stopped when a mail server hangs.
"""

import json
import socket
import subprocess
import sys

from whitebox_daemon.notifiers.naming import firing_rule
from whitebox_daemon.notifiers.settings import AppriseSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.status import Alert, AlertKind

_BAD_URL = 3
_TYPES = {"critical": "failure", "warning": "warning"}
_TOPICS: dict[AlertKind, str] = {
    "quota": "its quota",
    "breach_ahead": "its growth",
    "unknown": "an unknown cost",
}
"""What a resolved alert was about, since the workload's other alerts may still stand."""


def check(settings: AppriseSettings) -> None:
    _in_child(settings, None)


def send(settings: AppriseSettings, alert: Alert) -> None:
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
    _in_child(settings, message)


def _in_child(settings: AppriseSettings, message: dict[str, str] | None) -> None:
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            # On standard input, since anyone can read a process's arguments.
            input=json.dumps([settings.reveal_url(), message]).encode(),
            capture_output=True,
            timeout=settings.timeout_seconds,
        )
    except subprocess.TimeoutExpired:
        raise WhiteboxError(f"{settings.name} gave no answer in time") from None
    except OSError as error:
        raise WhiteboxError(f"{settings.name} failed ({error.strerror})") from None
    if child.returncode == _BAD_URL:
        raise WhiteboxError(f"{settings.name}: Apprise doesn't accept this url; see its manual")
    if child.returncode:
        raise WhiteboxError(f"{settings.name} failed; `apprise -vv -b test URL` shows why")


def _main() -> int:
    import apprise

    url, message = json.load(sys.stdin)
    services = apprise.Apprise()
    if not services.add(url):
        return _BAD_URL
    return 0 if message is None or services.notify(**message) else 1


if __name__ == "__main__":
    sys.exit(_main())
