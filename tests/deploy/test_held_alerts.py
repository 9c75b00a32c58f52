"""The rules end an alert only on evidence. promtool plays each story, a step an hour."""

import subprocess

import pytest
import yaml

from tests.support.monitoring import DEPLOY, program

DAEMON = 'job="whitebox",instance="a"'
WORKLOAD = f'{DAEMON},workload="knn"'
VERDICTS = ("fits", "at_risk", "over", "unknown", "no_quota")


@pytest.fixture
def play(tmp_path):
    """A step is a verdict, `removed`, `down`, or `unscraped` for a Prometheus that was stopped."""

    def play(alert, steps, firing, others=None, minutes=60):
        def series(name, value):
            values = [str(value(step)) for step in steps for _ in range(60 // minutes)]
            return {"series": name, "values": " ".join(values)}

        def exported(value):
            return lambda step: value(step) if step in VERDICTS else "stale"

        inputs = [series(f"up{{{DAEMON}}}", lambda s: {"down": 0, "unscraped": "stale"}.get(s, 1))]
        for verdict in VERDICTS:
            name = f'whitebox_verdict{{{WORKLOAD},verdict="{verdict}"}}'
            inputs.append(series(name, exported(lambda step, v=verdict: int(step == v))))
        inputs += [series(name, exported(value)) for name, value in (others or {}).items()]
        count = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}}) or vector(0)'
        checks = [
            {
                "expr": count,
                "eval_time": f"{hour}h",
                "exp_samples": [{"labels": "{}", "value": int(mark == "#")}],
            }
            for hour, mark in enumerate(firing)
            if mark != "?"
        ]
        assert len(firing) == len(steps)
        interval = f"{minutes}m"
        test = {"interval": interval, "input_series": inputs, "promql_expr_test": checks}
        rules = [str(DEPLOY / "prometheus/alerts.yml")]
        path = tmp_path / "story.yml"
        path.write_text(
            yaml.safe_dump({"rule_files": rules, "evaluation_interval": interval, "tests": [test]})
        )
        done = subprocess.run([program("promtool"), "test", "rules", path], capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()

    return play


@pytest.mark.parametrize(
    ("story", "firing"),
    [
        ("fits over unknown unknown fits unknown down", ".###..."),
        ("over unknown at_risk unknown", "##.."),
        ("over unknown no_quota unknown", "##.."),
        ("over unknown removed down unknown", "##..."),
        ("over removed down", "#.."),
        ("over unknown down down unknown over fits down", "######.."),
        ("over unknown unscraped unscraped unknown down fits", "##??##."),
        ("over fits unscraped unknown", "#..."),
        ("over " + "unknown " * 200 + "down " * 200 + "fits", "#" + ("?" * 199 + "#") * 2 + "."),
    ],
    ids=lambda text: text[:50],
)
def test_over_ends_only_on_another_verdict_or_on_removal(play, story, firing):
    play("WhiteboxOverQuota", story.split(), firing)


def test_at_risk_holds_until_it_is_better_or_worse(play):
    story = "at_risk at_risk unknown down over unknown at_risk at_risk fits unknown"
    play("WhiteboxAtRisk", story.split(), ".###...#..")


def test_a_breach_ahead_holds_until_a_forecast_no_longer_has_it(play):
    def ahead(value, otherwise):
        return lambda step: value if step == "at_risk" else otherwise

    others = {
        f'whitebox_breach_timestamp_seconds{{{WORKLOAD},resource="time"}}': ahead(10**6, "stale"),
        f"whitebox_breach_within_horizon{{{WORKLOAD}}}": ahead(1, 0),
    }
    story = "at_risk at_risk unknown down over fits unknown at_risk at_risk removed down"
    play("WhiteboxBreachAhead", story.split(), ".####...#..", others)


@pytest.mark.parametrize(
    ("alert", "metric", "bad", "good"),
    [
        ("ForecastUnknown", "", 0, 0),
        ("ForecastStale", f"forecast_stale{{{WORKLOAD}}}", 1, 0),
        ("TableUnreadable", f'table_readable{{{DAEMON},table="t"}}', 0, 1),
        ("ForecastDrift", f'drift_ratio{{{WORKLOAD},resource="time"}}', 2, 1),
        ("RetrainOverdue", f"retrain_due{{{WORKLOAD}}}", 1, 0),
        ("ConfigRefused", f"config_ok{{{DAEMON}}}", 0, 1),
        ("AlertsUndelivered", f"undelivered_alerts{{{DAEMON}}}", 3, 0),
    ],
)
def test_a_daemon_that_is_down_neither_ends_nor_raises_an_alert(play, alert, metric, bad, good):
    others = {f"whitebox_forecast_checked_timestamp_seconds{{{WORKLOAD}}}": lambda step: 0}
    if metric:
        others[f"whitebox_{metric}"] = lambda step: bad if step == "unknown" else good
    story = "unknown unknown down down unknown fits down down"
    # These rules read their last result, which Prometheus looks back only 5 minutes for.
    play(f"Whitebox{alert}", story.split(), ".####...", others, minutes=4)
