"""Fitting text to a terminal. What goes to a pipe or a file is never wrapped."""

import contextlib
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from typing import Any, TextIO, cast

_USUAL_COLUMNS = 80
"""For a terminal that doesn't tell its width."""
_LEAST_ROOM = 30
"""Wrapped text hangs under its own column if that leaves it this many characters a line."""
_COLUMN_GAP = re.compile(r"(?<=\S) {2,}")
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=[KMGT]iB\b)")


def columns_of(stream: TextIO | None) -> int | None:
    """None unless it is a terminal. $COLUMNS overrides a terminal's own width."""
    if not (stream and stream.isatty()):
        return None
    with contextlib.suppress(KeyError, ValueError):
        if (columns := int(os.environ["COLUMNS"])) > 0:
            return columns
    with contextlib.suppress(OSError):
        return os.get_terminal_size(stream.fileno()).columns or _USUAL_COLUMNS
    return _USUAL_COLUMNS


def wrapped(line: str, columns: int) -> str:
    """Columns are set apart by two spaces or more. A path or a URL is never broken."""
    if len(line) <= columns or "\x1b" in line:
        return line
    gaps = [gap.end() for gap in _COLUMN_GAP.finditer(line)]
    roomy = [start for start in gaps if start <= max(columns - _LEAST_ROOM, columns // 3)]
    start = roomy[-1] if roomy else len(line) - len(line.lstrip())
    lines = textwrap.wrap(
        _BEFORE_UNIT.sub("\0", _COLUMN_GAP.sub("  ", line[start:])),
        columns,
        initial_indent=line[:start],
        subsequent_indent=" " * (start if roomy else start + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")


class _Wrapping:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        columns = columns_of(self._stream) or _USUAL_COLUMNS
        self._stream.write("\n".join(wrapped(line, columns) for line in text.split("\n")))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def wrapping(name: str) -> Iterator[None]:
    """Meanwhile, wrap all that is printed to `stdout` or `stderr`, if that is a terminal."""
    stream = cast(TextIO, getattr(sys, name))
    if columns_of(stream):
        setattr(sys, name, _Wrapping(stream))
    try:
        yield
    finally:
        setattr(sys, name, stream)
