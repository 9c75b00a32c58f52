"""Every metric: its name, how it is read from a snapshot, and its help text."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import get_args

from whitebox_daemon.values.cost import Estimate, Verdict
from whitebox_daemon.values.host import PlannedRun
from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.status import Snapshot, WorkloadStatus
from whitebox_daemon.web import figures

Labels = tuple[str, ...]
"""The values of a series' labels."""

_VERDICTS = get_args(Verdict)
_JOULES_PER_KWH = 3.6e6
_LEAST_GAP_SECONDS = 15 * 60
"""Runs that are closer are exported as one, so that a workload has at most 97 in a day."""


@dataclass(frozen=True)
class Definition:
    name: str
    help: str
    labels: tuple[str, ...]
    series: Callable[[Snapshot], dict[Labels, float]]

    @property
    def kind(self) -> str:
        return "counter" if self.name.endswith("_total") else "gauge"


@dataclass(frozen=True)
class _Source[Subject]:
    """The things in a snapshot that each get one series. Call it to define a metric of them."""

    labels: tuple[str, ...]
    subjects: Callable[[Snapshot], Iterable[tuple[Labels, Subject]]]

    def __call__(self, name: str, read: Callable[[Subject], float | None], help: str) -> Definition:
        def series(snapshot: Snapshot) -> dict[Labels, float]:
            # An unknown value is left out, since 0 would read as a retrain that costs nothing.
            return {
                labels: value
                for labels, subject in self.subjects(snapshot)
                if (value := read(subject)) is not None and math.isfinite(value)
            }

        return Definition(f"whitebox_{name}", help, self.labels, series)

    def part[Part](self, read: Callable[[Subject], Part | None]) -> _Source[Part]:
        """One part of each subject, for the subjects that have it."""
        return _Source(
            self.labels,
            lambda snapshot: (
                (labels, part)
                for labels, subject in self.subjects(snapshot)
                if (part := read(subject)) is not None
            ),
        )

    def by[Key: str, Part](
        self, label: str, read: Callable[[Subject], Mapping[Key, Part]]
    ) -> _Source[Part]:
        """Several parts of each subject, told apart by one more label."""
        return _Source(
            (*self.labels, label),
            lambda snapshot: (
                ((*labels, key), part)
                for labels, subject in self.subjects(snapshot)
                for key, part in read(subject).items()
            ),
        )


def _verdicts(status: WorkloadStatus) -> dict[str, bool]:
    current = figures.verdict(status)
    return {verdict: verdict == current for verdict in _VERDICTS}


def _planned_runs(snapshot: Snapshot) -> Iterator[tuple[Labels, PlannedRun]]:
    joined: dict[str, list[PlannedRun]] = {}
    for run in snapshot.timeline.runs if snapshot.timeline else ():
        own = joined.setdefault(run.workload, [])
        if own and run.start_seconds - own[-1].latest_end_seconds < _LEAST_GAP_SECONDS:
            own[-1] = replace(run, start_seconds=own[-1].start_seconds)
        else:
            own.append(run)
    for name, runs in joined.items():
        yield from (((name, str(number)), run) for number, run in enumerate(runs, 1))


_daemon = _Source[Snapshot]((), lambda snapshot: [((), snapshot)])
_table = _daemon.by("table", lambda it: it.tables)
_shape = _table.part(lambda it: it.shape)
_workload = _daemon.by("workload", lambda it: it.workloads)
_last_run = _workload.part(lambda it: it.real_runs[-1] if it.real_runs else None)
_last_success = _workload.part(figures.last_success)
_forecast = _workload.part(lambda it: it.forecast)
_energy = _forecast.part(lambda it: it.energy_kwh)
_price = _forecast.part(lambda it: it.price)
_breach = _forecast.by("resource", lambda it: {each.resource: each for each in it.breaches})
_remedy = _forecast.by("kind", lambda it: {each.kind: each for each in it.remedies})
_neighbors = _forecast.part(lambda it: it.neighbors)
_advised = _neighbors.part(lambda it: it.choice)
_overlap = _forecast.part(lambda it: it.overlap)
_host = _daemon.part(lambda it: it.timeline)
_planned = _Source(("workload", "run"), _planned_runs)


