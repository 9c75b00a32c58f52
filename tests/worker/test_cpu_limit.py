import json
import os
import subprocess
import sys

import pytest

from whitebox_daemon.worker.cpu_limit import read_cpu_limit

V2 = "30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
V1 = (
    "30 20 0:26 /box /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "31 20 0:27 /box /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
)
HALF_A_CORE = {
    "v2, on a parent": {
        "proc/self/cgroup": "0::/jobs/one\n",
        "proc/self/mountinfo": V2,
        "sys/fs/cgroup/jobs/cpu.max": "50000 100000\n",
        "sys/fs/cgroup/jobs/cpu.stat": "usage_usec 9000000\nthrottled_usec 3000000\n",
        "sys/fs/cgroup/jobs/one/cpu.max": "max 100000\n",
    },
    "v1, in a container": {
        "proc/self/cgroup": "5:cpuset:/box\n4:cpu,cpuacct:/box\n0::/\n",
        "proc/self/mountinfo": V1,
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "25000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "50000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.stat": "nr_throttled 7\nthrottled_time 3000000000\n",
    },
}


def machine(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize("kind", HALF_A_CORE)
def test_a_quota_and_its_throttling_are_read(tmp_path, kind):
    limit = read_cpu_limit(machine(tmp_path, HALF_A_CORE[kind]))
    assert limit.cores == 0.5
    assert limit.throttled_seconds() == pytest.approx(3)
    assert limit.settle(wall=2, cpu=1, waited=1) == (2, 0)
    assert limit.settle(wall=3, cpu=1, waited=2) == (3, 1)
    assert limit.settle(wall=0.01, cpu=0.01, waited=0) == (0.02, 0)


def test_without_a_quota_only_the_affinity_limits(tmp_path):
    unlimited = {**HALF_A_CORE["v1, in a container"]}
    unlimited["sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us"] = "-1\n"
    for root in (tmp_path / "no-cgroups", machine(tmp_path, unlimited)):
        limit = read_cpu_limit(root)
        assert (limit.cores, limit.throttled_seconds()) == (len(os.sched_getaffinity(0)), 0)
        assert limit.settle(wall=2, cpu=1, waited=1) == (2, 1)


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
