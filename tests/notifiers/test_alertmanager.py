import time

import pytest
import time_machine

from tests.support.monitoring import alertmanager, eventually, get_json, routed
from tests.support.receiver import Receiver
from tests.support.statuses import alert_for
from whitebox_daemon.notifiers.alertmanager import Alertmanager
from whitebox_daemon.values.secret import Secret


def test_a_real_alertmanager_raises_replaces_and_resolves(tmp_path):
    with Receiver() as receiver, alertmanager(tmp_path, receiver.url) as address:

        def active_after(alert, path=""):
            url = Secret(f"http://{address}{path}")
            Alertmanager(url, labels={"team": "reco"}).send(alert)
            alerts = get_json(f"http://{address}/api/v2/alerts")
            return {each["labels"]["alertname"] for each in alerts}

        assert active_after(alert_for(verdict="at_risk")) == {"WhiteboxAtRisk"}
        over = alert_for()
        assert active_after(over, "/") == {"WhiteboxOverQuota"}
        assert active_after(over, "/api/v2/alerts") == {"WhiteboxOverQuota"}
        [firing] = eventually(lambda: routed(receiver, "WhiteboxOverQuota", "firing"))
        assert (firing["labels"]["severity"], firing["labels"]["team"]) == ("critical", "reco")
        assert firing["annotations"]["description"] == over.text

        assert len(active_after(alert_for(kind="breach_ahead"))) == 2
        assert active_after(alert_for(verdict="fits", firing=False)) == {"WhiteboxBreachAhead"}
        eventually(lambda: routed(receiver, "WhiteboxOverQuota", "resolved"))


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with Receiver() as hook, alertmanager(tmp_path_factory.mktemp("server"), hook.url) as address:
        yield address


@pytest.fixture
def standing_after(address, request):
    """Sends an alert, and gives the summaries of this test's alerts that fire and aren't muted."""
    case = request.node.name

    def send(labels, **fields):
        notifier = Alertmanager(Secret(f"http://{address}"), labels=labels | {"case": case})
        notifier.send(alert_for(**fields))
        alerts = get_json(f"http://{address}/api/v2/alerts?inhibited=false")
        return {each["annotations"]["summary"] for each in alerts if each["labels"]["case"] == case}

    return send


@pytest.mark.parametrize("ahead", [0.02, 5, 600, 1700, 14 * 3600, -5, -600, -30 * 86400])
def test_alerts_fire_and_resolve_whatever_the_daemons_clock_says(standing_after, ahead):
    name = f"svd{ahead}"
    with time_machine.travel(time.time() + ahead):
        assert standing_after({}, name=name) == {f"{name} will break its quota"}
        assert standing_after({}, name=name, verdict="fits", firing=False) == set()
        eventually(lambda: standing_after({}, name=name, verdict="at_risk"), seconds=10)
        assert standing_after({}, name=name) == {f"{name} will break its quota"}


@pytest.mark.parametrize(
    "replaced",
    [
        "alertname",
        "alertname severity",
        "workload",
        "alertname severity instance workload",
        "alertname workload exported_alertname exported_workload",
    ],
)
def test_alerts_never_end_one_another_whichever_labels_are_replaced(standing_after, replaced):
    labels = {"instance": replaced} | dict.fromkeys(replaced.split(), replaced)
    expected = set()
    for fields, summary in [
        ({"name": "a"}, "a will break its quota"),
        ({"name": "b", "verdict": "at_risk"}, "b may break its quota"),
        ({"name": "b", "kind": "breach_ahead"}, "b is outgrowing its quota"),
        ({"name": "b", "kind": "unknown", "verdict": "unknown"}, "The cost of b is unknown"),
    ]:
        expected.add(summary)
        assert standing_after(labels, **fields) == expected
    expected.remove("The cost of b is unknown")
    assert standing_after(labels, name="b", kind="unknown", firing=False) == expected
    expected.remove("b may break its quota")
    assert standing_after(labels, name="b", verdict="fits", firing=False) == expected
