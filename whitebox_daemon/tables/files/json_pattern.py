"""Finding the values in JSON Lines that a program wrote, where all else repeats on every line.

It is several times quicker than decoding each object, and runs on every core. A block is taken
only if every byte of it is accounted for, so the answer is always the decoder's.
"""

import re
from collections.abc import Collection

import msgspec
import numpy as np

from whitebox_daemon.tables.cells import Texts, matches, padded, windows

_MEMBER = re.compile(rb'"([^"\\]*)"\s*:\s*(?:"([^"]*)"|([^\s,}]+))')
_UNESCAPED = r"[^\\]*"
_STRING = r"(?:[^\\]|\\[\\/bfnrt]|\\u[0-9a-cefA-CEF][0-9a-fA-F]{3})*"
_INTEGER = r"0|-?[1-9]\d{0,18}"
_DECIMAL = r"-?(?:0|[1-9]\d{0,18})(?:\.\d+)?|null"
_SCALAR = rf"(?:{_DECIMAL})|-?(?:0|[1-9]\d*)(?:\.\d+)?[eE][+-]?\d+|true|false"
_QUOTE = ord('"')


def values_by_key(
    block: bytes, ids: Collection[str], others: Collection[str]
) -> dict[str, Texts] | None:
    """None unless every line is like the first, and has these keys with values spelt plainly."""
    first = block[: block.index(b"\n") + 1]
    members = _members(first)
    if not (members and members.keys() >= {*ids, *others}):
        return None
    found = _between_repeats(block, first, [m.span(m.lastindex or 0) for m in members.values()])
    if found is None:
        return None
    has_escapes = b"\\" in block
    for (key, member), values in zip(members.items(), found, strict=True):
        is_wanted = key in ids or key in others
        if member[2] is not None:
            is_plain = not has_escapes or _all_match(values, _UNESCAPED if is_wanted else _STRING)
        else:
            pattern = _INTEGER if key in ids else _DECIMAL if is_wanted else _SCALAR
            is_plain = _are_counting_numbers(values) or _all_match(values.distinct()[1], pattern)
        if not is_plain:
            return None
    return dict(zip(members, found, strict=True))


def _members(line: bytes) -> dict[str, re.Match[bytes]]:
    """None of them, unless the line is an object of plain values with no key repeated."""
    try:
        decoded = msgspec.json.decode(line, type=dict[str, int | float | str | bool | None])
    except msgspec.DecodeError, RecursionError:
        return {}
    members = [] if b'\\"' in line else list(_MEMBER.finditer(line))
    keys = [member[1].decode(errors="replace") for member in members]
    return dict(zip(keys, members, strict=True)) if keys == list(decoded) else {}


def _between_repeats(
    block: bytes, first: bytes, spans: list[tuple[int, int]]
) -> list[Texts] | None:
    """`spans` are the first line's values. The text around them is found again by its quotes."""
    data, per_line = padded(block), first.count(b'"')
    quotes = np.flatnonzero(data == _QUOTE)
    lines, odd = divmod(len(quotes), per_line)
    # No value may hold a line end, or any other control character.
    if odd or _controls(block) != lines * _controls(first):
        return None
    edges = [0, *(edge for span in spans for edge in span), len(first)]
    repeats = list(zip(edges[::2], edges[1::2], strict=True))
    starts = [
        quotes[first.count(b'"', 0, start) :: per_line] - (first.index(b'"', start) - start)
        for start, _ in repeats[:-1]
    ]
    starts.append(np.append(starts[0][1:], len(block)) - (len(first) - repeats[-1][0]))
    ends = [at + (end - start) for at, (start, end) in zip(starts, repeats, strict=True)]
    values = [Texts(data, at, after - at) for at, after in zip(ends, starts[1:], strict=False)]
    if any(each.lengths.min() < 0 for each in values):
        return None
    for at, (start, end) in zip(starts, repeats, strict=True):
        if windows(data, end - start)[at].tobytes() != first[start:end] * lines:
            return None
    return values


def _controls(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) < ord(" ")))


def _are_counting_numbers(values: Texts) -> bool:
    """JSON allows no zero before a number."""
    if values.numbers:
        return True
    return values.all_digits() and not (values.lengths[values.first_bytes == ord("0")] > 1).any()


def _all_match(values: Texts, pattern: str) -> bool:
    return bool(matches(values.strings(), pattern).all())
