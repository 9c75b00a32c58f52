import pytest

from whitebox_daemon.config import ConfigError, load
from whitebox_daemon.execution.memory.host import machine_bytes
from whitebox_daemon.forecast.host.placement import placed
from whitebox_daemon.values.host import Host

GIB = 2**30


def workload(tmp_path, top, keys):
    path = tmp_path / "config.yaml"
    path.write_text(
        f"{top}\ntables: {{t: {{path: r.csv}}}}\nworkloads: {{w: {{table: t, {keys}}}}}"
    )
    return load(path).workload("w")


@pytest.mark.parametrize(
    ("top", "keys", "host"),
    [
        ("", "algorithm: surprise.SVD", Host(machine_bytes(), "assumed")),
        ("host: {memory: 64GiB}", "algorithm: surprise.SVD", Host(64 * GIB, "assumed")),
        ("host: {memory: 64GiB}", "", Host(64 * GIB, "elsewhere")),
        ("host: {memory: 64GiB}", "host: shared", Host(64 * GIB, "shared")),
        ("host: {memory: 64GiB}", "host: {memory: 256GiB}", Host(256 * GIB, "own")),
    ],
)
def test_where_a_workload_retrains(tmp_path, top, keys, host):
    assert placed(workload(tmp_path, top, keys), runs=()).host == host


@pytest.mark.parametrize(
    ("top", "keys", "fault"),
    [
        ("host:", "", "host: needs the key memory"),
        ("host: {memory: 0GiB}", "", "host.memory: must be more than zero"),
        ("host: {memroy: 8GiB}", "", "did you mean memory"),
        ("", "host: 256GiB", "workloads.w.host: write it like {memory: 256GiB}"),
    ],
)
def test_a_host_that_is_half_written_is_refused(tmp_path, top, keys, fault):
    with pytest.raises(ConfigError) as refusal:
        workload(tmp_path, top, keys)
    assert fault in str(refusal.value)
