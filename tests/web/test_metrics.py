import math
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from tests.support.monitoring import program
from tests.support.statuses import GIB, MARKUP, full_status, snapshot_of
from whitebox_daemon.forecast.host.sharing import with_shared_host
from whitebox_daemon.values.cost import Cost, Estimate
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.status import Snapshot, TableStatus, WorkloadStatus
from whitebox_daemon.values.workload import Schedule, Workload
from whitebox_daemon.web.exposition import Exposition
from whitebox_daemon.web.metrics import METRICS


def scrape(snapshot, exposition=None):
    """Values by the name after `whitebox_`, and then the labels' values in their names' order."""
    text = (exposition or Exposition()).render(snapshot).decode()
    return {
        (sample.name.removeprefix("whitebox_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name.startswith("whitebox_")
    }


def sharing(*statuses, cron="0 2 * * *"):
    """All on one schedule, on a host that has room for one of them."""
    scheduled = (
        replace(
            each,
            workload=replace(each.workload, schedule=Schedule(cron, "UTC")),
            forecast=replace(each.forecast, host=Host(6 * GIB)),
        )
        for each in statuses
    )
    return with_shared_host(snapshot_of(*scheduled), 6 * GIB, now=86400 + 12 * 3600)


def test_a_full_snapshot_exports_every_metric_and_promtool_finds_no_fault():
    snapshot = sharing(full_status(), full_status(f"{MARKUP}\n"))
    assert {f"whitebox_{key[0]}" for key in scrape(snapshot)} == {each.name for each in METRICS}
    assert not {"job", "instance"} & {label for each in METRICS for label in each.labels}
    command = [program("promtool"), "check", "metrics"]
    result = subprocess.run(command, input=Exposition().render(snapshot), capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_values():
    status = full_status()
    now = status.forecast.timestamp_seconds
    expected = {
        ("predicted_training_seconds", "svd"): 2000,
        ("predicted_training_low_seconds", "svd"): 1800,
        ("predicted_training_high_seconds", "svd"): 2200,
        ("predicted_memory_bytes", "svd"): 4 * GIB,
        ("predicted_energy_joules", "svd"): 1.8e6,
        ("quota_training_seconds", "svd"): 1800,
        ("quota_memory_bytes", "svd"): 8 * GIB,
        ("quota_used_ratio", "memory", "svd"): 0.5,
        ("verdict", "over", "svd"): 1,
        ("verdict", "fits", "svd"): 0,
        ("forecast_timestamp_seconds", "svd"): now,
        ("breach_earliest_timestamp_seconds", "memory", "svd"): now + 8 * 86400,
        ("last_success_timestamp_seconds", "svd"): now - 86400,
        ("real_training_seconds", "svd"): 2100,
        ("drift_ratio", "time", "svd"): 1.1,
        ("remedy", "limit", "svd"): 1,
        ("neighbors_advised_recall_ratio", "svd"): 0.93,
        ("table_users", "ratings"): 10_000,
        ("table_items", "ratings"): 5000,
        ("table_readable", "ratings"): 1,
    }
    values = scrape(snapshot_of(status))
    assert {key: values[key] for key in expected} == pytest.approx(expected, rel=1e-12)


def test_the_hosts_peak_and_coming_day():
    values, start = scrape(sharing(full_status("a"), full_status("b"))), 2 * 86400 + 2 * 3600
    assert values["host_predicted_peak_memory_bytes",] == 8 * GIB
    assert values["overlap", "b", "a"] == values["overlap", "a", "b"] == 1
    assert values["planned_run_start_timestamp_seconds", "1", "a"] == start
    assert values["planned_run_latest_end_timestamp_seconds", "1", "a"] == start + 2200


def test_a_frequent_retrain_is_one_planned_run():
    values = scrape(sharing(full_status(), cron="* * * * *"))
    assert [key[1] for key in values if key[0] == "planned_run_memory_high_bytes"] == ["1"]


def test_what_is_unknown_is_left_out():
    snapshot = Snapshot({"t": TableStatus()}, {"new": WorkloadStatus(Workload("new", "t"))})
    values = scrape(snapshot)
    assert values["verdict", "unknown", "new"] == 1
    gauges = {key[0] for key in values if key[1:] and not key[0].endswith("_total")}
    assert gauges == {"verdict", "workload_info"}


def test_a_lower_bound_shows_in_the_share_of_quota_and_not_as_a_prediction():
    status = full_status()
    cost = Cost("", {CPU: Estimate(math.nan, 0, math.inf)}, least={MEMORY: 16 * GIB})
    values = scrape(snapshot_of(replace(status, forecast=replace(status.forecast, cost=cost))))
    assert values["quota_used_ratio", "memory", "svd"] == 2
    absent = ["predicted_memory_bytes", "predicted_cpu_seconds", "predicted_cpu_high_seconds"]
    assert not {*((name, "svd") for name in absent), ("quota_used_ratio", "time", "svd")} & {
        *values
    }


def test_killed_runs_and_other_settings_are_no_drift():
    status = full_status()
    first, second, third, last = status.real_runs
    runs = (
        first,
        replace(second, scope=Scope(definition="other")),
        third,
        replace(last, outcome="killed"),
    )
    values = scrape(snapshot_of(replace(status, real_runs=runs)))
    assert values["last_retrain_succeeded", "svd"] == 0
    assert values["real_training_seconds", "svd"] == third.used[TIME]
    assert ("drift_ratio", "time", "svd") not in values


NAMES = st.sampled_from(["a", "b", 'q"\\n', "x\ny", "é\u2028"])


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(NAMES, st.sampled_from([0.5, 1.0]), max_size=3), max_size=4))
def test_a_scrape_never_depends_on_those_before_it(history):
    exposition = Exposition()
    for scales in history:
        snapshot = snapshot_of(*(full_status(name, scale=scale) for name, scale in scales.items()))
        values = scrape(snapshot, exposition)
        assert values == scrape(snapshot)
        times = {
            key[1]: value for key, value in values.items() if key[0] == "predicted_cpu_seconds"
        }
        assert times == {name: 2000 * scale for name, scale in scales.items()}
