"""When an alert is raised and cleared, and what it says.

Worse is announced at once. Better must last, unless the operator caused it by changing the quota or
the parameters. `unknown` clears nothing, and raises an alert of its own once it has lasted.
"""

import uuid
from dataclasses import replace
from typing import NamedTuple, get_args

from whitebox_daemon.history.records import Standing
from whitebox_daemon.history.store import brief
from whitebox_daemon.values.breach import host_binds, word_breach
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.resources import LIMITED, MEMORY
from whitebox_daemon.values.status import Alert, AlertKind

KINDS: tuple[AlertKind, ...] = get_args(AlertKind)

_LEVELS = {"fits": 0, "no_quota": 0, "at_risk": 1, "over": 2}
_TOLD_BREACHES = {"quota": ("ahead",), "breach_ahead": ("already", "ahead", "possible", "none")}
"""The kinds of breach that each kind of alert puts into words."""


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
    mended = (told.limits, told.definition) != (forecast.limits, forecast.definition)
    if level is None:
        return Standing(standing.alert), None
    if level == told_level:
        # Alertmanager is sent a standing alert again and again, so its dates must not go stale.
        if not mended and word_breach(told) == word_breach(forecast):
            return Standing(standing.alert), None
        since = now if mended else standing.alert.timestamp_seconds
        return Standing(
            replace(_alert(workload, kind, forecast, since), id=standing.alert.id)
        ), None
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
    if not forecast.limits and forecast.verdict not in ("over", "at_risk"):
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
    sentences = [f"{workload} {_headline(kind, firing, forecast)}."]
    if kind != "unknown" and (breach := word_breach(forecast)).kind in _TOLD_BREACHES[kind]:
        sentences.append(breach.text)
    if not (kind == "unknown" and firing):
        sentences += _figures(forecast)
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
    if not firing and not forecast.quota:
        return "has no quota, and fits its host" if forecast.limits else "no longer has a quota"
    if kind == "quota":
        return _trouble(forecast) if firing else "fits its quota again"
    if not firing:
        return "is no longer expected to outgrow its quota within the horizon"
    is_host = any(host_binds(forecast, breach.resource) for breach in forecast.breaches[:1])
    return f"is outgrowing its {'host' if is_host else 'quota'}"


def _trouble(forecast: Forecast) -> str:
    is_over, memory = forecast.verdict == "over", forecast.cost.of(MEMORY)
    if forecast.overlap and not is_over:
        return f"is at risk of running out of memory beside {', '.join(forecast.overlap.others)}"
    need = (memory.expected if is_over else memory.high) if memory else 0
    need = max(need, forecast.cost.at_least(MEMORY))
    if host_binds(forecast, MEMORY) and need > forecast.limits[MEMORY]:
        return "is too large for its host" if is_over else "is at risk of outgrowing its host"
    return "is over its quota" if is_over else "is at risk of breaking its quota"


def _figures(forecast: Forecast) -> list[str]:
    sentences = []
    for resource in LIMITED:
        if (limit := forecast.limits.get(resource)) is None:
            continue
        estimate, least = forecast.cost.of(resource), forecast.cost.at_least(resource)
        name, show = resource.capitalize(), resource.spell
        if estimate and estimate.expected >= least:
            predicted = f"{show(estimate.expected)} predicted (up to {show(estimate.high)})"
        else:
            predicted = f"at least {show(least)}" if least else "unknown"
        whose = "the host's" if host_binds(forecast, resource) else "a quota of"
        sentences.append(f"{name}: {predicted}, against {whose} {show(limit)}.")
    return sentences
