"""Accepts connections so that no client, however slow, idle or numerous, holds up another.

The servers of prometheus-client and cheroot do the TLS handshake in the thread that accepts
connections, so one silent client would block every scrape.
"""

import contextlib
import logging
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.web.settings import Tls, WebSettings

MAX_CONNECTIONS = 128
"""Each open connection has a thread, so this bounds the memory that clients can use."""
CONNECTION_SECONDS = 30.0
"""A connection is closed at this age, whatever it is doing."""

log = logging.getLogger(__name__)


def tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # Without a password, OpenSSL would wait at the terminal for an encrypted key's.
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        raise WhiteboxError(
            f"tls: can't use cert_file {tls.cert_file} with key_file {tls.key_file} "
            f"({error.strerror}); give a readable PEM certificate and its unencrypted key"
        ) from error
    if tls.client_ca_file:
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(tls.client_ca_file)
        except OSError as error:
            raise WhiteboxError(
                f"tls: can't use client_ca_file {tls.client_ca_file} ({error.strerror}); "
                "give a readable PEM certificate"
            ) from error
    return context


class Listener(socketserver.ThreadingTCPServer):
    """One thread for each connection. At the limit, the oldest idle connection is closed, since
    refusing the newest would let idle clients lock Prometheus out.
    """

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 4 * MAX_CONNECTIONS

    def __init__(
        self, settings: WebSettings, handler: Callable[..., socketserver.BaseRequestHandler]
    ) -> None:
        self._tls = tls_context(settings.tls) if settings.tls else None
        self._lock = threading.Lock()
        self._opened: dict[socket.socket, float] = {}
        self._answering: set[socket.socket] = set()
        host, port = settings.address()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), handler)
        except (OSError, UnicodeError, TypeError) as error:
            raise WhiteboxError(
                f"can't listen on {settings.listen} ({error}); set listen to a free address"
            ) from error

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, client = super().get_request()
        if self._tls:
            # The handshake then happens at the first read, in the connection's own thread.
            connection = self._tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        with self._lock:
            if len(self._opened) >= MAX_CONNECTIONS:
                self._drop(min(self._opened, key=self._answering.__contains__))
            self._opened[connection] = time.monotonic()
        return connection, client

    def mark_answering(self, connection: socket.socket) -> None:
        with self._lock:
            self._answering.add(connection)

    def service_actions(self) -> None:
        # A time-out on each read would never end a client that sends a byte now and then.
        self._drop_opened_before(time.monotonic() - CONNECTION_SECONDS)

    def shutdown_request(self, request: Any) -> None:
        with self._lock:
            self._opened.pop(request, None)
            self._answering.discard(request)
        super().shutdown_request(request)

    def server_close(self) -> None:
        super().server_close()
        self._drop_opened_before(float("inf"))

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("lost the connection from %s", client_address[0], exc_info=True)

    def _drop_opened_before(self, moment: float) -> None:
        with self._lock:
            for connection in [each for each, opened in self._opened.items() if opened < moment]:
                self._drop(connection)

    def _drop(self, connection: socket.socket) -> None:
        del self._opened[connection]
        with contextlib.suppress(OSError):
            # SSLSocket.shutdown would unwrap the socket under the thread that is using it.
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
