"""Shapes and forecasts as the JSON that commands and the status endpoint print."""

from dataclasses import asdict
from typing import Any

from whitebox_daemon.values.breach import word_breach
from whitebox_daemon.values.cost import Estimate, Estimates
from whitebox_daemon.values.forecast import Forecast, RealRun
from whitebox_daemon.values.host import Overlap, Timeline
from whitebox_daemon.values.resources import LIMITED, Amounts, Resource
from whitebox_daemon.values.table import Shape


def shape_json(shape: Shape) -> dict[str, Any]:
    return {
        "users": shape.users,
        "items": shape.items,
        "ratings": shape.ratings,
        "rejected_rows": shape.rejected_rows,
        "first_rejected": shape.first_rejected,
        "density": shape.density,
        "user_degree_squares": round(shape.user_degree_squares),
        "item_degree_squares": round(shape.item_degree_squares),
    }


def _estimate(estimate: Estimate | None, digits: int | None) -> dict[str, float] | None:
    if estimate is None:
        return None
    return {name: round(value, digits) for name, value in asdict(estimate).items()}


def _amount(resource: Resource, amount: float | None) -> float | None:
    return amount if amount is None or resource.traits.unit.digits else round(amount)


def _estimates(estimates: Estimates) -> dict[str, Any]:
    return {r.field: _estimate(estimates.get(r), r.traits.unit.digits) for r in Resource}


def _quota(quota: Amounts | None) -> dict[str, float | None] | None:
    return None if quota is None else {r.field: _amount(r, quota.get(r)) for r in LIMITED}


def run_json(run: RealRun) -> dict[str, Any]:
    predicted = _estimates(run.predicted)
    return {
        "id": run.id,
        "finished_seconds": run.finished_seconds,
        "outcome": run.outcome,
        "table": shape_json(run.shape) if run.shape else None,
        **{r.field: _amount(r, run.used.get(r)) for r in Resource},
        **{f"predicted_{r.field}": predicted[r.field] for r in LIMITED},
    }


def _overlap(overlap: Overlap) -> dict[str, Any]:
    return {
        "start_seconds": overlap.start_seconds,
        "others": overlap.others,
        "memory_bytes": _estimate(overlap.memory, None),
    }


def timeline_json(timeline: Timeline) -> dict[str, Any]:
    return {
        "memory_bytes": timeline.host_memory_bytes,
        "peak_memory_bytes": _estimate(timeline.peak, None),
        "peak_seconds": timeline.peak_seconds,
        "coming_day": [
            {
                "workload": run.workload,
                "start_seconds": run.start_seconds,
                "end_seconds": run.end_seconds,
                "latest_end_seconds": run.latest_end_seconds,
                "memory_bytes": _estimate(run.memory, None),
                "clashes": run.clashes,
            }
            for run in timeline.runs
        ],
    }


def forecast_json(forecast: Forecast) -> dict[str, Any]:
    return {
        "table": shape_json(forecast.shape) if forecast.shape else None,
        **_estimates(forecast.cost.estimates),
        "verdict": forecast.verdict,
        "reason": forecast.reason,
        "phases": {phase.name: _estimates(phase.estimates) for phase in forecast.cost.phases},
        "steps": [
            {"where": step.name, "text": step.text, **_estimates(step.estimates)}
            for step in forecast.cost.steps
        ],
        **{r.least_field: _amount(r, forecast.cost.at_least(r)) or None for r in LIMITED},
        "quota": _quota(forecast.quota),
        "host_memory_bytes": forecast.host_memory_bytes,
        "overlap": _overlap(forecast.overlap) if forecast.overlap else None,
        "timestamp_seconds": forecast.timestamp_seconds,
        "next_run_seconds": forecast.next_run_seconds,
        "breaches": [asdict(breach) for breach in forecast.breaches],
        "breach": word_breach(forecast)._asdict(),
        "breach_within_horizon": forecast.breach_within_horizon,
        "remedies": [
            asdict(remedy) | {"quota": _quota(remedy.quota)} for remedy in forecast.remedies
        ],
        "new_ratings": forecast.new_ratings,
        "new_users": forecast.new_users,
        "retrain_due": forecast.retrain_due,
        "rmse": _estimate(forecast.rmse, 4),
        "energy_kwh": _estimate(forecast.energy_kwh, 9),
        "price": _estimate(forecast.price, 9),
        "neighbors": asdict(forecast.neighbors) if forecast.neighbors else None,
    }
