"""What a settings class says about a field, beside its type and default.

In `fits: Annotated[int, Option("fits in one retrain"), AT_LEAST_ONE] = 1`, the field is the config
key `fits` and the option `--fits`, and both refuse 0.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from whitebox_daemon.values.errors import WhiteboxError


class Option(NamedTuple):
    """Makes a config key an option of the command line too."""

    help: str
    metavar: str | None = None
    """None lets the field's type choose."""
    flag: str | None = None
    """None is the key, with dashes for underscores."""


class Rule(NamedTuple):
    holds: Callable[[Any], object]
    message: str

    def check[Value](self, value: Value) -> Value:
        if not self.holds(value):
            raise WhiteboxError(self.message)
        return value


ABOVE_ZERO = Rule(lambda value: value > 0, "must be more than zero")
NOT_NEGATIVE = Rule(lambda value: value >= 0, "can't be negative")
AT_LEAST_ONE = Rule(lambda value: value >= 1, "must be 1 or more")
