"""Rewrites unusual separators and quoting as standard CSV, and splits it into records."""

import csv
import re
from collections.abc import Iterator

import numpy as np

from whitebox_daemon.tables.files.text import MAX_LINE_BYTES, after_last_line

_STAND_IN = "\x1f"
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


def delimiter(separator: str) -> str:
    return separator if len(separator.encode()) == 1 else _STAND_IN


def regular(block: bytes, separator: str) -> bytes:
    """The same lines, with one byte between fields and with quotes escaped by doubling."""
    mark = delimiter(separator).encode()
    if mark != separator.encode():
        block = block.replace(separator.encode(), mark)
    if b'"' in block:
        edge = re.escape(mark)
        # Neither can occur where quotes are doubled, but for a field that ends in a backslash.
        if b'\\"' in block and re.search(rb'\\"(?:[^"\n%s]|"[\n%s])' % (edge, edge), block):
            block = re.sub(rb'\\(["\\])', lambda m: b'""' if m[1] == b'"' else b"\\", block)
        if separator != " " and mark + b' "' in block:
            block = re.sub(rb'(?<![^\n%s]) *+((?:"[^"]*+")++)' % edge, rb"\1", block)
    if separator == " " and (
        block.startswith(b" ") or any(gap in block for gap in (b"  ", b" \n", b"\n ", b"\t"))
    ):
        block = re.sub(rb'(?m)("[^"\n]*")|^[ \t]+|[ \t]+$|[ \t]+(?=[ \t])', rb"\1", block)
        block = block.replace(b"\t", b" ")
    return block


def fields(text: str, mark: str) -> Iterator[tuple[int, int, list[str] | None]]:
    """Each record's first line, the line after its last, and its fields, or None if it has none.

    A quote that is never closed spoils its own line only, and swallows no others.
    """
    lines = [line + "\n" for line in text.split("\n")[:-1]]
    at = wasted = 0
    while at < len(lines):
        offset = at
        # Where every line opens a quote, looking for each one's end would take quadratic time.
        stop = len(lines) if wasted < 2 * len(lines) else at + 1
        source = map(lines.__getitem__, range(at, stop))
        reader = csv.reader(source, delimiter=mark, strict=True)
        try:
            for row in reader:
                yield at, offset + reader.line_num, row
                at = offset + reader.line_num
        except csv.Error:
            wasted += offset + reader.line_num - at
            [row] = csv.reader([lines[at][:-1]], delimiter=mark)
            yield at, at + 1, None if lines[at].count('"') % 2 else row
            at += 1


def after_last_record(block: bytes) -> int:
    """Where to cut so that no quoted field is split."""
    end = after_last_line(block)
    if b'"' not in block:
        return end
    data = np.frombuffer(block, np.uint8, end)
    quotes = np.flatnonzero(data == ord('"'))
    if b'\\"' in block:
        quotes = quotes[data[quotes - 1] != ord("\\")]
    if len(quotes) % 2 == 0:
        return end
    ends = np.flatnonzero(data == ord("\n"))
    outside = ends[np.searchsorted(quotes, ends) % 2 == 0]
    # A field is no longer than a line may be, so anything further back is a stray quote.
    last = int(outside[-1]) + 1 if len(outside) else 0
    return last if end - last < MAX_LINE_BYTES else end
