"""The documents that the history holds.

They are JSON, so a new field with a default needs no migration. Anything else does.
"""

import json
from dataclasses import dataclass
from typing import Any

import msgspec

from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.status import Alert, TableStatus
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Schedule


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
    subsets: Subsets | None = None


@dataclass(frozen=True)
class WorkloadRecord:
    scope: Scope
    forecast: Forecast
    last_run_id: int = 0
    """With `run_count`, which real runs the forecast knew of."""
    errors: int = 0
    trials_run: int = 0
    trial_seconds: float = 0.0
    run_count: int = 0
    schedule: Schedule | None = None
    """The one that the forecast was made under."""
    doubt: str | None = None
    """Why the stored trials may not be those of today's retrain, as the daemon last found."""
    changed_file: str | None = None
    """One of the job's files that the daemon last found changed since those trials."""
    host: Host | None = None
    """As the config gave it when the forecast was made."""


@dataclass(frozen=True)
class Round:
    """A workload's latest trials that gave a verdict or, while none has, its latest."""

    evidence: Evidence
    finished_seconds: float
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


def _builtin(value: Any) -> Any:
    """For NumPy's scalars and for paths."""
    return value.item() if hasattr(value, "item") else str(value)
