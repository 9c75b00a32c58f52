"""The terminal, the alerts and the page say the same of a breach."""

import html
import re
import subprocess
import time
from dataclasses import replace

import pytest
import yaml

from tests.support.histories import DAY, NOW
from tests.support.monitoring import DEPLOY, program
from tests.support.retrains import grown, long_svd
from tests.support.statuses import full_status, snapshot_of
from whitebox_daemon.cli.render import forecast_text
from whitebox_daemon.daemon.cycle.alerts import Patience, advance
from whitebox_daemon.values.breach import Breach, word_breach
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.table import DatedShape
from whitebox_daemon.values.workload import Schedule
from whitebox_daemon.web.report import render_page

PATIENCE = Patience(60, 60)


def on_day(day):
    return grown(long_svd().shape, 1 + day / 200)


def forecast(breach_day, *, days=range(-120, 0), resource=TIME, **changes):
    limit = long_svd().forecast(shape=on_day(breach_day)).cost.of(resource).expected
    shapes = [DatedShape(NOW + day * DAY, on_day(day)) for day in days]
    return long_svd().forecast(**{"shapes": shapes, "quota": {resource: limit}, **changes})


def day(seconds):
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def test_each_case_without_a_date_has_words_of_its_own():
    flat = [DatedShape(NOW - days * DAY, on_day(0)) for days in range(60)]
    cases = [
        (forecast(-60), "already"),
        (forecast(-60, days=()), "already"),
        (forecast(900), "possible"),
        (forecast(50_000), "none"),
        (forecast(60, shapes=flat), "none"),
        (forecast(60, days=()), "unknown"),
        (replace(forecast(60), verdict="unknown"), "unknown"),
        (forecast(60, quota={}), "no_quota"),
    ]
    words = [word_breach(each) for each, _ in cases]
    assert [each.kind for each in words] == [kind for _, kind in cases]
    assert len({each.text for each in words}) == len(cases) - 1


@pytest.mark.parametrize(
    ("schedule", "kind"), [(None, "breach_ahead"), (Schedule("0 8 14 12 *", "UTC"), "quota")]
)
def test_all_three_lead_with_the_early_end_even_if_the_next_run_is_over(schedule, kind):
    result = forecast(10, resource=MEMORY, schedule=schedule)
    (breach,), words = result.breaches, word_breach(result)
    assert (result.verdict == "over") == bool(schedule)
    assert words.short == f"{day(breach.earliest_seconds)} to {day(breach.latest_seconds)}"
    assert words.text.index(day(breach.earliest_seconds)) < words.text.index("most likely")
    _, alert = advance("svd", kind, None, result, NOW, PATIENCE)
    page = render_page(snapshot_of(replace(full_status(), forecast=result)))
    for text in (
        forecast_text("svd", result),
        alert.text,
        html.unescape(re.sub("<[^>]*>", "", page)),
    ):
        assert words.text in text and "already" not in text


@pytest.mark.parametrize("breach_day", [180.9, 181.1])
def test_the_date_and_the_verdict_of_the_next_run_agree(breach_day):
    result = forecast(breach_day, schedule=Schedule("0 8 14 12 *", "UTC"))
    is_sooner = result.breaches[0].expected_seconds < result.next_run_seconds
    assert (result.verdict == "over", word_breach(result).kind) == (is_sooner, "ahead")


def test_the_host_is_outgrown_like_a_quota():
    limit = forecast(60, resource=MEMORY).quota[MEMORY]
    result = forecast(60, quota={}, host=Host(round(limit)))
    assert result.breaches[0].expected_seconds == pytest.approx(NOW + 60 * DAY, abs=DAY)
    assert "outgrow its host's memory between" in word_breach(result).text


def test_a_standing_alert_follows_the_dates_without_being_announced_again():
    standing, raised = advance("svd", "breach_ahead", None, forecast(10), NOW, PATIENCE)
    later = replace(forecast(5), quota=raised.forecast.quota)
    standing, again = advance("svd", "breach_ahead", standing, later, NOW + DAY, PATIENCE)
    assert again is None and word_breach(later).text in standing.alert.text
    assert (standing.alert.id, standing.alert.timestamp_seconds) == (raised.id, NOW)


@pytest.mark.parametrize("host_bytes", [2**30, 2**40])
def test_the_prometheus_rule_has_the_same_sentences(tmp_path, host_bytes):
    breaches = (Breach(MEMORY, 9 * DAY, 4 * DAY, 20 * DAY), Breach(TIME, 40 * DAY, 3 * DAY, None))
    result = replace(full_status(verdict="fits").forecast, breaches=breaches, host=Host(host_bytes))
    values = {
        "breach_within_horizon{%s}": 1,
        "quota_memory_bytes{%s}": result.quota[MEMORY],
        "workload_host_memory_bytes{%s}": host_bytes,
    }
    for breach in breaches:
        name = f'timestamp_seconds{{%s,resource="{breach.resource}"}}'
        values[f"breach_{name}"] = breach.expected_seconds
        values[f"breach_earliest_{name}"] = breach.earliest_seconds
        values[f"breach_latest_{name}"] = breach.latest_seconds
    series = [
        {"series": "whitebox_" + name % 'instance="a",workload="svd"', "values": f"{value}x30"}
        for name, value in values.items()
        if value
    ]
    alert = {
        "exp_labels": {"severity": "warning", "instance": "a", "workload": "svd"},
        "exp_annotations": {
            "summary": "svd is outgrowing its quota",
            "description": f"{word_breach(result).text} The status page at a shows the growth.",
            "runbook": "docs/runbooks.md#whiteboxbreachahead",
        },
    }
    check = {"eval_time": "30m", "alertname": "WhiteboxBreachAhead", "exp_alerts": [alert]}
    test = {"interval": "1m", "input_series": series, "alert_rule_test": [check]}
    path = tmp_path / "test.yml"
    rules = [str(DEPLOY / "prometheus/alerts.yml")]
    path.write_text(yaml.safe_dump({"rule_files": rules, "tests": [test]}))
    done = subprocess.run([program("promtool"), "test", "rules", path], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
