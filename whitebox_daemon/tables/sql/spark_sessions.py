"""Spark sessions of our own, so that no view or setting of ours reaches another user's."""

import warnings
from subprocess import DEVNULL
from typing import Protocol, cast

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from whitebox_daemon.tables.settings import TableSettings

_RETRIES = 3
_QUIET = {"ui.enabled": "false", "ui.showConsoleProgress": "false", "log.level": "OFF"}
_UNLESS_CONFIGURED = {
    # An application otherwise holds every core of a standalone cluster, even during our trials.
    "dynamicAllocation.enabled": "true",
    "dynamicAllocation.shuffleTracking.enabled": "true",
    "dynamicAllocation.executorIdleTimeout": "10s",
    "dynamicAllocation.shuffleTracking.timeout": "10s",
    # A broadcast would bring every id through the driver, which is on this machine.
    "sql.autoBroadcastJoinThreshold": "-1",
}


class Sessions(Protocol):
    def fresh(self) -> SparkSession:
        """A session that remembers no table's list of files. It replaces the last one."""

    def lacks_executors(self) -> bool:
        """False too where that can't be seen."""

    def close(self) -> None: ...


def open_sessions(settings: TableSettings) -> Sessions:
    # Spark's own logs quote the values that a query fails on.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", module="pyspark")
    address = settings.spark or ""
    if not address.startswith("sc://"):
        return _ThroughMaster(address)
    if settings.password:
        address += f"{'' if '/' in address[5:] else '/'};token={settings.password.reveal()}"
    return _ThroughConnect(address)


class _ThroughConnect:
    def __init__(self, address: str) -> None:
        from pyspark.sql.connect.client.retries import DefaultPolicy
        from pyspark.sql.connect.session import SparkSession as Remote

        self._policies = [DefaultPolicy(max_retries=_RETRIES)]
        # The usual builder marks the environment, which a script's trials would inherit.
        self._named = Remote.Builder().remote(address).create()
        self._named.client.set_retry_policies(self._policies)
        self._is_shared = ";session_id=" in address
        self._named.release_session_on_close = not self._is_shared
        self._own: Remote | None = None

    def fresh(self) -> SparkSession:
        if self._own:
            self._own.stop()
        self._own = self._named.cloneSession() if self._is_shared else self._named.newSession()
        self._own.client.set_retry_policies(self._policies)
        return cast(SparkSession, self._own)

    def lacks_executors(self) -> bool:
        return False

    def close(self) -> None:
        if self._own:
            self._own.stop()
        self._named.stop()


class _ThroughMaster:
    def __init__(self, master: str) -> None:
        running = SparkContext._active_spark_context
        self._is_ours = running is None
        self._first = SparkSession(running or _started(master))

    def fresh(self) -> SparkSession:
        return self._first.newSession()

    def lacks_executors(self) -> bool:
        context = self._first.sparkContext
        # The driver is listed as one.
        listed = context._jsc.sc().statusTracker().getExecutorInfos()
        return not str(context.master).startswith("local") and len(listed) <= 1

    def close(self) -> None:
        if self._is_ours:
            self._first.stop()


def _started(master: str) -> SparkContext:
    options = SparkConf().setAppName("whitebox").setMaster(master)
    options.setAll([(f"spark.{name}", value) for name, value in _QUIET.items()])
    # The JVM and its libraries print whatever they fail on.
    unheard = {"stdout": DEVNULL, "stderr": DEVNULL}
    gateway = SparkContext._gateway or launch_gateway(options, unheard)  # type: ignore[no-untyped-call]
    # Only now has spark-defaults.conf been read.
    configured = SparkConf(_jvm=gateway.jvm).setAll(options.getAll())
    for name, value in _UNLESS_CONFIGURED.items():
        configured.setIfMissing(f"spark.{name}", value)
    return SparkContext(conf=configured, gateway=gateway)
