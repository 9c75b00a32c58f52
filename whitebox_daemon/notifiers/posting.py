"""One JSON POST, bounded in time, whose errors never quote the URL."""

import base64
import contextlib
import json
import queue
import re
import ssl
import threading
import urllib.request
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from whitebox_daemon.notifiers.settings import HttpSettings
from whitebox_daemon.values.errors import WhiteboxError


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow with a GET, which drops the alert and carries the secrets elsewhere."""

    def redirect_request(self, *arguments: object, **options: object) -> None:
        return None


def check(settings: HttpSettings) -> None:
    settings.reveal_url()
    _headers(settings)
    _trust(settings)


def _headers(settings: HttpSettings) -> dict[str, str]:
    headers = {name: secret.reveal() for name, secret in settings.headers.items()}
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]+", value):
            raise WhiteboxError(f"{settings.name}: header {name!r} must be one line of ASCII")
    return headers


def _trust(settings: HttpSettings) -> ssl.SSLContext | None:
    try:
        return ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else None
    except OSError as error:
        raise WhiteboxError(
            f"{settings.name}: can't use ca_file {settings.ca_file} ({error.strerror})"
        ) from None


def _request(settings: HttpSettings, url: str, document: object) -> urllib.request.Request:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "whitebox"}
    if login:
        pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    path, query = (quote(text, safe="%/:=&?~+!$,;'@()*[]") for text in (parts.path, parts.query))
    url = parts._replace(netloc=host, path=path, query=query).geturl()
    return urllib.request.Request(url, json.dumps(document).encode(), headers | _headers(settings))


def _describe(error: object) -> str:
    """The text of most exceptions may quote the URL, or a reply that echoes it."""
    if isinstance(error, HTTPError):
        error.close()
        return f"answered HTTP {error.code}"
    if isinstance(error, URLError):
        return _describe(error.reason)
    if isinstance(error, TimeoutError):
        return "gave no answer in time"
    return f"failed ({getattr(error, 'strerror', None) or type(error).__name__})"


def post_json(settings: HttpSettings, url: str, document: object) -> datetime | None:
    """Returns the time by the server's clock, if its answer gives that."""
    request = _request(settings, url, document)
    opener = urllib.request.build_opener(
        _NoRedirects, urllib.request.HTTPSHandler(context=_trust(settings))
    )
    dates: queue.SimpleQueue[str | Exception] = queue.SimpleQueue()

    def attempt() -> None:
        try:
            with opener.open(request, timeout=settings.timeout_seconds) as answer:
                dates.put(answer.headers.get("Date", ""))
        except Exception as error:
            dates.put(error)

    # A socket's time-out covers neither a name look-up nor an answer that comes byte by byte.
    threading.Thread(target=attempt, name="post", daemon=True).start()
    try:
        date = dates.get(timeout=settings.timeout_seconds)
    except queue.Empty:
        date = TimeoutError()
    if isinstance(date, Exception):
        raise WhiteboxError(f"{settings.name} {_describe(date)}")
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(date).replace(tzinfo=UTC)  # HTTP's dates are all in UTC.
    return None
