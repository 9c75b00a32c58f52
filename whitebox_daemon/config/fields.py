"""Sections of the config as settings classes, by their fields' names and type hints.

A field's key is its name without the unit: `poll_seconds` is `poll: 1m`, `memory_bytes` is
`memory: 8GiB`. A class with a `parse` method may be written as one string. A class checks itself,
by raising WhiteboxError from `__post_init__`.
"""

import dataclasses
from collections.abc import Mapping
from functools import cache, reduce
from operator import or_
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from whitebox_daemon.config.entry import Entry
from whitebox_daemon.values.resources import BYTES, LIMITED, SECONDS, Amounts, Unit

MAX_YEARS = 100

_SCALARS = {
    str: Entry.text,
    bool: Entry.truth,
    int: Entry.whole,
    float: Entry.number,
    str | int: Entry.name_or_position,
    Path: Entry.path,
    Any: Entry.anything,
}
_UNITS = {unit.name: unit for unit in (SECONDS, BYTES)}
_MAY_BE_ZERO = {"clear_after_seconds", "horizon_seconds", "unknown_after_seconds"}


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    kind: Any
    required: bool


def fields_of(settings: type) -> Mapping[str, Field]:
    """A class's fields by their keys."""
    return _fields_of(settings)


@cache
def _fields_of(settings: Any) -> Mapping[str, Field]:
    hints = get_type_hints(settings)
    return {
        field.name.removesuffix("_seconds").removesuffix("_bytes"): Field(
            field.name,
            _without_none(hints[field.name]),
            required=field.default is field.default_factory is dataclasses.MISSING,
        )
        for field in dataclasses.fields(settings)
    }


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
    if unit := _UNITS.get(field.name.rpartition("_")[2]):
        return _amount(unit, entry, may_be_zero=field.name in _MAY_BE_ZERO)
    return _value(field.kind, entry)


def _amount(unit: Unit, entry: Entry, may_be_zero: bool = False) -> float:
    with entry.blamed():
        amount = unit.parse(entry.text())
    if not (amount or may_be_zero):
        raise entry.error("must be more than zero")
    if unit is SECONDS and amount > MAX_YEARS * 365 * 86400:
        raise entry.error(f"is over the limit of {MAX_YEARS} years")
    return amount


def _amounts(whole: Entry) -> Amounts:
    entries = whole.section(LIMITED)
    # Left empty, `quota:` would quietly watch nothing.
    whole.require_value()
    return {r: _amount(r.traits.unit, entries[r]) for r in LIMITED if r in entries}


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
    if kind in _SCALARS:
        return _SCALARS[kind](entry)
    if hasattr(kind, "parse") and not isinstance(entry.node.value, dict):
        with entry.blamed():
            return kind.parse(entry.text())
    section = read_section(kind, entry)
    entry.require_value()
    return section
