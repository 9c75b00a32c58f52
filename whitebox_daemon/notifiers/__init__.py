"""Where alerts are sent. A new kind is one subclass of `Notifier`, listed in `KINDS`.

Loading a config imports all of them, so each imports its slow libraries only when it is used.
"""

from collections.abc import Mapping

from whitebox_daemon.notifiers.alertmanager import Alertmanager
from whitebox_daemon.notifiers.apprise import Apprise
from whitebox_daemon.notifiers.base import Notifier
from whitebox_daemon.notifiers.webhook import Webhook

__all__ = ["KINDS", "Notifier"]

KINDS: Mapping[str, type[Notifier]] = {each.kind: each for each in (Webhook, Alertmanager, Apprise)}
