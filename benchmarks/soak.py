"""A year of daily growth and nightly retrains in accelerated time: 50 workloads on 10 tables.

    python -m benchmarks.soak [--days 365]

Scans, trials, forecasts, the history, the webhook and the server are real. Two things are cut to
keep it to minutes: trials are run again after 200 days rather than 7, and a table's child process
is replaced monthly rather than after each scan. Retrains' costs are drawn around the forecast.
"""

import argparse
import logging
import random
import statistics
import tempfile
import time
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.daemon import command_seconds
from tests.support.receiver import Receiver
from tests.support.site import Site
from whitebox_daemon.config import load
from whitebox_daemon.daemon.cycle.shared import Shared
from whitebox_daemon.daemon.delivery import senders_for
from whitebox_daemon.daemon.scheduler import Scheduler
from whitebox_daemon.daemon.state import private
from whitebox_daemon.daemon.table_process.client import TableProcess
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.history import store
from whitebox_daemon.history.commands import record_real_run
from whitebox_daemon.history.reader import DAY, reading
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.web.server import serve

TABLES = 10
ALGORITHMS = ("BaselineOnly", "SVD", "NMF", "SlopeOne", "KNNBasic")
RATINGS, FIRST_SHARE = 20_000, 0.7


class LingeringProcess(TableProcess):
    def close(self) -> None:
        """Left for `end`."""

    def end(self) -> None:
        super().close()


@dataclass
class Year(Shared):
    processes: dict[str, LingeringProcess] = field(default_factory=dict)

    def process(self, table: str) -> TableProcess:
        config = self.config
        folders = private.scratch(config), private.cache(config, table)
        process = LingeringProcess(config, table, self.stopping, lambda: folders)
        return self.processes.setdefault(table, process)


def build(folder: Path, receiver: Receiver, first_day: float) -> list[Site]:
    """The first site's config watches every site's table."""
    sites = []
    for number in range(TABLES):
        (folder / str(number)).mkdir()
        start = int(first_day) - 365 * DAY
        ratings = generate_ratings(1500, 400, RATINGS, seed=number, start_timestamp=start)
        sites.append(Site(folder / str(number), ratings.sort_values("timestamp")))
        sites[-1].write(int(RATINGS * FIRST_SHARE))
    workloads = {
        f"{algorithm}-{number}": {
            "table": f"t{number}",
            "algorithm": f"surprise.{algorithm}",
            "quota": {"time": "1m", "memory": f"{150 + 2 * number}MiB"},
            "schedule": "0 3 * * *",
        }
        for number in range(TABLES)
        for algorithm in ALGORITHMS
    }
    tables = {f"t{number}": {"path": str(site.table)} for number, site in enumerate(sites)}
    sites[0].configure(tables=tables, workloads=workloads, refit_every="200d")
    sites[0].notify(receiver)
    return sites


def retrain_all(scheduler: Scheduler, now: float, noise: random.Random) -> None:
    state_dir = scheduler.shared.config.state_dir
    for name, status in scheduler.snapshot().workloads.items():
        forecast = status.forecast
        seconds, peak = forecast.cost.of(TIME), forecast.cost.of(MEMORY)
        wall = seconds.expected * noise.lognormvariate(0, 0.03)
        scope, used = Scope(definition=forecast.definition), {TIME: wall, MEMORY: peak.expected}
        run = RealRun(now, "succeeded", scope, forecast.shape, used, forecast.cost.limited)
        record_real_run(state_dir, name, run)
    with reading(state_dir) as history:
        scheduler.shared.notice_commands(history)


def report(day: int, site: Site, port: int, alerts: int) -> None:
    ourselves, scrapes = psutil.Process(), []
    for _ in range(9):
        started = time.process_time()
        urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read()
        scrapes.append(time.process_time() - started)
    status, check = (
        command_seconds(site, *words, repeats=3).cpu for words in (["status"], ["check", "SVD-0"])
    )
    print(
        f"| {day} | {ourselves.memory_info().rss / 2**20:.0f} MiB | {ourselves.num_fds()} "
        f"| {site.database.stat().st_size / 2**20:.1f} MiB | {status:.2f} s | {check:.2f} s "
        f"| {1000 * statistics.median(scrapes):.0f} ms | {alerts} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    days = parser.parse_args().days
    logging.disable(logging.WARNING)
    now, noise = time.time() - days * DAY, random.Random(0)
    with tempfile.TemporaryDirectory() as folder, Receiver() as receiver:
        sites = build(Path(folder), receiver, now)
        config = load(sites[0].config_path)
        with private.claim(config):
            store.prepare(config.state_dir)
            year = Year(config, clock=lambda: now)
            scheduler = Scheduler(year, senders_for(config, []))
            server = serve(config.web, scheduler.snapshot, lambda: True)
            print("| Day | Memory | Open files | History | status | check | Scrape | Alerts |")
            for day in range(1, days + 1):
                now += DAY
                for site in sites:
                    site.grow(int(RATINGS * (1 - FIRST_SHARE) / 365))
                scheduler.run_once()
                if day % 30 == 1 or day == days:
                    for process in year.processes.values():
                        process.end()
                if day % 60 == 1 or day == days:
                    report(day, sites[0], server.port, len(receiver.posts))
                retrain_all(scheduler, now, noise)
            statuses = scheduler.snapshot().workloads.values()
            print(f"errors: {sum(status.errors for status in statuses)}")


if __name__ == "__main__":
    main()
