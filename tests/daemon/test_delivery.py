import threading
from dataclasses import replace

import pytest

from tests.support.statuses import alert_for
from whitebox_daemon.config import load
from whitebox_daemon.daemon.delivery import senders_for
from whitebox_daemon.history import store
from whitebox_daemon.history.records import Standing

RUNNING = threading.Event()


@pytest.fixture
def sender_with(site):
    def make(*alerts):
        (sender,) = senders_for(load(site.config_path), [])
        store.prepare(site.state)
        with store.writing(site.state) as history:
            history.set_notifiers([sender.key])
            for alert in alerts:
                history.announce(alert)
                history.put_standing(alert.workload, alert.kind, Standing(alert))
        return sender

    return make


def test_a_refused_alert_holds_up_only_its_own_workloads(receiver, sender_with):
    sender = sender_with(*(replace(alert_for(name[0]), id=name) for name in ("a1", "a2", "b1")))
    for receiver.status in (400, 200):
        sender.run(RUNNING)
    assert [post.document["id"] for post in receiver.posts] == ["a1", "b1", "a1", "a2"]
    assert sender.failures == 1 and not sender.is_due(in_outbox=False)


def test_alertmanager_is_reminded_after_a_start(site, receiver, sender_with):
    site.configure(notifiers=[{"type": "alertmanager", "url": receiver.url}])
    sender_with(alert_for()).run(RUNNING)
    receiver.posts.clear()
    restarted = sender_with()
    assert restarted.is_due(in_outbox=False)
    restarted.run(RUNNING)
    assert len(receiver.posts) == 1 and not restarted.is_due(in_outbox=False)
