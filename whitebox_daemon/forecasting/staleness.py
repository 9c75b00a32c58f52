"""What a stored forecast is still worth, after time has passed and things have changed."""

from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.forecasting.verdict import judge
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import Forecast, RealRun
from whitebox_daemon.values.status import WorkloadStatus
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.units import format_duration
from whitebox_daemon.values.workload import Quota, Workload

CLOCK_SLACK_SECONDS = 60
MOST_UNCOUNTED_GROWTH = 1.25


def no_forecast(workload: Workload, shape: Shape | None, now: float, reason: str) -> Forecast:
    cost = Cost(reason)
    return Forecast(now, workload.definition, shape, cost, workload.quota, "unknown", reason)


def aged(status: WorkloadStatus, now: float, stale_after_seconds: float) -> WorkloadStatus:
    """The same object while it is fresh."""
    if status.forecast is None or status.checked_seconds is None:
        return status
    age = now - status.checked_seconds
    if status.table_error:
        cause = f"the table can't be read ({status.table_error})"
    elif age > stale_after_seconds:
        cause = f"the table hasn't been checked for {format_duration(age)}"
    elif age < -CLOCK_SLACK_SECONDS:
        cause = "the clock has gone back since the table was checked"
    else:
        return status
    forecast = doubted(status.forecast, f"The forecast is stale: {cause}.")
    return replace(status, forecast=forecast, stale=True)


def under_quota(forecast: Forecast, quota: Quota) -> Forecast:
    """The cost still holds under another quota, but the breaches and remedies don't."""
    if quota == forecast.quota:
        return forecast
    cost = forecast.cost
    verdict = judge(cost, quota)
    reason = f"Held against a quota that changed after the forecast. {cost.reason}"
    if verdict == "fits" and forecast.verdict != judge(cost, forecast.quota):
        verdict, reason = "unknown", f"The quota changed after this forecast: {forecast.reason}"
    bare = replace(forecast, breaches=(), breach_within_horizon=False, remedies=())
    return replace(bare, quota=quota, verdict=verdict, reason=reason)


def after_runs(forecast: Forecast, runs: Sequence[RealRun]) -> Forecast:
    """Real runs that the forecast hasn't learnt from can only make its verdict worse."""
    for run in runs:
        if run.definition != forecast.definition or forecast.verdict == "over":
            continue
        seen = Cost("", least_seconds=run.wall_seconds or 0, least_bytes=run.peak_bytes or 0)
        if judge(seen, forecast.quota) == "over":
            reason = "A real retrain has passed the quota since the last forecast."
            forecast = replace(forecast, verdict="over", reason=reason)
        elif run.outcome in ("killed", "out_of_memory", "timed_out"):
            forecast = doubted(forecast, "A real retrain was killed since the last forecast.")
    return forecast


def after_growth(forecast: Forecast, factor: float) -> Forecast:
    """For a table that is `factor` times the size it was counted at.

    No built-in cost grows faster than the square of the ratings, so a verdict stands if it would
    stand at that. Otherwise a table that never rests could never pass the gate.
    """
    if factor <= 1 or forecast.verdict not in ("fits", "at_risk"):
        return forecast
    cost = forecast.cost
    time, memory = (
        estimate and estimate.scaled(factor**2)
        for estimate in (cost.time_seconds, cost.memory_bytes)
    )
    worst = judge(replace(cost, time_seconds=time, memory_bytes=memory), forecast.quota)
    if worst == forecast.verdict and factor <= MOST_UNCOUNTED_GROWTH:
        return forecast
    return doubted(forecast, f"The table has grown by {factor - 1:.1%} since it was last counted.")


def doubted(forecast: Forecast, why: str) -> Forecast:
    if forecast.verdict == "over":
        return replace(forecast, reason=f"{forecast.reason} {why}")
    return replace(forecast, verdict="unknown", reason=why)
