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
            is_plain = (key in ids and bool(values.numbers)) or _are_counting_numbers(values)
            is_plain = is_plain or _all_match(values.distinct()[1], pattern)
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
    # Each line's end is checked together with the next line's opening, so the last needs one too.
    opening, twice = first[: spans[0][0]], first * 2
    data, per_line = padded(block, opening), first.count(b'"')
    [quotes] = (data == _QUOTE).nonzero()
    lines, odd = divmod(len(quotes) - opening.count(b'"'), per_line)
    # No value may hold a line end, or any other control character.
    if odd or _controls(block) != lines * _controls(first):
        return None
    gap_ends = [start for start, _ in spans[1:]] + [len(first) + len(opening)]
    gaps = [twice[start:end] for (_, start), end in zip(spans, gap_ends, strict=True)]
    gap_starts = [
        quotes[twice.count(b'"', 0, start) :: per_line][:lines] - gap.index(b'"')
        for (_, start), gap in zip(spans, gaps, strict=True)
    ]
    starts = [np.append(len(opening), gap_starts[-1][:-1] + len(gaps[-1]))]
    starts += [at + len(gap) for at, gap in zip(gap_starts[:-1], gaps, strict=False)]
    values = [Texts(data, at, end - at) for at, end in zip(starts, gap_starts, strict=True)]
    if any(each.lengths.min() < 0 for each in values):
        return None
    if gap_starts[-1][-1] + len(gaps[-1]) != len(block) + len(opening):
        return None
    for at, gap in zip(gap_starts, gaps, strict=True):
        if windows(data, len(gap))[at].tobytes() != gap * lines:
            return None
    return values


def _controls(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) < ord(" ")))


def _are_counting_numbers(values: Texts) -> bool:
    """JSON allows no zero before a number."""
    return values.all_digits() and not (values.lengths[values.first_bytes == ord("0")] > 1).any()


def _all_match(values: Texts, pattern: str) -> bool:
    return bool(matches(values.strings(), pattern).all())
