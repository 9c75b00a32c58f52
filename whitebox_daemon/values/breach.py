"""When a growing table will take a retrain past its quota."""

from dataclasses import dataclass

from whitebox_daemon.values.resources import Resource


@dataclass(frozen=True)
class Breach:
    """When the expected cost will cross one quota, as Unix times."""

    resource: Resource
    expected_seconds: float
    earliest_seconds: float
    latest_seconds: float | None
    """None when slow growth might never cross it."""
