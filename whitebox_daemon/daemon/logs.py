"""The daemon's log, on standard error."""

import logging
import os
import sys
import traceback
from typing import Any

from whitebox_daemon.values.errors import fault_text

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
"""Syslog priorities. Any other level is 3, an error."""


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # A trainer's error is quoted in the log, and must not forge lines or drive a terminal.
        text = "".join(each if each.isprintable() else " " for each in record.message)
        if _is_journal():
            return f"<{_PRIORITIES.get(record.levelno, 3)}>{text}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname:<7} {text}"

    def formatException(self, ei: Any) -> str:
        return "".join(traceback.format_tb(ei[2])) + fault_text(ei[1])


def _is_journal() -> bool:
    """The journal keeps its own times, and reads a priority from the start of a line."""
    stream = os.environ.get("JOURNAL_STREAM")
    if not stream:
        return False
    ours = os.fstat(sys.stderr.fileno())
    return stream == f"{ours.st_dev}:{ours.st_ino}"


def start_log(verbose: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    # Libraries log URLs, and APScheduler warns of every poll that finds the last one still running.
    logging.basicConfig(level=logging.CRITICAL, handlers=[handler])
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    logging.getLogger("whitebox_daemon").setLevel(logging.DEBUG if verbose else logging.INFO)
