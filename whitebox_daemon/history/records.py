"""The documents that the history holds.

They are JSON, so a new field with a default needs no migration. Anything else does.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import msgspec

from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.status import Alert, TableStatus
from whitebox_daemon.values.trial import Evidence


@dataclass(frozen=True)
class TableRecord:
    source: str
    """A digest of the settings that decide which ratings the table holds."""
    status: TableStatus = TableStatus()  # noqa: RUF009 (frozen)
    token: str | None = None
    stored_bytes: int | None = None
    exported: bool = False
    place: str | None = None
    """A digest of where the table lives, however it is read."""


@dataclass(frozen=True)
class WorkloadRecord:
    basis: str
    """A digest of the table's source and the settings, quota aside, that the forecast is for."""
    forecast: Forecast
    last_run_id: int = 0
    """With `run_count`, which real runs the forecast knew of."""
    errors: int = 0
    trials_run: int = 0
    trial_seconds: float = 0.0
    run_count: int = 0
    doubt: str | None = None
    """Why the stored trials may not be those of today's retrain, as the daemon last found."""
    changed_file: str | None = None
    """One of the job's files that the daemon last found changed since those trials."""


@dataclass(frozen=True)
class Round:
    """A workload's latest trials that gave a verdict or, while none has, its latest."""

    recipe: str
    """A digest of the table's source and the settings without which they are of no use."""
    plan: str
    """A digest of the settings that only call for another round when they change."""
    evidence: Evidence
    finished_seconds: float
    definition: str | None = None
    """None in format 1."""
    setback: str | None = None
    """Why the latest round gave no verdict."""


@dataclass(frozen=True)
class Standing:
    """An alert that has been raised and not yet cleared or, unless it fires, may be raised."""

    alert: Alert
    better_since_seconds: float | None = None


def encode(document: Any) -> str:
    # msgspec's own JSON writes infinity as null, which wouldn't read back.
    return json.dumps(msgspec.to_builtins(document, enc_hook=_builtin), separators=(",", ":"))


def decode[Document](kind: type[Document], text: str) -> Document:
    return msgspec.convert(json.loads(text), kind, strict=False)


def storable[Document](document: Document) -> Document:
    """As it will read back. One that wouldn't is refused here, before it can spoil the history."""
    return decode(type(document), encode(document))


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


def _builtin(value: Any) -> Any:
    """For NumPy's scalars and for paths."""
    return value.item() if hasattr(value, "item") else str(value)
