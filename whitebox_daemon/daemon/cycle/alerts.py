"""When an alert is raised and cleared, and what it says.

Worse is announced at once. Better must last, unless the operator caused it by changing the quota or
the parameters. `unknown` clears nothing, and raises an alert of its own once it has lasted.
"""

import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple, get_args

from whitebox_daemon.history.records import Standing
from whitebox_daemon.history.store import brief
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.resources import LIMITED
from whitebox_daemon.values.status import Alert, AlertKind

KINDS: tuple[AlertKind, ...] = get_args(AlertKind)

_LEVELS = {"fits": 0, "no_quota": 0, "at_risk": 1, "over": 2}


class Patience(NamedTuple):
    clear_after_seconds: float
    unknown_after_seconds: float


def advance(
    workload: str,
    kind: AlertKind,
    standing: Standing | None,
    forecast: Forecast,
    now: float,
    patience: Patience,
) -> tuple[Standing | None, Alert | None]:
    """What stands after this forecast, and what there is to announce."""
    level = _level(kind, forecast)
    if standing is None or not standing.alert.firing:
        if not level:
            return None, None
        waiting = standing or waiting_since(workload, kind, forecast, now)
        lasted = now - waiting.alert.timestamp_seconds
        if kind != "unknown" or lasted >= patience.unknown_after_seconds:
            return _announce(workload, kind, forecast, now)
        # A clock that has gone back must not put the alert off.
        return waiting if lasted >= 0 else waiting_since(workload, kind, forecast, now), None
    told = standing.alert.forecast
    told_level = _level(kind, told) or 1
    mended = (told.quota, told.definition) != (forecast.quota, forecast.definition)
    if level is None:
        return Standing(standing.alert), None
    if level == told_level:
        restated = replace(_alert(workload, kind, forecast, now), id=standing.alert.id)
        return Standing(restated if mended else standing.alert), None
    since = min(now, standing.better_since_seconds or now)
    if level > told_level or mended or now - since >= patience.clear_after_seconds:
        return _announce(workload, kind, forecast, now)
    return Standing(standing.alert, since), None


def waiting_since(workload: str, kind: AlertKind, forecast: Forecast, since: float) -> Standing:
    return Standing(replace(_alert(workload, kind, forecast, since), firing=False))


def is_due(standing: Standing, now: float, patience: Patience) -> bool:
    """Whether time alone has now raised or cleared it."""
    if not standing.alert.firing:
        return now - standing.alert.timestamp_seconds >= patience.unknown_after_seconds
    since = standing.better_since_seconds
    return since is not None and now - since >= patience.clear_after_seconds


def withdrawal(alert: Alert, now: float) -> Alert:
    text = f"{alert.workload} is no longer in the config, so its alert is withdrawn."
    return replace(
        alert,
        id=uuid.uuid4().hex,
        firing=False,
        verdict="unknown",
        text=text,
        timestamp_seconds=now,
    )


def _level(kind: AlertKind, forecast: Forecast) -> int | None:
    if kind == "unknown":
        return int(forecast.verdict == "unknown")
    if forecast.quota == {} and forecast.verdict != "over":
        return 0
    if kind == "quota":
        return _LEVELS.get(forecast.verdict)
    # Once over, the breach is no longer ahead, but nor has it gone away.
    return None if forecast.verdict in ("over", "unknown") else int(forecast.breach_within_horizon)


def _announce(
    workload: str, kind: AlertKind, forecast: Forecast, now: float
) -> tuple[Standing | None, Alert]:
    alert = _alert(workload, kind, forecast, now)
    return Standing(alert) if alert.firing else None, alert


def _alert(workload: str, kind: AlertKind, forecast: Forecast, now: float) -> Alert:
    firing = bool(_level(kind, forecast))
    sentences = [
        f"{workload} {_headline(kind, firing, forecast)}.",
        *_figures(kind, firing, forecast),
    ]
    sentences.append(forecast.reason)
    if firing and forecast.remedies:
        sentences.append(forecast.remedies[0].text)
    text = " ".join(sentences)
    return Alert(
        uuid.uuid4().hex, workload, kind, firing, forecast.verdict, text, now, brief(forecast)
    )


def _headline(kind: AlertKind, firing: bool, forecast: Forecast) -> str:
    if kind == "unknown":
        return "can't be forecast" if firing else "can be forecast again"
    if forecast.quota == {} and not firing:
        return "no longer has a quota"
    if kind == "quota":
        troubles = {"over": "is over its quota", "at_risk": "is at risk of breaking its quota"}
        return troubles.get(forecast.verdict, "fits its quota again")
    if not firing:
        return "is no longer expected to outgrow its quota within the horizon"
    first = min(forecast.breaches, key=lambda breach: breach.expected_seconds)
    day = datetime.fromtimestamp(first.expected_seconds, UTC).date()
    return f"is expected to outgrow its {first.resource} quota around {day}"


def _figures(kind: AlertKind, firing: bool, forecast: Forecast) -> list[str]:
    if kind == "unknown" and firing:
        return []
    sentences = []
    for resource in LIMITED:
        if (limit := forecast.quota.get(resource)) is None:
            continue
        estimate, least = forecast.cost.of(resource), forecast.cost.at_least(resource)
        name, show = resource.capitalize(), resource.spell
        if estimate and estimate.expected >= least:
            predicted = f"{show(estimate.expected)} predicted (up to {show(estimate.high)})"
        else:
            predicted = f"at least {show(least)}" if least else "unknown"
        sentences.append(f"{name}: {predicted}, against a quota of {show(limit)}.")
    return sentences
