"""The real daemon, scraped by a real Prometheus that alerts through a real Alertmanager."""

import json
import re
import subprocess
import sys
import time

import pytest

from tests.support import monitoring
from tests.support.monitoring import DEPLOY, eventually, query, routed
from tests.support.receiver import Receiver
from whitebox_daemon.generated import generate_ratings

WHITEBOX = [sys.executable, "-m", "whitebox_daemon"]
CONFIG = """
state_dir: state
listen: {listen}
tables:
  ratings: {{path: ratings.csv, poll: 1s}}
workloads:
  knn:
    table: ratings
    algorithm: surprise.KNNBasic
    quota: {{time: 1h, memory: 1GiB}}
    trials: {{budget: 1m}}
"""
MONTH = 30 * 86400


def dashboard_queries():
    """As Grafana would send them, with every instance chosen and one workload."""
    board = json.loads((DEPLOY / "grafana/whitebox.json").read_text())
    expressions = [each["expr"] for panel in board["panels"] for each in panel.get("targets", [])]
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            expressions.append(f"{series} unless on ({label}) vector(0)")  # Those with the label.
    for name, value in {"$instance": ".+", "$workload": "knn", "$__rate_interval": "1m"}.items():
        expressions = [each.replace(name, value) for each in expressions]
    return expressions


@pytest.fixture
def daemon(tmp_path):
    start = int(time.time()) - MONTH
    table = generate_ratings(800, 300, 20_000, start_timestamp=start, span_seconds=MONTH)
    table.sort_values("timestamp").to_csv(tmp_path / "ratings.csv", index=False)
    address = monitoring.free_address()
    (tmp_path / "config.yaml").write_text(CONFIG.format(listen=address))
    with subprocess.Popen([*WHITEBOX, "run", "--config", "config.yaml"], cwd=tmp_path) as process:
        yield process, address
        process.terminate()


def test_a_growing_table_fills_the_dashboard_and_raises_an_alert_that_resolves(tmp_path, daemon):
    process, address = daemon
    with (
        Receiver() as hook,
        monitoring.alertmanager(tmp_path, hook.url) as alertmanager,
        monitoring.prometheus(tmp_path, address, alertmanager) as prometheus,
    ):
        eventually(lambda: query(prometheus, 'whitebox_verdict{verdict="fits"} == 1'))
        record = ["record", "knn", "--config", "config.yaml", "--time", "2s", "--memory", "150MiB"]
        subprocess.run([*WHITEBOX, *record], cwd=tmp_path, check=True)
        eventually(lambda: query(prometheus, "whitebox_real_memory_bytes"))
        eventually(lambda: query(prometheus, "rate(process_cpu_seconds_total[1m])"))
        expressions = dashboard_queries()
        assert len(expressions) > 20
        assert [each for each in expressions if not query(prometheus, each)] == []
        assert not routed(hook, "WhiteboxOverQuota", "firing")

        table = tmp_path / "ratings.csv"
        before = table.read_text()
        with table.open("a") as file:
            now = int(time.time())
            file.writelines(f"{user},{user % 300 + 1},4,{now}\n" for user in range(1000, 16_000))
        alert, *_ = eventually(lambda: routed(hook, "WhiteboxOverQuota", "firing"))
        assert (alert["labels"]["workload"], alert["labels"]["severity"]) == ("knn", "critical")
        costs = r"Peak memory: [\d.]+GiB \(up to [\d.]+GiB\) against a quota of 1GiB\."
        assert re.search(costs, alert["annotations"]["description"])

        table.write_text(before)
        eventually(lambda: routed(hook, "WhiteboxOverQuota", "resolved"))

        process.terminate()
        eventually(lambda: routed(hook, "WhiteboxDown", "firing"))
        groups = monitoring.get_json(f"http://{prometheus}/api/v1/rules")["data"]["groups"]
        assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
