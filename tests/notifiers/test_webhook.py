import socket
import ssl
import threading

import pytest

from tests.support.certificates import make_certificate
from tests.support.receiver import Receiver
from tests.support.statuses import alert_for
from whitebox_daemon.notifiers.webhook import Webhook
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret


def test_the_document_and_its_headers():
    with Receiver() as receiver:
        url = Secret(f"{receiver.url}/é/a%2Fb?x=1&y=é")
        notifier = Webhook(url, headers={"X-Token": Secret("abc")})
        notifier.send(alert_for())
        notifier.send(alert_for(verdict="fits", firing=False))
    raised, cleared = receiver.posts
    assert raised.path == "/%C3%A9/a%2Fb?x=1&y=%C3%A9"
    assert (raised.headers["X-Token"], raised.headers["Content-Type"]) == (
        "abc",
        "application/json",
    )
    expected = {"id": "a1", "status": "firing", "workload": "svd", "verdict": "over"}
    assert expected.items() <= raised.document.items()
    assert raised.document["forecast"]["time_seconds"]["expected"] == 2000
    assert (cleared.document["status"], cleared.document["verdict"]) == ("resolved", "fits")


@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_redirect_is_not_taken_for_delivery(status):
    with Receiver() as receiver, pytest.raises(WhiteboxError, match=f"HTTP {status}"):
        receiver.status = status
        Webhook(Secret(receiver.url)).send(alert_for())
    assert len(receiver.posts) == 1


def test_an_answer_that_trickles_is_given_up_on():
    done = threading.Event()

    def trickle(server):
        with server.accept()[0] as connection:
            while not done.wait(0.02):
                connection.send(b"H")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, args=[server], daemon=True).start()
        notifier = Webhook(Secret(f"http://127.0.0.1:{server.getsockname()[1]}"), 0.3)
        with pytest.raises(WhiteboxError, match="no answer in time"):
            notifier.send(alert_for())
        done.set()


def test_https_is_verified(tmp_path):
    certificate, key = make_certificate(tmp_path, "hook")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Receiver(context) as receiver:
        with pytest.raises(WhiteboxError, match="certificate verify failed"):
            Webhook(Secret(receiver.url)).send(alert_for())
        Webhook(Secret(receiver.url), ca_file=certificate).send(alert_for())
    assert len(receiver.posts) == 1


def test_check_names_a_missing_authority_and_a_broken_header(tmp_path):
    url = Secret("https://127.0.0.1/hook")
    with pytest.raises(WhiteboxError, match=r"ca_file .*gone"):
        Webhook(url, ca_file=tmp_path / "gone").check()
    with pytest.raises(WhiteboxError, match=r"header 'X-Token' must be one line of ASCII$"):
        Webhook(url, headers={"X-Token": Secret("a\r\nHost: b")}).check()


@pytest.mark.parametrize("url", ["file:///hook", "http://", "http://a:port/", "http://a/b c"])
def test_only_http_urls_are_taken(url):
    with pytest.raises(WhiteboxError, match="url must be"):
        Webhook(Secret(url))
