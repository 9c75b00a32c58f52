"""Ways to be told. Each kind is a settings class, and a module of its name with `send`."""

import importlib

from whitebox_daemon.notifiers.settings import NotifierSettings
from whitebox_daemon.values.status import Alert


def send(settings: NotifierSettings, alert: Alert) -> None:
    """Make one attempt, bounded by `timeout_seconds`. A failure's text holds no secret."""
    importlib.import_module(f"{__name__}.{settings.kind}").send(settings, alert)


def check(settings: NotifierSettings) -> None:
    """Find what is wrong with a notifier without sending anything."""
    importlib.import_module(f"{__name__}.{settings.kind}").check(settings)
