"""What holds for every kind of notifier, each against a real server."""

import json
import logging
import traceback

import pytest

from tests.support.monitoring import free_address
from tests.support.receiver import Receiver
from tests.support.statuses import alert_for
from whitebox_daemon.notifiers import KINDS
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret

SECRET = "hunter2"
SCHEMES = {"apprise": "json"}

pytestmark = pytest.mark.parametrize("kind", KINDS)


def url_for(kind, address):
    return f"{SCHEMES.get(kind, 'http')}://me:{SECRET}@{address}/{SECRET}?token={SECRET}"


def notifier_for(kind, receiver, seconds=60):
    return KINDS[kind](Secret(url_for(kind, f"127.0.0.1:{receiver.server_port}")), seconds)


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def failure(caplog, capfd):
    """Sends, expects a failure, and sees that the secret is nowhere."""
    caplog.set_level(logging.DEBUG)

    def send(notifier):
        with pytest.raises(WhiteboxError) as caught:
            notifier.send(alert_for())
        trace = "".join(traceback.format_exception(caught.value))
        assert SECRET not in f"{trace} {caplog.text} {capfd.readouterr()} {notifier!r}"
        assert notifier.name in str(caught.value)
        return str(caught.value)

    return send


def test_delivers_the_text_with_a_url_from_a_credential(kind, receiver, tmp_path, monkeypatch):
    (tmp_path / "hook").write_text(notifier_for(kind, receiver).url.value + "\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    notifier = KINDS[kind](Secret(credential="hook"), 60)
    notifier.check()
    assert not receiver.posts
    notifier.send(alert_for("naïve"))
    [post] = receiver.posts
    assert "naïve needs 33m." in json.dumps(post.document, ensure_ascii=False)
    assert post.headers["Authorization"] == "Basic bWU6aHVudGVyMg=="


def test_an_unknown_cost_is_raised_and_resolved_as_such(kind, receiver):
    notifier = notifier_for(kind, receiver)
    notifier.send(alert_for(kind="unknown", verdict="unknown"))
    notifier.send(alert_for(kind="unknown", verdict="over", firing=False))
    raised, resolved = (post.document for post in receiver.posts)
    if kind == "webhook":
        assert (raised["kind"], raised["status"]) == ("unknown", "firing")
        assert (resolved["kind"], resolved["status"]) == ("unknown", "resolved")
    elif kind == "alertmanager":
        names = [each["labels"]["alertname"] for each in raised + resolved]
        assert names == ["WhiteboxForecastUnknown"] * 2
        assert resolved[0]["endsAt"] < raised[0]["startsAt"] < raised[0]["endsAt"]
    else:
        assert raised["type"] == "warning" and raised["title"].endswith("is unknown")
        assert resolved["title"].endswith("no longer alerting about an unknown cost")


def test_an_error_reply_is_a_failure(kind, receiver, failure):
    receiver.status = 500
    failure(notifier_for(kind, receiver))
    assert len(receiver.posts) == 1


def test_a_closed_port_is_a_failure(kind, failure):
    assert "failed" in failure(KINDS[kind](Secret(url_for(kind, free_address())), 60))


def test_a_receiver_that_hangs_is_given_up_on(kind, receiver, failure):
    receiver.answering.clear()
    assert "no answer in time" in failure(notifier_for(kind, receiver, seconds=0.3))


def test_a_bad_url_is_refused_without_being_quoted(kind, monkeypatch, failure):
    with pytest.raises(WhiteboxError, match="url must be") as caught:
        KINDS[kind](Secret(f"hooks/{SECRET}"))
    assert SECRET not in str(caught.value)
    monkeypatch.setenv("HOOK", f"hooks/{SECRET}")
    assert "HOOK: url must be" in failure(KINDS[kind](Secret(env="HOOK")))
