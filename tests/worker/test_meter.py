import json
import subprocess
import sys

from tests.support.cpu_quotas import HALF_A_CORE, machine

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
