"""One class for each kind of notifier.

Any part of a URL may be a secret (Slack's is its path, Telegram's its host), so no URL is ever
shown: `name` stands for a notifier in logs and errors.
"""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret


@dataclass(frozen=True)
class NotifierSettings(ABC):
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

    @property
    def name(self) -> str:
        shown = self.target(self.url.value) if self.url.value else f"named in {self.url.source}"
        return f"{self.kind} {shown}"

    def reveal_url(self) -> str:
        url = self.url.reveal().strip()
        try:
            self.target(url)
        except WhiteboxError as error:
            raise WhiteboxError(f"{self.name}: {error}") from None
        return url


@dataclass(frozen=True)
class HttpSettings(NotifierSettings):
    headers: Mapping[str, Secret] = field(default_factory=dict)
    ca_file: Path | None = None
    """Trusted in place of the system's authorities."""

    @staticmethod
    def target(url: str) -> str:
        with contextlib.suppress(ValueError):
            parts = urlsplit(url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if sound and not re.search(r"[\x00-\x20\x7f]", url):
                return parts.netloc.rpartition("@")[2]
        raise WhiteboxError("url must be like https://host:port/path, with no spaces")


@dataclass(frozen=True)
class WebhookSettings(HttpSettings):
    kind: ClassVar[str] = "webhook"


@dataclass(frozen=True)
class AlertmanagerSettings(HttpSettings):
    kind: ClassVar[str] = "alertmanager"
    repeat_seconds: ClassVar[float | None] = 60.0

    labels: Mapping[str, str] = field(default_factory=dict)
    """Added to every alert, for routing."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.labels:
            if not re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII):
                raise WhiteboxError(f"labels: write {name!r} with letters, digits and _ alone")


@dataclass(frozen=True)
class AppriseSettings(NotifierSettings):
    kind: ClassVar[str] = "apprise"

    timeout_seconds: float = 30.0

    @staticmethod
    def target(url: str) -> str:
        if scheme := re.match(r"\w+://", url):
            return scheme[0]
        raise WhiteboxError("url must be an Apprise URL, like mailtos://user:password@host")


KINDS: Mapping[str, type[NotifierSettings]] = {
    settings.kind: settings for settings in (WebhookSettings, AlertmanagerSettings, AppriseSettings)
}
