"""Times the daemon and its quick commands, and measures it at rest.

python -m benchmarks.daemon commands    # --help, status and check, for 1 to 500 workloads
python -m benchmarks.daemon idle        # memory and processor at rest; start, reload and stop
"""

import argparse
import os
import resource
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.receiver import Receiver
from tests.support.site import WHITEBOX, Site
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.history import store


class Seconds(NamedTuple):
    wall: float
    cpu: float


def command_seconds(site: Site, *words: str, repeats: int = 7) -> Seconds:
    env = os.environ | {"WHITEBOX_CONFIG": str(site.config_path)}
    walls, cpus = [], []
    for _ in range(repeats):
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run([*WHITEBOX, *words], env=env, capture_output=True)
        walls.append(time.perf_counter() - started)
        cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2]))
        assert done.returncode in (0, 1), done.stderr
    return Seconds(statistics.median(walls), statistics.median(cpus))


def forecast_site(folder: str) -> Site:
    """One workload on a growing table, so that its forecast has breaches and curves."""
    start = int(time.time()) - 365 * 86400
    site = Site(Path(folder), generate_ratings(4000, 1500, 100_000, start_timestamp=start))
    site.write(100_000)
    site.change(algorithm="surprise.KNNBasic", quota={"time": "5m", "memory": "800MiB"})
    site.once()
    return site


def multiply(site: Site, count: int) -> None:
    """Copies share the first workload's trials and forecast, as if each had run its own."""
    with store.writing(site.state) as history:
        record, trials = history.workload("nightly"), history.round("nightly")
        for number in range(1, count):
            original = site.config["workloads"]["nightly"]
            site.config["workloads"][f"copy-{number}"] = {
                **original,
                "quota": {**original["quota"]},
            }
            history.put_workload(f"copy-{number}", record)
            history.put_round(f"copy-{number}", trials)
    site.configure()


def time_commands(site: Site) -> None:
    print(f"--help: {command_seconds(site, '--help').wall:.2f} s")
    for count in (1, 50, 500):
        multiply(site, count)
        commands = (["status"], ["status", "--json"], ["check", "nightly"])
        times = [f"{' '.join(each)} {command_seconds(site, *each).wall:.2f} s" for each in commands]
        print(f"{count} workloads: {', '.join(times)}")


def measure_idle(site: Site, workloads: int, poll: str, seconds: float) -> None:
    multiply(site, workloads)
    site.configure(tables={"ratings": {"path": "ratings.csv", "poll": poll}})
    launched, started = time.time(), time.perf_counter()
    with site.daemon() as daemon:
        ready = time.perf_counter() - started
        daemon.wait(lambda: daemon.metric("table_checked_timestamp_seconds") > launched)
        process = psutil.Process(daemon.process.pid)
        before = sum(process.cpu_times()[:4])
        for _ in range(round(seconds / 15)):
            daemon.scrape()
            time.sleep(15)
        share = (sum(process.cpu_times()[:4]) - before) / seconds
        memory = sum(each.memory_info().rss for each in [process, *daemon.descendants()])
        started = time.perf_counter()
        daemon.process.send_signal(signal.SIGTERM)
        daemon.process.wait()
        stopped = time.perf_counter() - started
    print(
        f"{workloads} workloads, poll {poll}: {memory / 2**20:.0f} MiB, {share:.2%} of a core; "
        f"ready in {ready:.1f} s, stopped in {stopped:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("commands", "idle"))
    what = parser.parse_args().what
    with tempfile.TemporaryDirectory() as folder, Receiver() as receiver:
        site = forecast_site(folder)
        if what == "commands":
            time_commands(site)
            return
        site.notify(receiver)
        for workloads, poll in ((1, "1m"), (1, "1s"), (50, "1m")):
            measure_idle(site, workloads, poll, 60)


if __name__ == "__main__":
    main()
