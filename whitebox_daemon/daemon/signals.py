"""Signals as a queue, so that one that comes early in a start or during a reload isn't lost."""

import signal
from queue import SimpleQueue

Signals = SimpleQueue[int]


def catch_signals() -> Signals:
    # Unlike a lock or an event, this queue is safe to use from a signal handler.
    signals = Signals()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda caught, frame: signals.put(caught))
    return signals
