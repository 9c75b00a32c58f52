"""Every metric: its name, its meaning and how it is read from a snapshot."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from whitebox_daemon.values.cost import Estimate, Verdict
from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.status import Snapshot, WorkloadStatus
from whitebox_daemon.web import figures

Labels = tuple[str, ...]
"""The values of a series' labels."""
Reader = Callable[[Any], Any]

_VERDICTS = get_args(Verdict)
_JOULES_PER_KWH = 3.6e6


@dataclass(frozen=True)
class Definition:
    name: str
    help: str
    scope: Literal["workload", "table", "daemon"]
    read: Reader
    """Gives a number or, with a `label`, a mapping from its values to numbers. None is unknown."""
    label: str | None = None

    @property
    def kind(self) -> str:
        return "counter" if self.name.endswith("_total") else "gauge"

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(name for name in (self.scope, self.label) if name and name != "daemon")

    def series(self, snapshot: Snapshot) -> dict[Labels, float]:
        """Unknown values are left out, since 0 would read as a retrain that costs nothing."""
        subjects: Mapping[str, object] = {
            "workload": snapshot.workloads,
            "table": snapshot.tables,
            "daemon": {"": snapshot},
        }[self.scope]
        found: dict[Labels, float] = {}
        for name, subject in subjects.items():
            if (reading := self.read(subject)) is None:
                continue
            if self.label:
                for label, value in reading.items():
                    if value is not None and math.isfinite(value):
                        found[name, label] = value
            elif math.isfinite(reading):
                found[() if subject is snapshot else (name,)] = reading
        return found


def _path(path: str, first: Reader | None = None) -> Reader:
    """Read a dotted path, which is unknown if any step of it is."""
    steps = path.split(".")

    def read(subject: Any) -> Any:
        value = first(subject) if first else subject
        for step in steps:
            if value is None:
                break
            value = getattr(value, step)
        return value

    return read


def _metric(
    scope: Any, name: str, read: str | Reader, help: str, label: str | None = None
) -> Definition:
    reader = _path(read) if isinstance(read, str) else read
    return Definition(f"whitebox_{name}", help, scope, reader, label)


def _bounded(name: str, unit: str, read: Reader, what: str, high: str) -> Iterator[Definition]:
    yield _metric("workload", f"{name}{unit}", _path("expected", read), f"Predicted {what}.")
    yield _metric(
        "workload", f"{name}_low{unit}", _path("low", read), f"Lower bound of the {what}."
    )
    yield _metric("workload", f"{name}_high{unit}", _path("high", read), f"{high} of the {what}.")


def _of_resource(resource: Resource) -> Iterator[Definition]:
    traits = resource.traits
    word, unit, label = traits.metric, f"_{traits.unit.name}", traits.label

    def predicted(status: WorkloadStatus) -> Estimate | None:
        return status.forecast.cost.of(resource) if status.forecast else None

    def real(status: WorkloadStatus) -> float | None:
        run = figures.last_success(status)
        return run.used.get(resource) if run else None

    def predicted_then(status: WorkloadStatus) -> float | None:
        run = figures.last_success(status)
        return run.predicted[resource].expected if run and resource in run.predicted else None

    def quota(status: WorkloadStatus) -> float | None:
        return status.workload.quota.get(resource)

    high = "Safe upper bound" if traits.scatter.high_is_safe else "Upper end of the 90% interval"
    yield from _bounded(f"predicted_{word}", unit, predicted, f"{label} of the next retrain", high)
    last = f"{label} of the last successful retrain"
    yield _metric("workload", f"real_{word}{unit}", real, f"The {last}.")
    if resource in LIMITED:
        yield _metric(
            "workload", f"real_predicted_{word}{unit}", predicted_then, f"The predicted {last}."
        )
        yield _metric("workload", f"quota_{word}{unit}", quota, f"The quota on {label}.")


def _verdicts(status: WorkloadStatus) -> dict[str, bool]:
    current = figures.verdict(status)
    return {verdict: verdict == current for verdict in _VERDICTS}


def _breaches(field: str) -> Reader:
    return lambda status: (
        status.forecast
        and {each.resource: getattr(each, field) for each in status.forecast.breaches}
    )


def _remedies(status: WorkloadStatus) -> dict[str, int] | None:
    return {remedy.kind: 1 for remedy in status.forecast.remedies} if status.forecast else None


def _approximation_advised(status: WorkloadStatus) -> bool | None:
    advice = status.forecast and status.forecast.neighbors
    return advice.choice is not None if advice else None


def _joules(status: WorkloadStatus) -> float | None:
    energy = status.forecast and status.forecast.energy_kwh
    return energy.expected * _JOULES_PER_KWH if energy else None


def _last_run_succeeded(status: WorkloadStatus) -> bool | None:
    return status.real_runs[-1].outcome == "succeeded" if status.real_runs else None


