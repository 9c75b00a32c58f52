"""Options made from the fields of a settings class, and read as the config reads them."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from whitebox_daemon.cli.common_options import option_type
from whitebox_daemon.config.fields import Field, fields_of
from whitebox_daemon.config.scalars import parse_amount
from whitebox_daemon.values.resources import BYTES, SECONDS, Unit

_METAVARS = {SECONDS: "DURATION", BYTES: "SIZE", int: "N", float: "X", str: "TEXT"}


def add_settings(add: Callable[..., object], settings: type) -> None:
    """Add each field that is marked as an `Option`, with a parser's or group's `add_argument`."""
    for key, field in fields_of(settings).items():
        if option := field.option:
            add(
                option.flag or f"--{key.replace('_', '-')}",
                dest=field.name,
                default=None,
                help=option.help.replace("%", "%%") + _default_text(field),
                **_how_to_read(field, option.metavar),
            )


def given_settings(arguments: argparse.Namespace, settings: type) -> dict[str, Any]:
    """The fields whose options were given. The class has the defaults for the rest."""
    names = [field.name for field in fields_of(settings).values() if field.option]
    return {name: value for name in names if (value := vars(arguments)[name]) is not None}


def add_amount(add: Callable[..., object], flag: str, unit: Unit, text: str, **more: str) -> None:
    parse = option_type(partial(parse_amount, unit))
    add(flag, type=parse, metavar=_METAVARS[unit], help=f"{text}, such as {unit.example}", **more)


def _how_to_read(field: Field, metavar: str | None) -> dict[str, Any]:
    if field.kind is bool:
        return {"action": argparse.BooleanOptionalAction if field.default is None else "store_true"}
    if choices := get_args(field.kind):
        return {"choices": choices}
    metavar = metavar or _METAVARS[field.unit or field.kind]
    return {"type": option_type(field.parse), "metavar": metavar}


def _default_text(field: Field) -> str:
    if field.required or field.default is None or field.kind is bool:
        return ""
    return f" (default: {field.unit.format(field.default) if field.unit else field.default})"
