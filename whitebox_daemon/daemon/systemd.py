"""Telling systemd how the daemon is, by the protocol of sd_notify(3)."""

import os
import socket
import time
from contextlib import suppress


def notify(*states: str) -> None:
    """Does nothing outside a unit of Type=notify."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        if address.startswith("@"):
            address = "\0" + address[1:]
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.settimeout(1)
            line.sendto("\n".join(states).encode(errors="replace"), address)


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


def watchdog_seconds() -> float | None:
    """The longest silence that systemd allows."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 1e6 or None if ours and microseconds.isdecimal() else None
