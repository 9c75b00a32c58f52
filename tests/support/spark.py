"""A real standalone Spark cluster on loopback, and a Spark Connect server."""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.support.databases import free_port, require
from tests.support.monitoring import eventually, program

# Queries this small end before the optimizing compiler, or checking Spark's classes, would pay off.
QUICK_JAVA = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
_OPTIONS = {
    "executor.cores": 1,
    "executor.memory": "512m",
    "sql.shuffle.partitions": 2,
    "sql.catalogImplementation": "in-memory",
}
# A JVM that Spark's scripts don't start lacks the access that they grant.
_OPENS = [f"--add-opens=java.base/{each}=ALL-UNNAMED" for each in ("java.nio", "sun.nio.ch")]


def spark_environment(folder, **options):
    """For any Spark program. Workers write beside Spark's jars, so it gets a home of its own."""
    installed = Path(require(find_spec("pyspark"), "pyspark").origin).parent
    program("java")
    home = folder / "home"
    (home / "conf").mkdir(parents=True)
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(installed / name)
    lines = (f"spark.{name} {value}\n" for name, value in (_OPTIONS | options).items())
    (home / "conf/spark-defaults.conf").write_text("".join(lines))
    return {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
        "JDK_JAVA_OPTIONS": QUICK_JAVA,
    }


class _Server:
    def __init__(self, command, environment, log):
        self._log = log
        with log.open("w") as output:
            self._process = subprocess.Popen(
                list(map(str, command)),
                cwd=log.parent,
                env=os.environ | environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def wait_for(self, port):
        def listens():
            assert self._process.poll() is None, self._log.read_text()[-3000:]
            return socket.create_connection(("127.0.0.1", port)).close() is None

        eventually(listens)

    def kill(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class Standalone:
    """A master and a worker, whose executors have one core each."""

    def __init__(self, folder):
        self._folder, self._port, self._page_port = folder, free_port(), free_port()
        self._environment, self._servers = spark_environment(folder), []
        self.address = f"spark://127.0.0.1:{self._port}"

    def start(self, cores=2):
        master = ["--port", self._port, "--webui-port", self._page_port]
        self._run("master.Master", "-Dspark.master.rest.enabled=false", master)
        self._servers[0].wait_for(self._port)
        worker = ["--webui-port", 0, "--cores", cores, "--memory", "4g", self.address]
        self._run("worker.Worker", "-Dspark.worker.cleanup.enabled=false", worker)

    def _run(self, name, option, words):
        jars = f"{self._environment['SPARK_HOME']}/jars/*"
        command = ["java", *_OPENS, option, "-cp", jars, f"org.apache.spark.deploy.{name}"]
        command += ["--host", "127.0.0.1", *words]
        self._servers.append(_Server(command, self._environment, self._folder / f"{name}.log"))

    def state(self):
        """As the master's page gives it."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self._page_port}/json/") as page:
            return json.load(page)

    def kill(self):
        while self._servers:
            self._servers.pop(0).kill()


@contextmanager
def standalone(folder):
    cluster = Standalone(folder)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.kill()


@contextmanager
def connect_server(folder):
    """It has the attribute `address`. Its tasks run in its own JVM, two at a time."""
    port = free_port()
    options = {
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": port,
        "ui.enabled": "false",
        "log.level": "ERROR",
        # Compiling each query takes far longer than running it on so few rows.
        "sql.codegen.wholeStage": "false",
        "sql.codegen.factoryMode": "NO_CODEGEN",
        "sql.adaptive.enabled": "false",
    }
    environment = spark_environment(folder, **options)
    command = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", "local[2]"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    server = _Server([*command, "spark-internal"], environment, folder / "connect.log")
    server.address = f"sc://127.0.0.1:{port}"
    try:
        server.wait_for(port)
        yield server
    finally:
        server.kill()
