"""When an alert is raised and cleared, and what it says.

Worse is announced at once. Better must last, unless the operator caused it by changing the quota or
the parameters. `unknown` changes nothing: not knowing is no reason to sound the all-clear.
"""

import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from whitebox_daemon.history.records import Standing
from whitebox_daemon.history.store import brief
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.status import Alert
from whitebox_daemon.values.units import format_duration, format_size
from whitebox_daemon.values.workload import Quota

Kind = Literal["quota", "breach_ahead"]
KINDS: tuple[Kind, ...] = ("quota", "breach_ahead")

_LEVELS = {"fits": 0, "no_quota": 0, "at_risk": 1, "over": 2}


def advance(
    workload: str,
    kind: Kind,
    standing: Standing | None,
    forecast: Forecast,
    now: float,
    clear_after_seconds: float,
) -> tuple[Standing | None, Alert | None]:
    """What stands after this forecast, and what there is to announce."""
    level = _level(kind, forecast)
    if standing is None:
        return _announce(workload, kind, forecast, now) if level else (None, None)
    told = standing.alert.forecast
    told_level = _level(kind, told) or 1
    mended = (told.quota, told.definition) != (forecast.quota, forecast.definition)
    if level is None:
        return Standing(standing.alert), None
    if level == told_level:
        restated = replace(_alert(workload, kind, forecast, now), id=standing.alert.id)
        return Standing(restated if mended else standing.alert), None
    since = min(now, standing.better_since_seconds or now)
    if level > told_level or mended or now - since >= clear_after_seconds:
        return _announce(workload, kind, forecast, now)
    return Standing(standing.alert, since), None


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


def _level(kind: Kind, forecast: Forecast) -> int | None:
    if forecast.quota == Quota():
        return 0
    if kind == "quota":
        return _LEVELS.get(forecast.verdict)
    # Once over, the breach is no longer ahead, but nor has it gone away.
    return None if forecast.verdict in ("over", "unknown") else int(forecast.breach_within_horizon)


def _announce(
    workload: str, kind: Kind, forecast: Forecast, now: float
) -> tuple[Standing | None, Alert]:
    alert = _alert(workload, kind, forecast, now)
    return Standing(alert) if alert.firing else None, alert


def _alert(workload: str, kind: Kind, forecast: Forecast, now: float) -> Alert:
    firing = bool(_level(kind, forecast))
    sentences = [f"{workload} {_headline(kind, firing, forecast)}.", *_figures(forecast)]
    sentences.append(forecast.reason)
    if firing and forecast.remedies:
        sentences.append(forecast.remedies[0].text)
    text = " ".join(sentences)
    return Alert(
        uuid.uuid4().hex, workload, kind, firing, forecast.verdict, text, now, brief(forecast)
    )


def _headline(kind: Kind, firing: bool, forecast: Forecast) -> str:
    if forecast.quota == Quota():
        return "no longer has a quota"
    if kind == "quota":
        troubles = {"over": "is over its quota", "at_risk": "is at risk of breaking its quota"}
        return troubles.get(forecast.verdict, "fits its quota again")
    if not firing:
        return "is no longer expected to outgrow its quota within the horizon"
    first = min(forecast.breaches, key=lambda breach: breach.expected_seconds)
    day = datetime.fromtimestamp(first.expected_seconds, UTC).date()
    return f"is expected to outgrow its {first.resource} quota around {day}"


def _figures(forecast: Forecast) -> list[str]:
    cost, quota = forecast.cost, forecast.quota
    sentences = []
    for name, estimate, least, limit, show in (
        ("Time", cost.time_seconds, cost.least_seconds, quota.time_seconds, format_duration),
        ("Memory", cost.memory_bytes, cost.least_bytes, quota.memory_bytes, format_size),
    ):
        if limit is None:
            continue
        if estimate and estimate.expected >= least:
            predicted = f"{show(estimate.expected)} predicted (up to {show(estimate.high)})"
        else:
            predicted = f"at least {show(least)}" if least else "unknown"
        sentences.append(f"{name}: {predicted}, against a quota of {show(limit)}.")
    return sentences
