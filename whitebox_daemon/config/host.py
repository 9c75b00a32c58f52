"""The `host` sections of the config: the shared one at the top, and a workload's own."""

from dataclasses import dataclass, replace

from whitebox_daemon.config.entry import Entry
from whitebox_daemon.config.fields import read_section
from whitebox_daemon.execution.memory.host import machine_bytes
from whitebox_daemon.values.host import Host


@dataclass(frozen=True)
class HostSettings:
    memory_bytes: int


def read_shared_host(entry: Entry | None) -> Host:
    return Host(read_section(HostSettings, entry).memory_bytes if entry else machine_bytes())


def read_workload_host(entry: Entry | None, shared: Host) -> Host:
    if entry is None:
        return shared
    if isinstance(entry.node.value, dict):
        return Host(read_section(HostSettings, entry).memory_bytes, "own")
    if entry.node.value != "shared":
        raise entry.error("write it like {memory: 256GiB}, or `shared` for the top-level host")
    return replace(shared, placement="shared")
