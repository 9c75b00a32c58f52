import base64
import contextlib
import json
import socket
import ssl
import threading
from http.client import HTTPConnection, HTTPException, HTTPSConnection

import pytest

from tests.support.certificates import make_certificate
from tests.support.monitoring import eventually
from tests.support.statuses import full_status, snapshot_of
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret
from whitebox_daemon.web import listener
from whitebox_daemon.web.server import MAX_REQUEST_BYTES, serve
from whitebox_daemon.web.settings import BasicAuth, Tls, WebSettings

PATHS = ["/", "/metrics", "/status.json", "/healthz"]
SNAPSHOT = snapshot_of(full_status())


@pytest.fixture
def stack():
    with contextlib.ExitStack() as exits:
        yield exits


@pytest.fixture
def start(stack):
    def port(snapshot=lambda: SNAPSHOT, healthy=lambda: True, **settings):
        server = serve(WebSettings("127.0.0.1:0", **settings), snapshot, healthy)
        stack.callback(server.close)
        return server.port

    return port


@pytest.fixture
def connect(stack):
    return lambda port: stack.enter_context(socket.create_connection(("127.0.0.1", port), 20))


def get(port, path="/metrics", method="GET", tls=None, headers=()):
    kind, options = (HTTPSConnection, {"context": tls}) if tls else (HTTPConnection, {})
    with contextlib.closing(kind("127.0.0.1", port, timeout=20, **options)) as connection:
        connection.request(method, path, headers=dict(headers))
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_endpoints(start):
    port = start()
    assert 'whitebox_verdict{verdict="over",workload="svd"} 1.0' in get(port)[1]
    svd = json.loads(get(port, "/status.json")[1])["workloads"]["svd"]
    assert svd["verdict"] == "over"
    assert [run["time_seconds"] for run in svd["runs"]] == [100, 2200, 9000, 2100]
    assert get(port, "/healthz") == (200, "ok\n")
    assert get(port, "/", "HEAD") == (200, "")
    assert get(port, "/?workload=svd")[0] == 200
    assert get(port, "/?workload=other")[0] == 404
    assert get(port, "/templates/page.html")[0] == 404
    assert get(port, "/", "POST")[0] == 501


def test_a_fault_is_logged_and_not_shown(start, caplog):
    port = start(snapshot=lambda: {}["private"], healthy=lambda: False)
    assert get(port) == (500, "internal error; see the log\n")
    assert "private" in caplog.text
    assert get(port, "/healthz")[0] == 503


def test_a_password_guards_every_path(start):
    port = start(basic_auth=BasicAuth("prom", Secret("pä:ss")))

    def login(text):
        return {"Authorization": f"Basic {base64.b64encode(text.encode()).decode()}"}

    for headers in ({}, login("prom:"), login("prom:pä"), {"Authorization": "Basic é"}):
        assert {get(port, path, headers=headers)[0] for path in PATHS} == {401}
    assert {get(port, path, headers=login("prom:pä:ss"))[0] for path in PATHS} == {200}


def test_tls_admits_only_clients_of_the_authority(start, tmp_path):
    ours, client, stranger = (make_certificate(tmp_path, name) for name in ("a", "b", "c"))
    port = start(tls=Tls(*ours, client_ca_file=client[0]))

    def holding(certificate):
        context = ssl.create_default_context(cafile=ours[0])
        if certificate:
            context.load_cert_chain(*certificate)
        return context

    for context in (None, holding(None), holding(stranger)):
        with pytest.raises((OSError, HTTPException)):
            get(port, tls=context)
    assert get(port, tls=holding(client))[0] == 200


def test_nothing_is_served_when_a_guard_cannot_be_set_up(start, tmp_path):
    certificate, key = make_certificate(tmp_path, "ours")
    locked = make_certificate(tmp_path, "locked", password="secret")
    for settings, message in [
        ({"tls": Tls(certificate, tmp_path / "gone")}, "key_file"),
        ({"tls": Tls(locked[0], key)}, "key_file"),
        ({"tls": Tls(*locked)}, "unencrypted key"),
        ({"tls": Tls(certificate, key, client_ca_file=key)}, "client_ca_file"),
        ({"basic_auth": BasicAuth("prom", Secret(file=tmp_path / "gone"))}, "gone"),
    ]:
        with pytest.raises(WhiteboxError, match=message):
            start(**settings)


@pytest.mark.parametrize("secure", [False, True])
def test_idle_clients_past_the_limit_make_way_for_a_scrape(start, connect, tmp_path, secure):
    certificate, key = make_certificate(tmp_path, "ours")
    context = ssl.create_default_context(cafile=certificate) if secure else None
    port = start(tls=Tls(certificate, key) if secure else None)
    threads = threading.active_count()
    idle = [connect(port) for _ in range(listener.MAX_CONNECTIONS + 50)]
    assert get(port, tls=context)[0] == 200
    eventually(lambda: threading.active_count() <= threads + listener.MAX_CONNECTIONS, 20)
    idle[-1].setblocking(False)
    with pytest.raises(BlockingIOError):
        idle[-1].recv(1)


def test_an_answer_under_way_outlasts_a_crowd(start, connect):
    entered, release = threading.Event(), threading.Event()
    port = start(healthy=lambda: entered.set() or release.wait())
    scrape = connect(port)
    scrape.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
    assert entered.wait(20)
    crowd = [connect(port) for _ in range(listener.MAX_CONNECTIONS + 1)]
    assert crowd[0].recv(1) == b""
    release.set()
    assert scrape.recv(12) == b"HTTP/1.0 200"


def test_a_client_that_trickles_is_dropped(start, connect, monkeypatch):
    monkeypatch.setattr(listener, "CONNECTION_SECONDS", 0.2)
    client = connect(start())

    def is_dropped():
        try:
            client.sendall(b"G")
        except ConnectionError:
            return True

    assert eventually(is_dropped, 20)


def test_an_endless_request_is_refused(start, connect):
    client = connect(start())
    client.sendall(b"GET /".ljust(MAX_REQUEST_BYTES, b"a"))
    assert client.recv(12) == b"HTTP/1.0 431"


def test_a_port_in_use_is_named_and_free_again_after_close():
    first = serve(WebSettings("127.0.0.1:0"), lambda: SNAPSHOT, lambda: True)
    again = WebSettings(f"127.0.0.1:{first.port}")
    with pytest.raises(WhiteboxError, match=f"can't listen on {again.listen}"):
        serve(again, lambda: SNAPSHOT, lambda: True)
    assert get(first.port)[0] == 200
    first.close()
    serve(again, lambda: SNAPSHOT, lambda: True).close()


def test_listen_addresses():
    assert WebSettings().address() == ("127.0.0.1", 19732)
    assert WebSettings("[::1]:80").address() == ("::1", 80)
    assert WebSettings(":80").address() == ("0.0.0.0", 80)
    for listen in ("", "80", "localhost", "a:70000", "http://a:80", "a:80/metrics", "::1:80"):
        with pytest.raises(WhiteboxError, match="a host and a port"):
            WebSettings(listen)
