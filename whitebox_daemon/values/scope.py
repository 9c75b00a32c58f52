"""What a piece of evidence is valid for. Trials, real runs and stored forecasts each have a scope.

| When this differs from today's | The evidence                                      |
|--------------------------------|---------------------------------------------------|
| table, definition, model       | is of another retrain                             |
| code                           | is of an earlier version of the job               |
| machine                        | is in doubt until new trials have run             |
| plan                           | still serves, but the trials are run again        |
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scope:
    """Each part is a digest, since settings may hold secrets. One that is None matches any."""

    table: str | None = None
    """The settings that decide which ratings the table holds."""
    definition: str | None = None
    """The workload's settings that decide what a retrain costs."""
    model: str | None = None
    code: str | None = None
    """The code, settings and libraries that the job read."""
    machine: str | None = None
    """The processor, the thread settings, and how this version of Whitebox measures."""
    plan: str | None = None
    """The settings that only steer the trials."""

    def is_same_retrain(self, other: Scope) -> bool:
        return (
            _matches(self.table, other.table)
            and _matches(self.definition, other.definition)
            and _matches(self.model, other.model)
        )

    def is_same_code(self, other: Scope) -> bool:
        return _matches(self.code, other.code)


def _matches(mine: str | None, theirs: str | None) -> bool:
    return mine is None or theirs is None or mine == theirs
