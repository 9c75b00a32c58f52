"""One class for each kind of notifier.

Any part of a URL may be a secret (Slack's is its path, Telegram's its host), so no URL is ever
shown: `name` stands for a notifier in logs and errors.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from whitebox_daemon.values.errors import WhiteboxError


@dataclass(frozen=True)
class NotifierSettings:
    kind: ClassVar[str]
    repeat_seconds: ClassVar[float | None] = None
    """How often a firing alert is sent again, for a receiver that forgets."""

    url: str = field(repr=False)
    timeout_seconds: float = 10.0

    @property
    def name(self) -> str:
        return self.kind


@dataclass(frozen=True)
class HttpSettings(NotifierSettings):
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    ca_file: Path | None = None
    """Trusted in place of the system's authorities."""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if not sound or re.search(r"[\x00-\x20\x7f]", self.url):
            raise WhiteboxError("url must be like https://host:port/path, with no spaces")
        for name, value in self.headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
                raise WhiteboxError("each of headers must be a plain name and one line of ASCII")

    @property
    def name(self) -> str:
        return f"{self.kind} at {urlsplit(self.url).netloc.rpartition('@')[2]}"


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

    def __post_init__(self) -> None:
        if not re.match(r"\w+://", self.url):
            raise WhiteboxError("url must be an Apprise URL, like mailtos://user:password@host")

    @property
    def name(self) -> str:
        return f"{self.kind} to {self.url.partition('://')[0]}"


KINDS: Mapping[str, type[NotifierSettings]] = {
    settings.kind: settings for settings in (WebhookSettings, AlertmanagerSettings, AppriseSettings)
}
