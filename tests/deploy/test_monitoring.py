"""The real daemon, scraped by a real Prometheus that alerts through a real Alertmanager."""

import json
import re
import time
from urllib.parse import urlencode, urlsplit

from tests.support import monitoring
from tests.support.monitoring import DEPLOY, eventually, query, routed
from tests.support.receiver import Receiver
from tests.support.site import Site
from whitebox_daemon.generated import generate_ratings

MONTH = 30 * 86400


def dashboard_queries():
    """As Grafana would send them, with every instance chosen and one workload."""
    board = json.loads((DEPLOY / "grafana/whitebox.json").read_text())
    expressions = [each["expr"] for panel in board["panels"] for each in panel.get("targets", [])]
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            expressions.append(f"{series} unless on ({label}) vector(0)")  # Those with the label.
    for name, value in {
        "$instance": ".+",
        "$workload": "nightly",
        "$__interval_ms": "60000",
        "$__rate_interval": "1m",
    }.items():
        expressions = [each.replace(name, value) for each in expressions]
    return expressions


def hours_with_a_retrain(prometheus, expressions):
    """In the dashboard's timeline, which asks about the future."""
    [timeline] = (each for each in expressions if "planned_run" in each)
    now = time.time()
    span = urlencode({"query": timeline, "start": now, "end": now + 86400, "step": 60})
    answer = monitoring.get_json(f"http://{prometheus}/api/v1/query_range?{span}")
    [series] = answer["data"]["result"]
    assert len(series["values"]) >= 24 * 60
    return sorted(
        {time.gmtime(when + 60).tm_hour for when, held in series["values"] if held != "0"}
    )


def test_a_growing_table_fills_the_dashboard_and_raises_an_alert_that_resolves(tmp_path):
    start = int(time.time()) - MONTH
    ratings = generate_ratings(800, 300, 20_000, start_timestamp=start, span_seconds=MONTH)
    # Users come at a steady pace, so that there is a breach date.
    ratings["timestamp"] = start + ratings["user"].rank(method="first") * MONTH // len(ratings)
    site = Site(tmp_path, ratings.astype({"timestamp": int}).sort_values("timestamp"))
    site.write(len(ratings))
    site.change(algorithm="surprise.KNNBasic", quota={"time": "1h", "memory": "1GiB"})
    hour = (time.gmtime().tm_hour + 6) % 24
    site.change(schedule={"cron": f"0 {hour} * * *", "time_zone": "UTC"})
    with (
        site.daemon() as daemon,
        Receiver() as hook,
        monitoring.alertmanager(tmp_path, hook.url) as alertmanager,
        monitoring.prometheus(tmp_path, urlsplit(daemon.url).netloc, alertmanager) as prometheus,
    ):
        eventually(lambda: query(prometheus, 'whitebox_verdict{verdict="fits"} == 1'))
        site.command("record", "nightly", "--time", "2s", "--memory", "150MiB", check=True)
        eventually(lambda: query(prometheus, "whitebox_real_memory_bytes"))
        eventually(lambda: query(prometheus, "rate(process_cpu_seconds_total[1m])"))
        expressions = dashboard_queries()
        assert len(expressions) > 20
        assert [each for each in expressions if not query(prometheus, each)] == []
        assert hours_with_a_retrain(prometheus, expressions) == [hour]
        assert not routed(hook, "WhiteboxOverQuota", "firing")

        with site.table.open("a") as file:
            now = int(time.time())
            file.writelines(f"{user},{user % 300 + 1},4,{now}\n" for user in range(1000, 16_000))
        alert, *_ = eventually(lambda: routed(hook, "WhiteboxOverQuota", "firing"))
        assert (alert["labels"]["workload"], alert["labels"]["severity"]) == ("nightly", "critical")
        costs = r"Peak memory: [\d.]+GiB \(up to [\d.]+GiB\) against a quota of 1GiB\."
        assert re.search(costs, alert["annotations"]["description"])

        site.write(len(ratings))
        eventually(lambda: routed(hook, "WhiteboxOverQuota", "resolved"))

        daemon.stop()
        eventually(lambda: routed(hook, "WhiteboxDown", "firing"))
        groups = monitoring.get_json(f"http://{prometheus}/api/v1/rules")["data"]["groups"]
        assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
