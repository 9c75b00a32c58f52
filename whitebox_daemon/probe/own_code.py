"""Telling the job's own code from its libraries."""

from __future__ import annotations

import functools
import os
from types import FrameType

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"


@functools.lru_cache(maxsize=None)
def is_own(file: str) -> bool:
    is_installed = "/site-packages/" in file or "/dist-packages/" in file
    return not (is_installed or file.startswith(("<", _STANDARD_LIBRARY)))


def own_place(frame: FrameType | None) -> tuple[str, int]:
    """The file and line of the innermost frame that is the job's own. Empty if none is."""
    while frame and not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno or 0) if frame else ("", 0)
