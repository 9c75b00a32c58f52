from tests.support.monitoring import alertmanager, eventually, get_json, routed
from tests.support.receiver import Receiver
from tests.support.statuses import alert_for
from whitebox_daemon import notifiers
from whitebox_daemon.notifiers.settings import AlertmanagerSettings
from whitebox_daemon.values.secret import Secret


def test_a_real_alertmanager_raises_replaces_and_resolves(tmp_path):
    with Receiver() as receiver, alertmanager(tmp_path, receiver.url) as address:

        def active_after(alert, path=""):
            url = Secret(f"http://{address}{path}")
            notifiers.send(AlertmanagerSettings(url, labels={"team": "reco"}), alert)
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
