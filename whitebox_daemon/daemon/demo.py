"""The real daemon, on a generated table that grows until a retrain would break its quota."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from whitebox_daemon.config import load
from whitebox_daemon.daemon.lifecycle import Daemon
from whitebox_daemon.daemon.signals import Signals
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.web.settings import WebSettings

WORKLOAD = "nightly-knn"
CONFIG = f"""\
state_dir: state
tables:
  ratings:
    path: ratings.csv
    poll: 1s
workloads:
  {WORKLOAD}:
    table: ratings
    algorithm: surprise.KNNBasic
    quota: {{time: 10m, memory: 1GiB}}
"""
# User-based k-NN needs 24 bytes for each pair of users, so it passes the quota near 6,000 of them.
USERS, ITEMS, RATINGS = 9000, 2000, 220_000
FIRST_SHARE, STEP_SHARE = 0.33, 0.03
"""The share of the ratings that the table starts with, and the share that each step adds."""
STEP_SECONDS = 1.5
"""The pause between steps, so that a person can read each forecast."""
FORECAST_TIMEOUT_SECONDS = 180
"""The demo fails if one forecast takes longer than this."""


class Demo:
    def __init__(self, folder: Path, signals: Signals) -> None:
        self._signals = signals
        self._table = folder / "ratings.csv"
        self._ended = threading.Event()
        self._failure: str | None = None
        self.last: Forecast | None = None

        ratings = generate_ratings(USERS, ITEMS, RATINGS).sort_values("timestamp", kind="stable")
        first = int(RATINGS * FIRST_SHARE)
        ratings["timestamp"] += int(time.time()) - ratings["timestamp"].iloc[first]
        ratings.iloc[:first].to_csv(self._table, index=False)
        self._later: pd.DataFrame = ratings.iloc[first:]

        (folder / "config.yaml").write_text(CONFIG)
        self.config = load(folder / "config.yaml")
        self.daemon = Daemon(self.config)
        try:
            self.daemon.listen(self.config.web)
        except WhiteboxError:
            self.daemon.listen(WebSettings("127.0.0.1:0"))

    def run(self, show: Callable[[Forecast], None], stay: bool) -> None:
        """`show` is given the forecast for each size of the table."""
        grower = threading.Thread(target=self._grow_table, args=(show, stay))
        grower.start()
        try:
            self.daemon.run(self._signals)
        finally:
            self._ended.set()
            grower.join()
        if self._failure:
            raise WhiteboxError(self._failure)

    def _grow_table(self, show: Callable[[Forecast], None], stay: bool) -> None:
        try:
            for forecast in self._forecasts():
                self.last = forecast
                show(forecast)
                if forecast.verdict == "over":
                    break
        except (WhiteboxError, OSError) as error:
            self._failure = f"the demo failed: {error}"
        if self._failure or not stay:
            self._signals.put(signal.SIGTERM)

    def _forecasts(self) -> Iterator[Forecast]:
        step, written = int(RATINGS * STEP_SHARE), RATINGS - len(self._later)
        for start in range(0, len(self._later), step):
            if (forecast := self._forecast_for(written)) is None:
                return
            yield forecast
            self._ended.wait(STEP_SECONDS)
            rows = self._later.iloc[start : start + step].assign(timestamp=int(time.time()))
            rows.to_csv(self._table, mode="a", header=False, index=False)
            written += len(rows)
        raise WhiteboxError("the whole table fits the quota")

    def _forecast_for(self, ratings: int) -> Forecast | None:
        deadline = time.monotonic() + FORECAST_TIMEOUT_SECONDS
        while not self._ended.wait(0.1):
            status = self.daemon.snapshot().workloads[WORKLOAD]
            forecast = status.forecast
            assert forecast
            if forecast.verdict != "unknown":
                if forecast.shape and forecast.shape.ratings == ratings:
                    return forecast
            elif status.errors:
                raise WhiteboxError(forecast.reason)
            if time.monotonic() > deadline:
                raise WhiteboxError(forecast.reason)
        return None
