import threading
from dataclasses import replace

import pytest

from tests.support.statuses import alert_for
from whitebox_daemon.config import load
from whitebox_daemon.daemon.delivery import couriers_for
from whitebox_daemon.history import store
from whitebox_daemon.history.records import Standing

RUNNING = threading.Event()


@pytest.fixture
def courier_with(site):
    def make(*alerts):
        (courier,) = couriers_for(load(site.config_path), [])
        store.prepare(site.state)
        with store.writing(site.state) as history:
            history.set_notifiers([courier.key])
            for alert in alerts:
                history.announce(alert)
                history.put_standing(alert.workload, alert.kind, Standing(alert))
        return courier

    return make


def test_a_refused_alert_holds_up_only_its_own_workloads(receiver, courier_with):
    courier = courier_with(*(replace(alert_for(name[0]), id=name) for name in ("a1", "a2", "b1")))
    for receiver.status in (400, 200):
        courier.run(RUNNING)
    assert [post.document["id"] for post in receiver.posts] == ["a1", "b1", "a1", "a2"]
    assert courier.failures == 1 and not courier.is_due(has_mail=False)


def test_alertmanager_is_reminded_after_a_start(site, receiver, courier_with):
    site.configure(notifiers=[{"type": "alertmanager", "url": receiver.url}])
    courier_with(alert_for()).run(RUNNING)
    receiver.posts.clear()
    restarted = courier_with()
    assert restarted.is_due(has_mail=False)
    restarted.run(RUNNING)
    assert len(receiver.posts) == 1 and not restarted.is_due(has_mail=False)
