"""One JSON POST, bounded in time, whose errors never quote the URL.

It uses urllib because urllib3 ignores proxy variables, logs URLs and has no total deadline.
"""

import base64
import contextlib
import json
import queue
import ssl
import threading
import urllib.request
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from whitebox_daemon.values.errors import WhiteboxError


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow with a GET, which drops the alert and carries the secrets elsewhere."""

    def redirect_request(self, *arguments: object, **options: object) -> None:
        return None


def tls_context(ca_file: Path | None) -> ssl.SSLContext | None:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else None
    except OSError as error:
        raise WhiteboxError(f"can't use ca_file {ca_file} ({error.strerror})") from None


def _request(url: str, document: object, configured: dict[str, str]) -> urllib.request.Request:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "whitebox"}
    if login:
        pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    path, query = (quote(text, safe="%/:=&?~+!$,;'@()*[]") for text in (parts.path, parts.query))
    url = parts._replace(netloc=host, path=path, query=query).geturl()
    return urllib.request.Request(url, json.dumps(document).encode(), headers | configured)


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


def post_json(
    url: str, document: object, headers: dict[str, str], ca_file: Path | None, seconds: float
) -> datetime | None:
    """Gives up after `seconds` in total. Returns the response's Date header, if it has one."""
    request = _request(url, document, headers)
    opener = urllib.request.build_opener(
        _NoRedirects, urllib.request.HTTPSHandler(context=tls_context(ca_file))
    )
    dates: queue.SimpleQueue[str | Exception] = queue.SimpleQueue()

    def attempt() -> None:
        try:
            with opener.open(request, timeout=seconds) as answer:
                dates.put(answer.headers.get("Date", ""))
        except Exception as error:
            dates.put(error)

    # A socket's time-out covers neither a name look-up nor an answer that comes byte by byte.
    threading.Thread(target=attempt, name="post", daemon=True).start()
    try:
        date = dates.get(timeout=seconds)
    except queue.Empty:
        date = TimeoutError()
    if isinstance(date, Exception):
        raise WhiteboxError(_describe(date))
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(date).replace(tzinfo=UTC)  # HTTP's dates are all in UTC.
    return None
