"""Answers `whitebox check`, whose user may not be able to read the table or the job's files."""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from whitebox_daemon.daemon.cycle import run_pass
from whitebox_daemon.daemon.cycle.watch import Watch
from whitebox_daemon.daemon.gate.check import is_live, live_size
from whitebox_daemon.daemon.gate.protocol import SOCKET_NAME, Question, Sighting, socket_path
from whitebox_daemon.history import database
from whitebox_daemon.history.records import decode, encode

_QUESTION_BYTES = 4096
_QUESTION_SECONDS = 5.0

Answer = Callable[[Question], Sighting | None]


def look_now(watch: Watch, workload: str) -> Sighting | None:
    """Count the table if it has changed, unless it is a live database."""
    live = is_live(watch.settings)
    run_pass(watch, poll=not live, trials=False, wait=True)
    if watch.shared.stopping.is_set():
        return None
    table, record = watch.state.table.status, watch.state.workloads[workload].record
    changed = record.changed_file if record else None
    if live:
        return Sighting(stored_bytes=live_size(watch.settings), changed_file=changed)
    return Sighting(table.shape, table_error=table.error, changed_file=changed)


class GateServer(socketserver.ThreadingUnixStreamServer):
    """Whoever may use the history may ask. Make it only while holding the state folder."""

    daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self, state_dir: Path, answer: Answer) -> None:
        self.answer, self._path = answer, state_dir / SOCKET_NAME
        with database.explained(state_dir), socket_path(state_dir) as path:
            self._path.unlink(missing_ok=True)
            super().__init__(path, _Handler)
            self._path.chmod(0o660)
        threading.Thread(target=self.serve_forever, args=[None], name="gate", daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        # This wakes the thread that waits for a question.
        self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    server: GateServer
    timeout = _QUESTION_SECONDS

    def handle(self) -> None:
        # The gate has given up, or what asks is no gate.
        with suppress(OSError, ValueError):
            question = decode(Question, self.rfile.readline(_QUESTION_BYTES).decode())
            if seen := self.server.answer(question):
                self.wfile.write(f"{encode(seen)}\n".encode())
