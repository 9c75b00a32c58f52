"""Start, signals, reload and stop."""

import logging
import math
import queue
import signal
import time
from dataclasses import replace

from whitebox_daemon.config import Config, ConfigError, load
from whitebox_daemon.daemon import systemd
from whitebox_daemon.daemon.cycle.shared import Shared
from whitebox_daemon.daemon.delivery import senders_for
from whitebox_daemon.daemon.gate.server import GateServer
from whitebox_daemon.daemon.scheduler import Scheduler
from whitebox_daemon.daemon.signals import Signals
from whitebox_daemon.daemon.state import private
from whitebox_daemon.history import database, store
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.status import Snapshot
from whitebox_daemon.web.listener import tls_context
from whitebox_daemon.web.server import Server, serve
from whitebox_daemon.web.settings import WebSettings

STOP_SECONDS = 3.5
"""How long a stop or a reload waits for running jobs."""
CLOCK_JUMP_SECONDS = 5.0
"""A step of the wall clock larger than this makes every job run at once."""
WAKE_SECONDS = 2.0
"""The longest time between checks of the clock, the history file and the scheduler."""

log = logging.getLogger(__name__)


class Daemon:
    """Creating one locks the state folder and loads the stored forecasts."""

    def __init__(self, config: Config, take_over: bool = True) -> None:
        self._config, self._config_ok = config, True
        self._state_lock = private.claim(config, take_over)
        store.prepare(config.state_dir)
        self._scheduler = Scheduler(Shared(config), senders_for(config, []))
        self._server: Server | None = None

    def listen(self, web: WebSettings) -> None:
        self._server = serve(web, self.snapshot, lambda: self._scheduler.healthy)
        host = web.listen.rpartition(":")[0] or "0.0.0.0"
        self.url = f"{'https' if web.tls else 'http'}://{host}:{self._server.port}/"

    def snapshot(self) -> Snapshot:
        return replace(self._scheduler.snapshot(), config_ok=self._config_ok)

    def run_once(self, table: str | None = None) -> Snapshot:
        self._scheduler.run_once(table)
        return self.snapshot()

    def run(self, signals: Signals) -> None:
        """Until SIGTERM or SIGINT."""
        gate = GateServer(self._config.state_dir, lambda question: self._scheduler.answer(question))
        self._scheduler.start()
        try:
            self._announce()
            self._supervise(signals)
        finally:
            gate.close()
            systemd.notify("STOPPING=1")
            log.info("stopping")
            self._scheduler.stop(STOP_SECONDS)

    def _supervise(self, signals: Signals) -> None:
        # Three messages in each watchdog period, so that one late message is harmless.
        wake_seconds = min(WAKE_SECONDS, (systemd.watchdog_seconds() or math.inf) / 3)
        offset = time.time() - time.monotonic()
        while True:
            try:
                if signals.get(timeout=wake_seconds) != signal.SIGHUP:
                    return
                self._reload()
            except queue.Empty:
                pass
            offset, before = time.time() - time.monotonic(), offset
            if abs(offset - before) > CLOCK_JUMP_SECONDS:
                log.warning("the clock jumped by %+.0f s; checking every table", offset - before)
                self._scheduler.run_all_now()
            if not (history := self._config.state_dir / database.FILE_NAME).exists():
                raise WhiteboxError(f"{history} is gone; restart the daemon to create a new one")
            if self._scheduler.alive and systemd.watchdog_seconds():
                systemd.notify("WATCHDOG=1")

    def _reload(self) -> None:
        systemd.notify_reloading()
        try:
            config = load(self._config.path)
            if config.state_dir != self._config.state_dir:
                raise ConfigError(f"{config.path}: state_dir: a change needs a restart")
            self._restart_server(config.web)
        except WhiteboxError as error:
            log.error("keeping the old config: %s", error)
            self._config_ok = False
        else:
            self._scheduler.stop(STOP_SECONDS)
            self._scheduler = Scheduler(
                Shared(config), senders_for(config, self._scheduler.senders)
            )
            self._scheduler.start()
            self._config, self._config_ok = config, True
            log.info("reloaded %s", config.path)
        self._announce()

    def _restart_server(self, web: WebSettings) -> None:
        """Also when the settings are the same, since a certificate may have been renewed."""
        if not self._server or (web == self._config.web and not web.tls and not web.basic_auth):
            return
        # Check the new files first: the old ones may be gone, so the old server may not restart.
        if web.tls:
            tls_context(web.tls)
        if web.basic_auth:
            web.basic_auth.password.reveal()
        self._server.close()
        try:
            self.listen(web)
        except WhiteboxError:
            self.listen(self._config.web)
            raise

    def _announce(self) -> None:
        config = self._config
        status = (
            f"serving {self.url} (tables: {len(config.tables)}, workloads: {len(config.workloads)})"
        )
        if not config.workloads:
            status += f"; add workloads to {config.path} and reload"
        if not self._config_ok:
            status += f"; {config.path} was refused, so the previous config is still in use"
        log.info("%s", status)
        systemd.notify("READY=1", f"STATUS={status}")
