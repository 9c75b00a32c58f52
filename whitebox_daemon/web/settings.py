"""Where the daemon listens, and whom it answers."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret


@dataclass(frozen=True)
class Tls:
    cert_file: Path
    key_file: Path
    client_ca_file: Path | None = None
    """With it, only clients that hold a certificate signed by this authority get in."""


@dataclass(frozen=True)
class BasicAuth:
    username: str
    password: Secret

    def __post_init__(self) -> None:
        if not self.username or ":" in self.username:
            raise WhiteboxError("basic_auth needs a username without a colon")


@dataclass(frozen=True)
class WebSettings:
    listen: str = "127.0.0.1:19732"
    tls: Tls | None = None
    basic_auth: BasicAuth | None = None

    def __post_init__(self) -> None:
        self.address()

    def address(self) -> tuple[str, int]:
        """`:19732` means every interface, as it does to Prometheus. Port 0 takes a free one."""
        try:
            parts = urlsplit(f"//{self.listen}")
            if parts.port is not None and parts.netloc == self.listen and "@" not in self.listen:
                return parts.hostname or "0.0.0.0", parts.port
        except ValueError:
            pass
        raise WhiteboxError(
            f"listen is {self.listen!r}; write a host and a port, like 127.0.0.1:19732"
        )
