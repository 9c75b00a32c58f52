"""When a growing table will take a retrain past its quota, and how that is put into words."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from whitebox_daemon.values.resources import Amounts, Resource

if TYPE_CHECKING:
    from whitebox_daemon.values.forecast import Forecast


@dataclass(frozen=True)
class Breach:
    """When the expected cost will cross one quota, as Unix times."""

    resource: Resource
    expected_seconds: float
    earliest_seconds: float
    latest_seconds: float | None
    """None when slow growth might never cross it."""


@dataclass(frozen=True)
class Outlook:
    """What is known of the quotas that have no expected breach."""

    growth: Literal["unknown", "flat", "rising"] = "unknown"
    until_seconds: float | None = None
    """How far a rising table was projected."""
    passed: tuple[Resource, ...] = ()
    """Those that today's table breaks. With a schedule, the verdict is for a later one."""
    possible_seconds: Amounts = field(default_factory=dict)
    """When the upper bound crosses each quota that the expected cost doesn't."""


class BreachWords(NamedTuple):
    kind: Literal["already", "ahead", "possible", "none", "unknown", "no_quota"]
    short: str
    """For a cell of a table."""
    text: str
    """Whole sentences, one for each quota that is at stake."""
    resource: Resource | None = None
    """The one that `short` is about."""


def word_breach(forecast: Forecast) -> BreachWords:
    """The one wording of the terminal, the alerts and the page. Days are in the local time zone."""
    if forecast.verdict == "unknown":
        return BreachWords("unknown", "unknown", "No date is known until the cost is.")
    outlook = forecast.outlook
    found = [
        *_already(forecast, outlook),
        *(_ahead(forecast, breach) for breach in forecast.breaches),
        *(_possible(forecast, outlook, resource) for resource in outlook.possible_seconds),
    ]
    if found:
        return found[0]._replace(text=" ".join(words.text for words in found))
    if not forecast.limits:
        return BreachWords("no_quota", "no quota", "It has no quota to outgrow.")
    if outlook.until_seconds:
        day = _day(outlook.until_seconds)
        text = f"None is in sight up to {day}, which is as far as the table's history can tell."
        return BreachWords("none", "none in sight", text)
    if outlook.growth == "flat":
        return BreachWords("none", "none in sight", "None is in sight: the table isn't growing.")
    text = "No date is known: the table has too little history to show how it grows."
    return BreachWords("unknown", "unknown", text)


def _already(forecast: Forecast, outlook: Outlook) -> list[BreachWords]:
    if outlook.passed:
        limits = " and ".join(_limit(forecast, resource) for resource in outlook.passed)
        return [
            BreachWords("already", "already", f"It is already past {limits}.", outlook.passed[0])
        ]
    run = forecast.next_run_seconds or 0
    if forecast.verdict == "over" and all(b.expected_seconds > run for b in forecast.breaches):
        return [BreachWords("already", "already", "It is already past a limit.")]
    return []


def _ahead(forecast: Forecast, breach: Breach) -> BreachWords:
    limit, early = _limit(forecast, breach.resource), _day(breach.earliest_seconds)
    late = _day(breach.latest_seconds) if breach.latest_seconds else None
    likely = f", most likely around {_day(breach.expected_seconds)}"
    if late is None:
        short, when = f"{early} or later", f"on {early} or later{likely}"
    elif late == early:
        short, when = early, f"on {early}"
    else:
        short, when = f"{early} to {late}", f"between {early} and {late}{likely}"
    return BreachWords("ahead", short, f"Expect it to outgrow {limit} {when}.", breach.resource)


def _possible(forecast: Forecast, outlook: Outlook, resource: Resource) -> BreachWords:
    early, until = _day(outlook.possible_seconds[resource]), _day(outlook.until_seconds or 0)
    text = (
        f"It could outgrow {_limit(forecast, resource)} as early as {early}, "
        f"but isn't expected to by {until}."
    )
    return BreachWords("possible", f"possible from {early}", text, resource)


def host_binds(forecast: Forecast, resource: Resource) -> bool:
    """Whether the host, and not the quota, is what limits this resource."""
    return forecast.limits.get(resource) != forecast.quota.get(resource)


def _limit(forecast: Forecast, resource: Resource) -> str:
    return f"its host's {resource}" if host_binds(forecast, resource) else f"its {resource} quota"


def _day(timestamp_seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(timestamp_seconds))
