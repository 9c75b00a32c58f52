import os

import pytest

from tests.support.cpu_quotas import HALF_A_CORE, machine
from whitebox_daemon.worker.cpu_limit import read_cpu_limit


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
