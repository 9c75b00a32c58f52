"""A real PostgreSQL server and a real Spark cluster, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.monitoring import eventually, free_address, program

PASSWORD = "s3cret p@ss/word"
# Queries this small end before the optimizing compiler would pay off.
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def _free_port():
    return int(free_address().rpartition(":")[2])


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._data, self.port = programs, folder / "data", _free_port()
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
    command, port = program("pgbouncer", "/usr/sbin/pgbouncer"), _free_port()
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


class SparkCluster:
    """Spark Connect, by default before a standalone master with two executor processes."""

    def __init__(self, folder, master):
        self._port = _free_port()
        self.address = f"sc://127.0.0.1:{self._port}"
        home = Path(require(find_spec("pyspark"), "pyspark").origin).parent
        program("java")
        options = {
            "connect.grpc.binding.address": "127.0.0.1",
            "connect.grpc.binding.port": self._port,
            "driver.extraJavaOptions": QUICK_JAVA,
            "executor.extraJavaOptions": QUICK_JAVA,
            "scheduler.minRegisteredResourcesRatio": 1,
            "cores.max": 2,
            "sql.shuffle.partitions": 2,
            "sql.catalogImplementation": "in-memory",
            "ui.enabled": "false",
            "log.level": "ERROR",
        }
        command = [home / "bin/spark-submit", "--master", master]
        command += [f"--conf=spark.{name}={value}" for name, value in options.items()]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        # Workers write beside Spark's jars, so they get a home of their own.
        own_home = folder / "home"
        own_home.mkdir()
        for name in ("bin", "jars"):
            (own_home / name).symlink_to(home / name)
        environment = {
            "SPARK_HOME": str(own_home),
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(folder),
            "PYSPARK_PYTHON": sys.executable,
        }
        self._log = folder / "log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*command, "spark-internal"],
                cwd=folder,
                env=os.environ | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait(self):
        while self._process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
                return
            time.sleep(0.1)
        pytest.fail(self._log.read_text()[-3000:])

    def executors(self):
        import psutil

        found = []
        for child in psutil.Process(self._process.pid).children(recursive=True):
            # Spark's Python workers come and go.
            with suppress(psutil.NoSuchProcess):
                if "--executor-id" in child.cmdline():
                    found.append(child)
        return found

    def stop(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


@contextmanager
def spark_cluster(folder, master="local-cluster[2,1,1024]"):
    cluster = SparkCluster(folder, master)
    try:
        cluster.wait()
        yield cluster
    finally:
        cluster.stop()
