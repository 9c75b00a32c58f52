"""Sections of the config as settings classes, by their fields' names and type hints.

A field's key is its name without the unit: `poll_seconds` is `poll: 1m`, `memory_bytes` is
`memory: 8GiB`. A class with a `parse` method may be written as one string. A field's `Rule`
checks one value; a class checks its fields against one another in `__post_init__`.
"""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache, partial, reduce
from operator import or_
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from whitebox_daemon.config.entry import Entry
from whitebox_daemon.config.scalars import parse_amount, parse_number, parse_truth, parse_whole
from whitebox_daemon.values.resources import BYTES, LIMITED, SECONDS, Amounts, Unit
from whitebox_daemon.values.setting import ABOVE_ZERO, Option, Rule

_PARSERS: dict[Any, Callable[[str], Any]] = {
    str: str,
    bool: parse_truth,
    int: parse_whole,
    float: parse_number,
}
_READERS = {str | int: Entry.name_or_position, Path: Entry.path, Any: Entry.anything}
"""For the types that need more than the text: its quotes, or the config's folder."""
_UNITS = {unit.name: unit for unit in (SECONDS, BYTES)}


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    kind: Any
    default: Any
    required: bool
    unit: Unit | None
    rule: Rule | None
    option: Option | None

    def parse(self, text: str) -> Any:
        """A field of one value, from the config or the command line."""
        if self.unit:
            return parse_amount(self.unit, text, self.rule or ABOVE_ZERO)
        value = _PARSERS[self.kind](text)
        return self.rule.check(value) if self.rule else value


def fields_of(settings: type) -> Mapping[str, Field]:
    """A class's fields by their keys."""
    return _fields_of(settings)


@cache
def _fields_of(settings: Any) -> Mapping[str, Field]:
    hints = get_type_hints(settings, include_extras=True)
    fields = (_field(field, hints[field.name]) for field in dataclasses.fields(settings))
    return {each.name.rpartition("_")[0] if each.unit else each.name: each for each in fields}


def _field(field: dataclasses.Field[Any], hint: Any) -> Field:
    kind, *marks = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    return Field(
        field.name,
        _without_none(kind),
        field.default,
        required=field.default is field.default_factory is dataclasses.MISSING,
        unit=_UNITS.get(field.name.rpartition("_")[2]),
        rule=next((mark for mark in marks if isinstance(mark, Rule)), None),
        option=next((mark for mark in marks if isinstance(mark, Option)), None),
    )


def read_section[Settings](settings: type[Settings], entry: Entry) -> Settings:
    return build(settings, entry, entry.section(fields_of(settings)))


def build[Settings](
    settings: type[Settings], whole: Entry, entries: Mapping[str, Entry], **given: Any
) -> Settings:
    """Make `settings` from those of `entries` that are its keys, and from `given` fields."""
    for key, field in fields_of(settings).items():
        if field.name in given:
            continue
        if key in entries:
            given[field.name] = _field_value(field, entries[key])
        elif field.required:
            raise whole.error(f"needs the key {key}")
    with whole.blamed():
        return settings(**given)


def _without_none(kind: Any) -> Any:
    if get_origin(kind) in (Union, UnionType):
        return reduce(or_, (option for option in get_args(kind) if option is not NoneType))
    return kind


def _field_value(field: Field, entry: Entry) -> Any:
    return entry.parsed(field.parse) if field.kind in _PARSERS else _value(field.kind, entry)


def _amounts(whole: Entry) -> Amounts:
    entries = whole.section(LIMITED)
    # Left empty, `quota:` would quietly watch nothing.
    whole.require_value()
    return {
        r: entries[r].parsed(partial(parse_amount, r.traits.unit)) for r in LIMITED if r in entries
    }


def _value(kind: Any, entry: Entry) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind == Amounts:
        return _amounts(entry)
    if origin is Literal:
        return entry.choice(arguments)
    if origin is tuple:
        return tuple(_value(arguments[0], item) for item in entry.items())
    if origin is Mapping:
        return {name: _value(arguments[1], each) for name, each in entry.section().items()}
    if kind in _PARSERS:
        return entry.parsed(_PARSERS[kind])
    if kind in _READERS:
        return _READERS[kind](entry)
    if hasattr(kind, "parse") and not isinstance(entry.node.value, dict):
        return entry.parsed(kind.parse)
    section = read_section(kind, entry)
    entry.require_value()
    return section
