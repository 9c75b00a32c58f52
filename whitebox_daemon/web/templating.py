"""The Jinja environment that every page shares."""

import json
import re
from functools import cache

import jinja2

from whitebox_daemon.values.resources import LIMITED, MEMORY, Resource
from whitebox_daemon.web.axis import FORMATS, format_date

_LONG_NAME = 24
"""Characters that a name's column is sure to have room for."""


def _pieces(name: str) -> list[str]:
    """A long name may break after its separators, and so needn't inside a word."""
    return re.split(r"(?<=[_./:])", name) if len(name) > _LONG_NAME else [name]


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": lambda value, unit: FORMATS[unit](value),
        "date": format_date,
        "heading": lambda resource: (label := resource.traits.label)[0].upper() + label[1:],
        "commas": "{:,}".format,
        "words": lambda name: name.replace("_", " "),
        "pieces": _pieces,
        "value": lambda value: json.dumps(value, ensure_ascii=False, default=str),
    }
    environment.globals |= {"RESOURCES": tuple(Resource), "LIMITED": LIMITED, "MEMORY": MEMORY}
    return environment