# fmt: off
METRICS = (
    *(definition for resource in Resource for definition in _of_resource(resource)),
    *_bounded("predicted_rmse", "", _path("forecast.rmse"),
              "RMSE of the full model", "Upper bound"),
    *(_metric("workload", *row) for row in (
        ("predicted_energy_joules", _joules, "Predicted energy of the next retrain."),
        ("predicted_price", "forecast.price.expected",
         "Predicted price of that energy, in the tariff's currency."),
        ("quota_used_ratio", figures.quota_shares,
         "Predicted cost, or the least it is known to be, over its quota.", "resource"),
        ("verdict", _verdicts, "1 for the current verdict, 0 for the others.", "verdict"),
        ("workload_info", lambda status: {status.workload.table: 1},
         "Always 1; names the workload's table.", "table"),
        ("forecast_timestamp_seconds", "forecast.timestamp_seconds",
         "When the forecast was made."),
        ("forecast_checked_timestamp_seconds", "checked_seconds",
         "When the forecast was last known to hold for its table."),
        ("forecast_stale", lambda status: status.forecast and status.stale,
         "1 if the table can't be read, or hasn't been checked for too long."),
        ("next_retrain_timestamp_seconds", "forecast.next_run_seconds",
         "The scheduled retrain that the forecast is for."),
        ("breach_timestamp_seconds", _breaches("expected_seconds"),
         "When growth is expected to take the cost over its quota.", "resource"),
        ("breach_earliest_timestamp_seconds", _breaches("earliest_seconds"),
         "The earliest likely time of that breach.", "resource"),
        ("breach_latest_timestamp_seconds", _breaches("latest_seconds"),
         "The latest likely time of that breach; absent if it may never come.", "resource"),
        ("breach_within_horizon", "forecast.breach_within_horizon",
         "1 if a breach falls within the workload's horizon."),
        ("remedy", _remedies, "1 for each kind of remedy on offer.", "kind"),
        ("neighbors_approximation_advised", _approximation_advised,
         "1 if an approximate neighbour graph is advised, 0 if the exact one is."),
        ("neighbors_measured_ratings", "forecast.neighbors.study.ratings",
         "Ratings that the neighbour advice was measured on."),
        ("neighbors_advised_alpha", "forecast.neighbors.choice.alpha", "The advised alpha."),
        ("neighbors_advised_gamma", "forecast.neighbors.choice.gamma", "The advised gamma."),
        ("neighbors_advised_recall_ratio", "forecast.neighbors.choice.recall",
         "Recall of the advised graph."),
        ("neighbors_advised_speedup_ratio", "forecast.neighbors.choice.speedup",
         "The exact graph's time over the advised graph's."),
        ("last_retrain_succeeded", _last_run_succeeded,
         "1 if the last recorded retrain succeeded."),
        ("last_success_timestamp_seconds", _path("finished_seconds", figures.last_success),
         "When the last successful retrain finished."),
        ("drift_ratio", figures.drift,
         "Median of real over predicted cost in the last three successful retrains.", "resource"),
        ("new_ratings", "forecast.new_ratings", "Ratings added since the last successful retrain."),
        ("new_users", "forecast.new_users", "Users added since the last successful retrain."),
        ("retrain_due", lambda status: status.forecast and bool(status.forecast.retrain_due),
         "1 if enough new data or time has built up for a retrain."),
        ("workload_errors_total", "errors", "Failures to forecast the workload."),
        ("trials_total", "trials_run", "Trials run."),
        ("trial_seconds_total", "trial_seconds", "Wall time spent on trials."),
    )),
    *(_metric("table", *row) for row in (
        ("table_ratings", "shape.ratings", "Accepted rows, repeated pairs included."),
        ("table_users", "shape.users", "Distinct users."),
        ("table_items", "shape.items", "Distinct items."),
        ("table_density_ratio", "shape.density", "Ratings over users times items."),
        ("table_rejected_rows", "shape.rejected_rows", "Rows that were not read as ratings."),
        ("table_readable", figures.is_readable, "0 if the last attempt to read the table failed."),
        ("table_checked_timestamp_seconds", "checked_seconds",
         "When the table was last counted or found unchanged."),
        ("table_errors_total", "errors", "Failed attempts to read the table."),
        ("table_scans_total", "scans", "Scans of the table."),
        ("table_scan_seconds_total", "scan_seconds", "Wall time spent on scans."),
    )),
    *(_metric("daemon", *row) for row in (
        ("config_ok", "config_ok", "0 while the config file is refused and an older one runs."),
        ("undelivered_alerts", "undelivered_alerts", "Alerts that wait for a notifier."),
        ("notification_failures_total", "notification_failures", "Failed attempts to notify."),
    )),
)
# fmt: on
