"""A way to make a retrain fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from whitebox_daemon.values.resources import Amounts


@dataclass(frozen=True)
class Remedy:
    """One change that would make the retrain fit. The field that goes with its `kind` is set."""

    kind: str
    """parameter, alternative, neighbors, fits, users, items, window, limit, or untried."""
    text: str
    params: Mapping[str, Any] | None = None
    """All of the workload's parameters, with the change made."""
    most: int | None = None
    """The most fits, users, items or ratings."""
    quota: Amounts | None = None
    schedule: str | None = None
    """The cron expression to retrain by."""
