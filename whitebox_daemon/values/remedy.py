"""A way to make a retrain fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from whitebox_daemon.values.resources import Amounts


@dataclass(frozen=True)
class Remedy:
    """One change that would make the retrain fit. What doesn't apply, or isn't known, is None."""

    kind: str
    """parameter, alternative, neighbors, fits, users, items, window, step, limit, host, start, or
    untried."""
    text: str
    params: Mapping[str, Any] | None = None
    """All of the workload's parameters, with the change made."""
    most: int | None = None
    """The most fits, users, items or ratings."""
    quota: Amounts | None = None
    schedule: str | None = None
    """The cron expression to retrain by."""
    min_ratings: int | None = None
    """A minimum count of ratings for each user, or item, that keeps no more than `most`."""
    window_seconds: int | None = None
    """How far before the newest rating a window of `most` ratings begins."""
    step: str | None = None
    """The file and line of the script's step that breaks the quota."""
    saved_seconds: float | None = None
    saved_bytes: int | None = None
    dropped_ratings: int | None = None
    dropped_users: int | None = None
    dropped_items: int | None = None
    rmse_change: float | None = None
    """On a sample. Above 0 is worse."""
    hit_rate_change: float | None = None
    lasts_seconds: float | None = None
    """Until growth takes the expected cost past a limit again, or as far as growth is known."""
    lasts_growth: float | None = None
    """The same as a multiple of the ratings, for a table that shows no growth."""