def _estimate(
    source: _Source[Estimate], name: str, unit: str, what: str, high: str = "Upper bound"
) -> Iterator[Definition]:
    yield source(f"{name}{unit}", lambda it: it.expected, f"Predicted {what}.")
    yield source(f"{name}_low{unit}", lambda it: it.low, f"Lower bound of the {what}.")
    yield source(f"{name}_high{unit}", lambda it: it.high, f"{high} of the {what}.")


def _of_resource(resource: Resource) -> Iterator[Definition]:
    traits = resource.traits
    word, unit, label = traits.metric, f"_{traits.unit.name}", traits.label
    high = "Safe upper bound" if traits.scatter.high_is_safe else "Upper end of the 90% interval"
    cost = _forecast.part(lambda it: it.cost.of(resource))
    yield from _estimate(cost, f"predicted_{word}", unit, f"{label} of the next retrain", high)
    last = f"{label} of the last successful retrain"
    yield _last_success(f"real_{word}{unit}", lambda it: it.used.get(resource), f"Measured {last}.")
    if resource in LIMITED:
        predicted = _last_success.part(lambda it: it.predicted.get(resource))
        yield predicted(
            f"real_predicted_{word}{unit}", lambda it: it.expected, f"Predicted {last}."
        )
        quota = _workload.part(lambda it: it.workload.quota.get(resource))
        yield quota(f"quota_{word}{unit}", float, f"The quota on {label}.")


