"""A folder with a table and a config, and the real commands and daemon run on it."""

import contextlib
import json
import os
import re
import subprocess
import sys
import urllib.request

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.monitoring import eventually
from whitebox_daemon.daemon.state.stored import source_of
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.history.reader import reading

WHITEBOX = (sys.executable, "-m", "whitebox_daemon")
BASELINE = {"table": "ratings", "algorithm": "surprise.BaselineOnly", "quota": {"memory": "4GiB"}}
ALWAYS_QUIET = {"quiet_windows": ["Mon-Sun"]}


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Site:
    """The table starts as the older half of `ratings`."""

    def __init__(self, folder, ratings=None):
        self.folder = folder
        self.config_path = folder / "config.yaml"
        self.table = folder / "ratings.csv"
        self.state = folder / "state"
        self.database = self.state / "history.sqlite3"
        if ratings is None:
            ratings = generate_ratings(400, 200, 8000).sort_values("timestamp", kind="stable")
        self.ratings, self.written = ratings, 0
        self.write(len(ratings) // 2)
        self.config = {
            "listen": "127.0.0.1:0",
            # No verdict may depend on the size of the machine that runs the tests.
            "host": {"memory": "1000TiB"},
            # Other tests' memory must not stop these trials.
            "trials": {"min_free_memory": "1MiB"},
            "tables": {"ratings": {"path": "ratings.csv", "poll": "200ms"}},
            "workloads": {"nightly": dict(BASELINE)},
        }
        self.configure()

    def configure(self, **keys):
        self.config |= keys
        self.config_path.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def change(self, name="nightly", **keys):
        self.config["workloads"][name] = {**self.config["workloads"].get(name, {}), **keys}
        self.configure()

    def notify(self, receiver):
        self.configure(notifiers=[{"type": "webhook", "url": receiver.url}])

    def write(self, rows):
        """Replace the table."""
        self.ratings[:rows].to_csv(self.folder / ".new", index=False)
        (self.folder / ".new").replace(self.table)
        self.written = rows

    def grow(self, rows):
        added = self.ratings[self.written : self.written + rows]
        with self.table.open("a") as file:
            file.write(added.to_csv(header=False, index=False))
        self.written += len(added)

    def command(self, *words, **options):
        command = [*WHITEBOX, words[0], "--config", self.config_path, *words[1:]]
        return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)

    def once(self):
        done = self.command("run", "--once")
        assert done.returncode == 0, done.stderr
        return done.stderr

    def status(self, name="nightly"):
        done = self.command("status", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["workloads"][name]

    def verdict(self, name="nightly", *words):
        """As the gate gives it."""
        done = self.command("check", name, *words)
        assert done.returncode in (0, 1), done.stderr
        return (done.stdout + done.stderr).split(": ")[1]

    def record(self, *words, name="nightly", times=1):
        for _ in range(times):
            done = self.command("record", name, *words)
            assert done.returncode == 0, done.stderr

    def add_newcomers(self, count, first_id=100_000):
        """Users with one rating each."""
        item, moment = self.ratings["item"].iloc[0], self.ratings["timestamp"].max()
        with self.table.open("a") as file:
            file.writelines(f"{first_id + n},{item},3,{moment}\n" for n in range(count))

    def leftovers(self):
        return list((self.state / "private" / "scratch").glob("*"))

    @contextlib.contextmanager
    def daemon(self, env=None, launcher=WHITEBOX, wait=True):
        log_path = self.folder / "daemon.log"
        with log_path.open("w") as log:
            command = [*launcher, "run", "--config", self.config_path]
            process = subprocess.Popen(command, stderr=log, env=os.environ | (env or {}))
        daemon = RunningDaemon(process, log_path)
        try:
            if wait:
                daemon.wait_for_log("serving http")
            yield daemon
        finally:
            process.kill()
            process.wait()
            print(daemon.log)


class RunningDaemon:
    def __init__(self, process, log_path):
        self.process, self._log_path = process, log_path

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def url(self):
        return re.findall(r"serving (\S+)", self.log)[-1]

    def wait(self, condition):
        def met():
            result = condition()
            assert result or self.process.poll() is None, self.log
            return result

        return eventually(met)

    def wait_for_log(self, text, times=1):
        self.wait(lambda: self.log.count(text) >= times)

    def scrape(self):
        with urllib.request.urlopen(f"{self.url}metrics", timeout=60) as response:
            return response.read().decode()

    def metric(self, name, **labels):
        for family in text_string_to_metric_families(self.scrape()):
            for sample in family.samples:
                if sample.name == f"whitebox_{name}" and labels.items() <= sample.labels.items():
                    return sample.value
        return None

    def has_verdict(self, verdict, workload="nightly"):
        return self.metric("verdict", workload=workload, verdict=verdict) == 1

    def wait_for_verdict(self, verdict, workload="nightly"):
        self.wait(lambda: self.has_verdict(verdict, workload))

    def wait_for_ratings(self, ratings, table="ratings"):
        self.wait(lambda: self.metric("table_ratings", table=table) == ratings)

    def wait_for_polls(self, polls=3, table="ratings"):
        seen = set()

        def polled():
            seen.add(self.metric("table_checked_timestamp_seconds", table=table))
            return len(seen) > polls

        self.wait(polled)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


def stored_shapes(config, workload="nightly"):
    with reading(config.state_dir) as history:
        return history.shapes(source_of(config.tables[config.workload(workload).table]))
