"""Whether a standalone master is there. Spark takes a minute to say no, or waits for ever."""

import socket
from urllib.parse import urlsplit

from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError

_SCHEME = "spark://"
_CONNECT_SECONDS = 5.0


def require_master(settings: TableSettings) -> None:
    """Of several masters, any will do. Other kinds of address pass."""
    address, cause = settings.spark or "", None
    if not address.startswith(_SCHEME):
        return
    for master in address.removeprefix(_SCHEME).split(","):
        try:
            socket.create_connection(_host_and_port(master), _CONNECT_SECONDS).close()
        except OSError as error:
            cause = error.strerror or "no answer"
        else:
            return
    raise WhiteboxError(
        f"Spark: can't reach the master {address} ({cause}); check that the cluster is up"
    )


def _host_and_port(master: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{master}")
        if parts.hostname and parts.port:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise WhiteboxError("spark: write a master as spark://HOST:PORT, such as spark://lead:7077")
