"""Steps through JSON of any size, and has `json` decode what lies in a window of it.

Streaming parsers refuse the NaN that Python writes for a missing rating.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO, Any

MAX_VALUE_CHARS = 32 << 20
"""Of one rating, or of one user with all their ratings."""
WINDOW_CHARS = 1 << 18
OUTLINE_MEMBERS = 300
_SPACE = re.compile(r"\s*")
_CLOSERS = {"{": "}", "[": "]"}
_DECODER = json.JSONDecoder(strict=False)

type Member = tuple[str | None, Any]
"""Its key, unless it is in an array, and its value."""


class NotJson(Exception):
    """At this many characters into the text."""


class Cursor:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._text, self._at, self._passed = "", 0, 0
        self._has_ended = False
        self._singly_until = 0

    def peek(self) -> str:
        """The next character that isn't a space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or self._has_ended:
                return self._text[self._at : self._at + 1]
            self._fill(WINDOW_CHARS)

    def value(self) -> Any:
        chars = WINDOW_CHARS
        while not (found := self._decoded(chars)):
            if self._has_ended or chars >= MAX_VALUE_CHARS:
                raise self.fault()
            chars = min(4 * chars, MAX_VALUE_CHARS)
        return found[0]

    def outline(self) -> Any:
        """The next value, of any size, with only the first members of each array and object."""
        if found := self._decoded(WINDOW_CHARS):
            return _shortened(found[0])
        if (opener := self.peek()) not in _CLOSERS:
            return self.value()
        members = self.members(self.outline)
        first = first_members(members, opener)
        for _ in members:
            pass
        return first

    def keys(self) -> Iterator[str | None]:
        """Enters an array or an object. After each key, the caller must read one value."""
        closer = _CLOSERS[self._take("{[")]
        mark = self._take(closer) if self.peek() == closer else ","
        while mark == ",":
            key = None
            if closer == "}":
                key = str(self.value())
                self._take(":")
            yield key
            mark = self._take("," + closer)

    def members(self, read: Callable[[], Any] | None = None) -> Iterator[Member]:
        opener = self.peek()
        for key in self.keys():
            yield key, (read or self.value)()
            yield from self._run_of_members(opener)

    def fault(self) -> NotJson:
        return NotJson(self._passed + self._at)

    def _run_of_members(self, opener: str) -> Iterator[Member]:
        """As many as the window holds, in one call. A cut inside a member fails to decode."""
        last = self._text[self._at - 1]
        mark = f"{last}," if last in "}]" else ","
        if self._passed + self._at < self._singly_until or self.peek() != ",":
            return
        self._fill(WINDOW_CHARS)
        cut = self._text.rfind(mark, self._at + 1, self._at + WINDOW_CHARS) + len(mark) - 1
        self._singly_until = self._passed + self._at + WINDOW_CHARS
        if cut > self._at + 1:
            try:
                run, end = _DECODER.raw_decode(
                    opener + self._text[self._at + 1 : cut] + _CLOSERS[opener]
                )
            except ValueError, RecursionError:
                return
            self._at, self._singly_until = self._at + end - 1, 0
            yield from members_of(run)

    def _take(self, marks: str) -> str:
        mark = self.peek()
        if not (mark and mark in marks):
            raise self.fault()
        self._at += 1
        return mark

    def _decoded(self, chars: int) -> tuple[Any] | None:
        self.peek()
        self._fill(chars)
        try:
            value, self._at = _DECODER.raw_decode(self._text, self._at)
        except ValueError, RecursionError:
            return None
        return (value,)

    def _fill(self, chars: int) -> None:
        if len(self._text) - self._at < chars and not self._has_ended:
            more = self._stream.read(chars)
            self._has_ended = len(more) < chars
            self._passed += self._at
            self._text, self._at = self._text[self._at :] + more, 0


def members_of(value: Any) -> Iterator[Member]:
    return iter(value.items()) if isinstance(value, dict) else ((None, each) for each in value)


def is_container(value: object) -> bool:
    return isinstance(value, dict | list)


def first_members(members: Iterator[Member], opener: str) -> Any:
    first = [(key, _shortened(value)) for key, value in islice(members, OUTLINE_MEMBERS)]
    return dict(first) if opener == "{" else [value for _, value in first]


def _shortened(value: Any) -> Any:
    if not is_container(value):
        return value
    return first_members(members_of(value), "{" if isinstance(value, dict) else "[")
