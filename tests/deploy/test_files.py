"""The shipped files and their docs, held against what is really exported."""

import re
import subprocess

import pytest
import yaml

from tests.support.monitoring import DEPLOY, ROOT, program
from whitebox_daemon import config
from whitebox_daemon.notifiers import KINDS
from whitebox_daemon.notifiers.rules import RULES
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.web import listener, server
from whitebox_daemon.web.metrics import METRICS


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


ALERTS = {
    rule["alert"]: rule
    for group in load("prometheus/alerts.yml")["groups"]
    for rule in group["rules"]
    if "alert" in rule
}


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config prometheus/prometheus.yml",
        "promtool test rules prometheus/alerts_test.yml",
        "amtool check-config alertmanager/alertmanager.yml",
    ],
)
def test_the_servers_own_tools_accept_the_files(command):
    name, *arguments = command.split()
    result = subprocess.run([program(name), *arguments], cwd=DEPLOY, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_is_described_tested_and_has_a_runbook():
    runbooks = (ROOT / "docs/runbooks.md").read_text()
    assert re.findall(r"^## (\w+)$", runbooks, re.MULTILINE) == list(ALERTS)
    cases = [
        case
        for test in load("prometheus/alerts_test.yml")["tests"]
        for case in test.get("alert_rule_test", [])
    ]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == set(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"].keys() == {"summary", "description", "runbook"}
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{name.lower()}"
        assert f"## {name}\n\n{rule['labels']['severity'].capitalize()}." in runbooks


def test_direct_notifiers_and_routes_use_the_rules_names():
    for rule in RULES:
        assert ALERTS[rule.name]["labels"]["severity"] == rule.severity
        assert ALERTS[rule.name]["annotations"]["summary"] == rule.summary("{{ $labels.workload }}")
    routes = (DEPLOY / "alertmanager/alertmanager.yml").read_text()
    assert set(re.findall(r"Whitebox\w+", routes)) <= set(ALERTS)


def test_every_metric_that_is_named_anywhere_is_exported():
    files = [
        *DEPLOY.rglob("*.yml"),
        *DEPLOY.rglob("*.json"),
        *ROOT.glob("docs/*.md"),
        ROOT / "README.md",
    ]
    # Not the package, nor a credential, which systemd names after its folder.
    name = re.compile(r"(?<!credential: )\bwhitebox_(?!daemon)[a-z_]+[a-z]\b")
    named = {each for path in files for each in name.findall(path.read_text())}
    assert named == {metric.name for metric in METRICS}


def test_the_reference_gives_each_metric_its_labels_and_meaning():
    text = (ROOT / "docs/metrics.md").read_text()
    for metric in METRICS:
        labels = ", ".join(f"`{label}`" for label in metric.labels)
        assert f"| `{metric.name}` | {labels} | {metric.help} |" in text


def test_the_stated_limits_are_the_real_ones():
    text = (ROOT / "docs/deployment.md").read_text()
    assert f"| {listener.MAX_CONNECTIONS} |" in text
    assert f"| {listener.CONNECTION_SECONDS:.0f} s |" in text
    assert f"| {server.MAX_REQUEST_BYTES // 1024} KiB |" in text


def test_the_settings_in_the_docs_load(tmp_path):
    blocks = re.findall(r"```yaml\n(.+?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    (tmp_path / "config.yaml").write_text("".join(blocks))
    loaded = config.load(tmp_path / "config.yaml")
    assert [notifier.kind for notifier in loaded.notifiers] == list(KINDS)
    assert loaded.web.tls.client_ca_file and loaded.web.basic_auth.password.credential


@pytest.mark.parametrize(
    "guard",
    [
        "tls:",
        "tls: {}",
        "tls: {cert_file: a}",
        "basic_auth:",
        "basic_auth: {username: a, password: }",
    ],
)
def test_a_guard_that_is_half_written_is_refused_and_not_dropped(tmp_path, guard):
    (tmp_path / "config.yaml").write_text(guard)
    with pytest.raises(WhiteboxError, match=guard.partition(":")[0]):
        config.load(tmp_path / "config.yaml")


def test_compose_mounts_files_that_exist_where_grafana_looks():
    services = load("compose.yaml")["services"].values()
    mounts = dict(volume.split(":")[:2] for each in services for volume in each["volumes"])
    assert all((DEPLOY / source).exists() for source in mounts if source.startswith("."))
    [provider] = load("grafana/provisioning/dashboards/whitebox.yml")["providers"]
    assert mounts["./grafana/whitebox.json"] == f"{provider['options']['path']}/whitebox.json"
