"""Times scrapes of 500 workloads, each with every metric, while trials run.

python -m benchmarks.scrape
"""

import statistics
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil

from tests.support.statuses import full_status, snapshot_of
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.status import Snapshot
from whitebox_daemon.web.server import serve
from whitebox_daemon.web.settings import WebSettings

WORKLOADS = 500
REPEATS = 9


def fleet(round_number: int, prefix: str = "workload") -> Snapshot:
    scales = (1 + round_number + number / WORKLOADS for number in range(WORKLOADS))
    return snapshot_of(*(full_status(f"{prefix}-{n}", scale=s) for n, s in enumerate(scales)))


def time_requests() -> None:
    current = fleet(0)
    server = serve(WebSettings("127.0.0.1:0"), lambda: current, lambda: True)
    cases = [
        ("/metrics", "nothing changed", lambda _: current),
        ("/metrics", "every forecast changed", lambda repeat: fleet(repeat + 1)),
        ("/metrics", "every workload is new", lambda repeat: fleet(0, f"new{repeat}")),
        ("/status.json", "", lambda _: current),
        ("/", "", lambda _: current),
    ]
    for path, case, following in cases:
        milliseconds = []
        for repeat in range(REPEATS):
            current = following(repeat)
            time.sleep(0.3)
            started = time.perf_counter()
            body = urllib.request.urlopen(f"http://127.0.0.1:{server.port}{path}").read()
            milliseconds.append(1000 * (time.perf_counter() - started))
        print(
            f"{path:13}{case:24}median {statistics.median(milliseconds):4.0f} ms, "
            f"worst {max(milliseconds):4.0f} ms, {len(body.splitlines()):,} lines"
        )
    server.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "ratings.csv")
        generate_ratings(3000, 2000, 600_000).to_csv(table, index=False)
        # The paper's model trains on whole samples, which keeps a core busy for long enough.
        command = [sys.executable, "-m", "whitebox_daemon", "estimate", str(table)]
        command += ["--algorithm", "surprise.SVDpp", "--model", "paper-lr", "--budget", "10m"]
        with psutil.Popen([*command, "--param", "n_epochs=200"]) as estimate:
            try:
                while not estimate.children() and estimate.poll() is None:
                    time.sleep(0.1)
                time_requests()
                if estimate.poll() is not None:
                    sys.exit("the trials ended before the scrapes did")
            finally:
                estimate.terminate()


if __name__ == "__main__":
    main()
