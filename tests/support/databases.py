"""A real PostgreSQL server, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.monitoring import eventually, free_address, program

PASSWORD = "s3cret p@ss/word"


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    return int(free_address().rpartition(":")[2])


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._data, self.port = programs, folder / "data", free_port()
        self.url = f"postgresql://owner@127.0.0.1:{self.port}/postgres"
        (folder / "password").write_text(PASSWORD)
        if os.getuid() == 0:
            shutil.chown(folder, "postgres")
        self._run("initdb", "-NU", "owner", "-A", "md5", "-E", "UTF8", "--pwfile", "password")

    def _run(self, program, *words):
        subprocess.run(
            [self._programs / program, "-D", self._data, *words],
            user="postgres" if os.getuid() == 0 else None,
            cwd=self._data.parent,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c autovacuum=off"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, password=PASSWORD, autocommit=True)

    def run(self, sql):
        with self.connect() as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def postgres_server():
    require(find_spec("psycopg"), "psycopg")
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib").glob("postgresql/*/bin/initdb"), default=0
    )
    # The server's own user can't enter pytest's folders.
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(require(initdb, "PostgreSQL")).parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def pgbouncer(server, mode="transaction"):
    """The URL of a pool with one session on the server, which every client is handed in turn."""
    command, port = program("pgbouncer", "/usr/sbin/pgbouncer"), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"owner" "{PASSWORD}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = users\npool_mode = {mode}\ndefault_pool_size = 1\n"
        )
        user = "postgres" if os.getuid() == 0 else None
        with subprocess.Popen([command, "-q", "pgbouncer.ini"], cwd=folder, user=user) as pooler:
            try:
                eventually(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
                yield f"postgresql://owner@127.0.0.1:{port}/postgres"
            finally:
                pooler.kill()
