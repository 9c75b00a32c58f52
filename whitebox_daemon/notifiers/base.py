"""What every kind of notifier has, and what the kinds that use HTTP share.

Any part of a URL may be a secret (Slack's is its path, Telegram's its host), so no URL is ever
shown: `name` stands for a notifier in logs and errors.
"""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret
from whitebox_daemon.values.status import Alert


@dataclass(frozen=True)
class Notifier(ABC):
    kind: ClassVar[str]
    repeat_seconds: ClassVar[float | None] = None
    """How often a firing alert is sent again, for a receiver that forgets."""

    url: Secret
    timeout_seconds: float = 10.0

    def __post_init__(self) -> None:
        if self.timeout_seconds <= 0:
            raise WhiteboxError("timeout must be more than 0s")
        if self.url.value:
            self.target(self.url.value)

    @staticmethod
    @abstractmethod
    def target(url: str) -> str:
        """The part of a URL that is safe to show. Refuses a URL that this kind can't use."""

    @abstractmethod
    def send(self, alert: Alert) -> None:
        """Try once, for at most `timeout_seconds`. An error's text contains no secret."""

    @abstractmethod
    def check(self) -> None:
        """Raise an error if the settings can't work. Sends nothing."""

    @property
    def name(self) -> str:
        shown = self.target(self.url.value) if self.url.value else f"named in {self.url.source}"
        return f"{self.kind} {shown}"

    def reveal_url(self) -> str:
        url = self.url.reveal().strip()
        with self._naming_errors():
            self.target(url)
        return url

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except WhiteboxError as error:
            raise WhiteboxError(f"{self.name}: {error}") from None


@dataclass(frozen=True)
class HttpNotifier(Notifier):
    headers: Mapping[str, Secret] = field(default_factory=dict)
    ca_file: Path | None = None
    """Used instead of the system's CA certificates."""

    @staticmethod
    def target(url: str) -> str:
        with contextlib.suppress(ValueError):
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if valid and not re.search(r"[\x00-\x20\x7f]", url):
                return parts.netloc.rpartition("@")[2]
        raise WhiteboxError("url must be like https://host:port/path, with no spaces")

    def check(self) -> None:
        from whitebox_daemon.notifiers.posting import tls_context

        self.reveal_url()
        with self._naming_errors():
            self._reveal_headers()
            tls_context(self.ca_file)

    def post(self, url: str, document: object) -> datetime | None:
        """Returns the time on the server's clock, if its response has a Date header."""
        from whitebox_daemon.notifiers.posting import post_json

        with self._naming_errors():
            headers = self._reveal_headers()
            return post_json(url, document, headers, self.ca_file, self.timeout_seconds)

    def _reveal_headers(self) -> dict[str, str]:
        headers = {name: secret.reveal() for name, secret in self.headers.items()}
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]+", value):
                raise WhiteboxError(f"header {name!r} must be one line of ASCII")
        return headers
