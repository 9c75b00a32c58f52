"""The host's memory as a limit, on real trials."""

import pytest

from tests.support.retrains import long_svd
from whitebox_daemon.execution.memory.host import machine_bytes
from whitebox_daemon.forecast.verdict import doubted
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.resources import MEMORY, TIME

AMPLE = {MEMORY: 2**40, TIME: 1e6}


@pytest.fixture(scope="module")
def svd():
    return long_svd()


@pytest.fixture(scope="module")
def memory(svd):
    return svd.forecast().cost.of(MEMORY)


@pytest.mark.parametrize(
    ("quota", "roomy"), [({}, "no_quota"), (AMPLE, "fits"), ({TIME: 1e6}, "fits")]
)
def test_the_host_is_a_limit_whatever_the_quota(svd, memory, quota, roomy):
    sizes = memory.expected - 1, memory.high - 1, memory.high + 1
    over, at_risk, within = (svd.forecast(quota=quota, host=Host(int(each))) for each in sizes)
    assert (over.verdict, at_risk.verdict, within.verdict) == ("over", "at_risk", roomy)
    assert "its host has" in over.cause and "--host-memory" in over.reason
    assert "host" not in within.reason


def test_a_doubt_leaves_too_large_a_retrain_over_and_repeats_nothing(svd, memory):
    forecast = svd.forecast(host=Host(int(memory.low / 2)))
    again = doubted(forecast, "It is stale.")
    assert (again.verdict, again.reason) == ("over", f"{forecast.reason} It is stale.")


def test_only_a_success_above_the_hosts_memory_shows_that_it_runs_elsewhere(svd, memory):
    small = int(memory.low / 2)
    elsewhere = svd.forecast(svd.run(1), quota=AMPLE, host=Host(small))
    assert (elsewhere.verdict, elsewhere.host_memory_bytes) == ("fits", None)
    assert "another machine" in elsewhere.reason
    killed = svd.run(1, outcome="killed")
    assert svd.forecast(killed, quota=AMPLE, host=Host(small)).verdict == "over"
    for stated in ("own", "shared"):
        assert svd.forecast(svd.run(1), quota=AMPLE, host=Host(small, stated)).verdict == "over"


def test_the_machines_memory_is_not_that_of_our_cgroup(tmp_path):
    files = {
        "proc/meminfo": "MemTotal: 2048 kB\nMemAvailable: 1024 kB\n",
        "proc/self/cgroup": "0::/\n",
        "sys/fs/cgroup/memory.max": "4096",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine_bytes(tmp_path) == 2 << 20