# fmt: off
METRICS = (
    *(definition for resource in Resource for definition in _of_resource(resource)),
    *_estimate(_forecast.part(lambda it: it.rmse), "predicted_rmse", "", "RMSE of the full model"),
    _energy("predicted_energy_joules", lambda it: it.expected * _JOULES_PER_KWH,
        "Predicted energy use of the next retrain."),
    _price("predicted_price", lambda it: it.expected,
        "Predicted price of the next retrain's energy, in the tariff's currency."),
    _workload.by("resource", figures.quota_shares)("quota_used_ratio", float,
        "Predicted cost divided by its quota. A known lower bound is used if it is higher."),
    _forecast("workload_host_memory_bytes", lambda it: it.host_memory_bytes,
        "Memory of the workload's host. Absent if it evidently retrains on an unknown machine."),
    _overlap.by("other", lambda it: dict.fromkeys(it.others, 1))("overlap", float,
        "1 for each workload beside which it may need more memory than the host has."),
    _overlap("overlap_timestamp_seconds", lambda it: it.start_seconds,
        "When the next such overlap begins."),
    _overlap("overlap_memory_high_bytes", lambda it: it.memory.high,
        "Safe upper bound of the memory that the overlapping retrains need together."),
    _workload.by("verdict", _verdicts)("verdict", float,
        "1 for the current verdict, 0 for the others."),
    _workload.by("table", lambda it: {it.workload.table: 1})("workload_info", float,
        "Always 1. The labels name the workload's table."),
    _forecast("forecast_timestamp_seconds", lambda it: it.timestamp_seconds,
        "When the forecast was made."),
    _workload("forecast_checked_timestamp_seconds", lambda it: it.checked_seconds,
        "When the forecast was last confirmed to match its table."),
    _workload("forecast_stale", lambda it: it.stale if it.forecast else None,
        "1 if the table can't be read, or hasn't been checked for too long."),
    _forecast("next_retrain_timestamp_seconds", lambda it: it.next_run_seconds,
        "When the next scheduled retrain starts. The forecast is for that retrain."),
    _breach("breach_timestamp_seconds", lambda it: it.expected_seconds,
        "When the table's growth is expected to take the cost over its quota."),
    _breach("breach_earliest_timestamp_seconds", lambda it: it.earliest_seconds,
        "The earliest time at which the cost is likely to exceed its quota."),
    _breach("breach_latest_timestamp_seconds", lambda it: it.latest_seconds,
        "The latest time at which the cost is likely to exceed its quota. Absent if it may never."),
    _forecast("breach_within_horizon", lambda it: it.breach_within_horizon,
        "1 if a quota will be exceeded within the workload's horizon."),
    _remedy("remedy", lambda it: 1, "1 for each kind of remedy that the forecast suggests."),
    _neighbors("neighbors_approximation_advised", lambda it: it.choice is not None,
        "1 if an approximate neighbour graph is advised, 0 if the exact one is."),
    _neighbors("neighbors_measured_ratings", lambda it: it.study.ratings,
        "Number of ratings that the neighbour advice was measured on."),
    _advised("neighbors_advised_alpha", lambda it: it.alpha,
        "Parameter alpha of the advised neighbour graph."),
    _advised("neighbors_advised_gamma", lambda it: it.gamma,
        "Parameter gamma of the advised neighbour graph."),
    _advised("neighbors_advised_recall_ratio", lambda it: it.recall,
        "Recall of the advised neighbour graph."),
    _advised("neighbors_advised_speedup_ratio", lambda it: it.speedup,
        "Build time of the exact neighbour graph divided by that of the advised one."),
    _last_run("last_retrain_succeeded", lambda it: it.outcome == "succeeded",
        "1 if the last recorded retrain succeeded."),
    _last_success("last_success_timestamp_seconds", lambda it: it.finished_seconds,
        "When the last successful retrain finished."),
    _workload.by("resource", figures.drift)("drift_ratio", float,
        "Real cost divided by predicted cost: the median of the last three successful retrains."),
    _forecast("new_ratings", lambda it: it.new_ratings,
        "Ratings added since the last successful retrain."),
    _forecast("new_users", lambda it: it.new_users,
        "Users added since the last successful retrain."),
    _forecast("retrain_due", lambda it: bool(it.retrain_due),
        "1 if a retrain is due, because of new data or the time since the last one."),
    _workload("workload_errors_total", lambda it: it.errors,
        "Failed attempts to forecast the workload."),
    _workload("trials_total", lambda it: it.trials_run, "Trials run."),
    _workload("trial_seconds_total", lambda it: it.trial_seconds, "Wall time spent on trials."),
    _shape("table_ratings", lambda it: it.ratings,
        "Rows read as ratings, including repeats of a user and item."),
    _shape("table_users", lambda it: it.users, "Distinct users."),
    _shape("table_items", lambda it: it.items, "Distinct items."),
    _shape("table_density_ratio", lambda it: it.density, "Ratings / (users * items)."),
    _shape("table_rejected_rows", lambda it: it.rejected_rows,
        "Rows that could not be read as ratings."),
    _table("table_readable", figures.is_readable,
        "0 if the last attempt to read the table failed."),
    _table("table_checked_timestamp_seconds", lambda it: it.checked_seconds,
        "When the table was last counted or found unchanged."),
    _table("table_errors_total", lambda it: it.errors, "Failed attempts to read the table."),
    _table("table_scans_total", lambda it: it.scans, "Scans of the table."),
    _table("table_scan_seconds_total", lambda it: it.scan_seconds, "Wall time spent on scans."),
    _host("host_memory_bytes", lambda it: it.host_memory_bytes,
        "Memory of the host that the workloads share."),
    *_estimate(_host.part(lambda it: it.peak), "host_predicted_peak_memory", "_bytes",
        "peak memory of the host's retrains together", "Safe upper bound"),
    _host("host_predicted_peak_timestamp_seconds", lambda it: it.peak_seconds,
        "When that peak next begins. Absent if it is that of a workload with no schedule."),
    _planned("planned_run_start_timestamp_seconds", lambda it: it.start_seconds,
        "When a scheduled retrain of the coming day starts."),
    _planned("planned_run_latest_end_timestamp_seconds", lambda it: it.latest_end_seconds,
        "When it ends, by the upper bound of its wall time."),
    _planned("planned_run_memory_high_bytes", lambda it: it.memory.high,
        "Safe upper bound of its peak memory."),
    _daemon("config_ok", lambda it: it.config_ok,
        "0 if the last reload failed, so the previous config is still in use."),
    _daemon("undelivered_alerts", lambda it: it.undelivered_alerts,
        "Alerts waiting to be delivered to a notifier."),
    _daemon("notification_failures_total", lambda it: it.notification_failures,
        "Failed attempts to deliver an alert."),
)
# fmt: on
