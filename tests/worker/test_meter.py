import json
import subprocess
import sys
import time

import pytest

from benchmarks.accuracy.disturbances import memory_heavy_process
from tests.support.cpu_quotas import HALF_A_CORE, machine
from whitebox_daemon.values.speeds import Speeds
from whitebox_daemon.worker.meter import Meter, Span
from whitebox_daemon.worker.other_load import OtherLoad

THROTTLED_WORKER = """
import pathlib, sys
read_text, root = pathlib.Path.read_text, pathlib.Path(sys.argv[1])

def from_root(path, *args, **options):
    ours = str(path).startswith(("/sys/", "/proc/self/cgroup", "/proc/self/mountinfo"))
    return read_text(root / str(path)[1:] if ours else path, *args, **options)

pathlib.Path.read_text = from_root
from whitebox_daemon.worker.meter import Meter, Span
Meter(sys.argv[2]).record("fit", 1, Span(wall_seconds=2, cpu_seconds=1, waited_seconds=1))
"""


def test_the_worker_does_not_put_throttling_down_to_other_load(tmp_path):
    root, result = machine(tmp_path, HALF_A_CORE["v2, on a parent"]), tmp_path / "result"
    subprocess.run([sys.executable, "-c", THROTTLED_WORKER, root, result], check=True)
    measure = json.loads(result.read_text())["measure"]
    assert measure["wall_seconds"] - measure["waited_seconds"] == 2


@pytest.mark.parametrize(
    ("system_seconds", "grown_bytes", "recorded_seconds"),
    [(0.3, 1e9, 1.3), (1.3, 1e9, 1.3), (0.8, 1e9, 1.3), (1.3, 0, 2.3)],
    ids=["warm", "cold", "half cold", "system time that isn't paging"],
)
def test_work_is_recorded_as_if_its_memory_had_been_warm(
    system_seconds, grown_bytes, recorded_seconds, tmp_path
):
    meter = Meter(tmp_path / "result")
    meter.speeds = Speeds(1e-10, 2e-6, 1e-9, 0, ())
    seconds = 1 + system_seconds
    meter.record("index", 1, Span(seconds, seconds, 0, system_seconds, 100_000, grown_bytes))
    measure = json.loads((tmp_path / "result").read_text())["measure"]
    assert measure["cpu_seconds"] == pytest.approx(recorded_seconds)


def test_a_memory_heavy_process_is_noticed():
    with memory_heavy_process():
        load = OtherLoad()
        time.sleep(0.3)
        assert 0 < load.share() <= 1
