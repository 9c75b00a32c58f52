"""Reports the daemon's state to systemd, as sd_notify(3) describes."""

import os
import socket
import time
from contextlib import suppress


def notify(*states: str) -> None:
    """Does nothing outside a unit of Type=notify."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        if address.startswith("@"):
            address = "\0" + address[1:]
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(1)
            sender.sendto("\n".join(states).encode(errors="replace"), address)


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


def watchdog_seconds() -> float | None:
    """The unit's WatchdogSec=, if it applies to this process."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 1e6 or None if ours and microseconds.isdecimal() else None
