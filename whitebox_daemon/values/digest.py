"""Short digests of settings, to tell whether they have changed."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from typing import Any


def digest(*parts: Any, ignoring: Collection[str] = ()) -> str:
    text = json.dumps([_chosen(part, ignoring) for part in parts], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _chosen(part: Any, ignoring: Collection[str]) -> Any:
    """Without fields at their defaults, so that a later version's new option changes no digest."""
    if isinstance(part, Mapping):
        return {name: _chosen(value, ()) for name, value in part.items()}
    if not is_dataclass(part):
        return part
    chosen = {
        field.name: _chosen(value, ())
        for field in fields(part)
        if (value := getattr(part, field.name)) != field.default and field.name not in ignoring
    }
    return {name: value for name, value in chosen.items() if value != {}}
