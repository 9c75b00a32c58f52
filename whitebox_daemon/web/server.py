"""The daemon's read-only endpoints."""

import base64
import hmac
import io
import json
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from whitebox_daemon.values.status import Snapshot
from whitebox_daemon.values.status_document import status_json
from whitebox_daemon.web import refresh
from whitebox_daemon.web.exposition import CONTENT_TYPE, Exposition
from whitebox_daemon.web.listener import Listener
from whitebox_daemon.web.settings import BasicAuth, WebSettings

MAX_REQUEST_BYTES = 65536
"""The limit on a request line and its headers together."""

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
        f"script-src '{refresh.DIGEST}'"
    ),
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Response:
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class Endpoints:
    def __init__(
        self, snapshot: Callable[[], Snapshot], healthy: Callable[[], bool], auth: BasicAuth | None
    ) -> None:
        self._snapshot = snapshot
        self._healthy = healthy
        login = f"{auth.username}:{auth.password.reveal()}" if auth else None
        self._token = base64.b64encode(login.encode()) if login else None
        self._exposition = Exposition()

    def admits(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return self._token is None or (
            scheme.lower() == "basic" and hmac.compare_digest(token.strip().encode(), self._token)
        )

    def answer(self, target: str) -> Response:
        try:
            return self._route(target)
        except Exception:
            log.exception("an HTTP request failed")
            return Response(HTTPStatus.INTERNAL_SERVER_ERROR, b"internal error; see the log\n")

    def _route(self, target: str) -> Response:
        path, _, query = target.partition("?")
        match path:
            case "/metrics":
                body = self._exposition.render(self._snapshot())
                return Response(HTTPStatus.OK, body, CONTENT_TYPE)
            case "/healthz" if self._healthy():
                return Response(HTTPStatus.OK, b"ok\n")
            case "/healthz":
                return Response(HTTPStatus.SERVICE_UNAVAILABLE, b"not healthy; see the log\n")
            case "/status.json":
                body = json.dumps(status_json(self._snapshot())).encode()
                return Response(HTTPStatus.OK, body, "application/json")
            case "/":
                return self._page(dict(parse_qsl(query)).get("workload"))
        return Response(HTTPStatus.NOT_FOUND, b"try /, /status.json, /metrics or /healthz\n")

    def _page(self, workload: str | None) -> Response:
        # A daemon that is only ever scraped need not hold the template engine.
        from whitebox_daemon.web.report import render_page

        snapshot = self._snapshot()
        if workload is not None and workload not in snapshot.workloads:
            return Response(HTTPStatus.NOT_FOUND, b"no workload has that name\n")
        page = render_page(snapshot, workload).encode(errors="replace")
        return Response(HTTPStatus.OK, page, "text/html; charset=utf-8")


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    disable_nagle_algorithm = True

    def __init__(self, endpoints: Endpoints, *arguments: Any) -> None:
        self._endpoints = endpoints
        super().__init__(*arguments)

    def handle(self) -> None:
        # http.server alone would hold 6 MB of headers for each client.
        head = bytearray()
        while line := self.rfile.readline(MAX_REQUEST_BYTES - len(head)):
            head += line
            if line.isspace():
                break
        else:
            if len(head) == MAX_REQUEST_BYTES:
                self.wfile.write(b"HTTP/1.0 431 Request Header Fields Too Large\r\n\r\n")
            return
        self.rfile.close()
        self.rfile = io.BytesIO(head)
        self.handle_one_request()

    def do_GET(self) -> None:
        response = self._response()
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        if response.status is HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", 'Basic realm="whitebox", charset="UTF-8"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(response.body)

    do_HEAD = do_GET

    def _response(self) -> Response:
        if not self._endpoints.admits(self.headers.get("Authorization", "")):
            return Response(HTTPStatus.UNAUTHORIZED, b"a username and password are needed\n")
        self.server.mark_answering(self.connection)
        return self._endpoints.answer(self.path)

    def version_string(self) -> str:
        return "whitebox"

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every scrape would drown the journal."""


class Server:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.port: int = listener.server_address[1]
        threading.Thread(target=listener.serve_forever, name="web", daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown()
        self._listener.server_close()


def serve(
    settings: WebSettings, snapshot: Callable[[], Snapshot], healthy: Callable[[], bool]
) -> Server:
    """Answer in the background until closed. Both callables are called from several threads."""
    endpoints = Endpoints(snapshot, healthy, settings.basic_auth)
    server = Server(Listener(settings, partial(_Handler, endpoints)))
    # Fill the cache of series names now, so that the first scrape is fast too.
    threading.Thread(target=endpoints.answer, args=["/metrics"], daemon=True).start()
    return server
