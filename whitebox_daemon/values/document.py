"""Shapes and forecasts as the JSON that commands and the status endpoint print."""

from dataclasses import asdict
from typing import Any

from whitebox_daemon.values.cost import Estimate
from whitebox_daemon.values.forecast import Forecast, RealRun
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


def _costs(source: Any) -> dict[str, Any]:
    return {
        "time_seconds": _estimate(source.time_seconds, 4),
        "cpu_seconds": _estimate(source.cpu_seconds, 4),
        "memory_bytes": _estimate(source.memory_bytes, None),
    }


def run_json(run: RealRun) -> dict[str, Any]:
    return {
        "id": run.id,
        "finished_seconds": run.finished_seconds,
        "outcome": run.outcome,
        "table": shape_json(run.shape) if run.shape else None,
        "time_seconds": run.wall_seconds,
        "cpu_seconds": run.cpu_seconds,
        "memory_bytes": run.peak_bytes,
        "predicted_time_seconds": _estimate(run.predicted_seconds, 4),
        "predicted_memory_bytes": _estimate(run.predicted_bytes, None),
    }


def forecast_json(forecast: Forecast) -> dict[str, Any]:
    return {
        "table": shape_json(forecast.shape) if forecast.shape else None,
        **_costs(forecast.cost),
        "verdict": forecast.verdict,
        "reason": forecast.reason,
        "phases": {phase.name: _costs(phase) for phase in forecast.cost.phases},
        "least_seconds": forecast.cost.least_seconds or None,
        "least_bytes": round(forecast.cost.least_bytes) or None,
        "quota": asdict(forecast.quota),
        "timestamp_seconds": forecast.timestamp_seconds,
        "next_run_seconds": forecast.next_run_seconds,
        "breaches": [asdict(breach) for breach in forecast.breaches],
        "breach_within_horizon": forecast.breach_within_horizon,
        "remedies": [asdict(remedy) for remedy in forecast.remedies],
        "new_ratings": forecast.new_ratings,
        "new_users": forecast.new_users,
        "retrain_due": forecast.retrain_due,
        "rmse": _estimate(forecast.rmse, 4),
        "energy_kwh": _estimate(forecast.energy_kwh, 9),
        "price": _estimate(forecast.price, 9),
        "neighbors": asdict(forecast.neighbors) if forecast.neighbors else None,
    }
