"""Keeps a copy of the traceback that ends a job, since its launcher may hide that."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

from .gauges import resident_bytes

FILE_NAME = "uncaught"
"""It holds the process's resident bytes on a line, and then the traceback."""


def keep_in(folder: str) -> None:
    plain = sys.excepthook

    def hook(*raised: Any) -> None:
        import traceback

        path = os.path.join(folder, FILE_NAME)
        with contextlib.suppress(OSError), open(path, "w", errors="replace") as file:
            print(resident_bytes(), file=file)
            traceback.print_exception(*raised, file=file)
        plain(*raised)

    sys.excepthook = hook
