"""Which layout a JSON file has, judged from an outline of it."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from whitebox_daemon.tables.columns import plain, role_of
from whitebox_daemon.tables.contents import is_gap, is_grade, seldom_repeats
from whitebox_daemon.tables.files.layouts.json_files import columns, nested, records
from whitebox_daemon.tables.files.layouts.json_files.cursor import (
    OUTLINE_MEMBERS,
    first_members,
    is_container,
    members_of,
)
from whitebox_daemon.tables.files.layouts.json_files.document import Document, JsonLayout
from whitebox_daemon.tables.files.text import MAX_LINE_BYTES, TextFile
from whitebox_daemon.tables.settings import Columns, TableSettings
from whitebox_daemon.values.errors import WhiteboxError

_WRAPPERS = {"data", "ratings", "rows", "records", "results", "interactions", "reviews", "users"}
_WRAPPER_KEYS = 12
"""An object with more is one of users, whatever they are called."""
_FIRST_LINES = 20


def first_objects(text: TextFile, size: int) -> list[dict[str, Any]]:
    """Those of the first lines, if most of them are an object each."""
    with text.open(0, size) as stream:
        lines = (stream.readline(MAX_LINE_BYTES) for _ in range(_FIRST_LINES))
        filled = [line for line in lines if line.strip()]
    objects = []
    for line in filled:
        with suppress(ValueError, RecursionError):
            objects += [json.loads(line)] if line.lstrip().startswith("{") else []
    return objects if 2 * len(objects) >= len(filled) else []


def is_one_rating_a_line(objects: list[dict[str, Any]], wanted: Columns) -> bool:
    def is_rating(found: dict[str, Any]) -> bool:
        flat = sum(not is_container(value) for value in found.values())
        if flat == len(found) or _is_rating(found, wanted):
            return True
        return len(objects) > 1 and not nested.holder_in(found)

    return any(map(is_rating, objects))


def recognize(
    text: TextFile, size: int, title: str, by_lines: bool, settings: TableSettings
) -> JsonLayout | None:
    """None if it is an empty array or object."""
    with text.open(0, size) as stream:
        start = stream.read(4096)[len(title) :].lstrip()
    indent = None if by_lines else re.match(r".\n([ \t]+)", start)
    is_compact = not re.search(r'":\s|, ', start)
    document = Document(
        text, size, title, "" if by_lines else start[0], (), indent and indent[1], is_compact
    )
    if by_lines:
        lines = [value for _, value in islice(document.members(), OUTLINE_MEMBERS)]
        return nested.recognize(document, lines, settings)
    with document.opened() as cursor:
        outline = first_members(cursor.members(cursor.outline), document.opener)
    return _layout(document, outline, None, settings)


def _layout(
    document: Document, outline: Any, names: Any, settings: TableSettings
) -> JsonLayout | None:
    wanted, values = settings.columns, [value for _, value in members_of(outline)]
    if not any(values) and len(values) < OUTLINE_MEMBERS:
        return None
    if isinstance(outline, dict):
        if columns.are_columns(outline) and _names_ids(outline, wanted):
            return columns.recognize(document, outline, wanted)
        if (key := _wrapper(outline, wanted)) is not None:
            inner, within = outline[key], (*document.within, list(outline).index(key))
            opener = "{" if isinstance(inner, dict) else "["
            document = replace(document, opener=opener, within=within)
            return _layout(document, inner, outline.get("columns"), settings)
    first = next(filter(is_container, filter(None, values)), None)
    if first is None:
        raise WhiteboxError("it is JSON, but holds no ratings in arrays or objects; check the path")
    is_flat = isinstance(outline, list) and not nested.holder_in(first)
    if is_flat or _is_rating(first, wanted):
        return records.recognize(document, outline, names, wanted)
    if isinstance(outline, dict) and not settings.rows and _could_be_a_frame(outline):
        raise WhiteboxError(
            "its keys could be users, or the rows or columns of a table; set `rows` to users or "
            "items, or name the user's and the item's column in `columns`"
        )
    return nested.recognize(document, outline, settings)


def _names_ids(names: Any, wanted: Columns) -> bool:
    plain_names = {plain(name) for name in names}
    roles = {role_of(name) for name in plain_names}
    given = {"user": wanted.user, "item": wanted.item}
    return all(
        role in roles or (own and plain(str(own)) in plain_names) for role, own in given.items()
    )


def _is_rating(value: Any, wanted: Columns) -> bool:
    fields = value.items() if isinstance(value, dict) else ()
    return _names_ids((name for name, field in fields if not is_container(field)), wanted)


def _could_be_a_frame(outline: dict[str, Any]) -> bool:
    """A few fields by many rows, either way round, with values that are no ratings."""
    if not all(map(is_container, outline.values())):
        return False
    first, *others = ([key for key, _ in members_of(each)] for each in outline.values())
    fields, rows = sorted((len(outline), len(first)))
    if not (1 < fields <= _WRAPPER_KEYS < rows and all(keys == first for keys in others)):
        return False
    values = [[str(value) for _, value in members_of(each)] for each in outline.values()]
    if first[0] is None:
        return not all(map(seldom_repeats, values))
    return not all(
        is_grade(value) or is_gap(value) or value[:1] == "{" for each in values for value in each
    )


def _wrapper(outline: dict[str, Any], wanted: Columns) -> str | None:
    """The key that holds the ratings, beside others that say something about them."""
    if len(outline) > _WRAPPER_KEYS:
        return None
    # What holds ratings holds arrays or objects.
    firsts: dict[str, Any] = {
        key: first
        for key, value in outline.items()
        if is_container(value) and is_container(first := next(members_of(value), (0, 0))[1])
    }
    lists = [key for key, first in firsts.items() if _is_rating(first, wanted)]
    named = [key for key in firsts if plain(key) in _WRAPPERS]
    named = [key for key in named if plain(key) != "users"] or named
    if len(lists) > 1 or len(named) > 1 > len(lists):
        if not lists:
            raise WhiteboxError("several of its keys could hold the ratings; save those alone")
        return None
    if sum(map(is_container, outline.values())) == len(firsts) == 1:
        [(key, only)] = firsts.items()
        named = [key] if isinstance(only, list) or not any(map(role_of, only)) else named
    empty = [key for key, value in outline.items() if plain(key) in _WRAPPERS and value in ([], {})]
    return next(iter(lists + named + empty), None)
