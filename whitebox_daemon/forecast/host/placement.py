"""Whether a workload retrains on the shared host, where its settings don't say."""

from collections.abc import Sequence
from dataclasses import replace

from whitebox_daemon.methods import has_trials
from whitebox_daemon.values.cost import Cost
from whitebox_daemon.values.forecast import RealRun
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.resources import MEMORY
from whitebox_daemon.values.workload import Workload


def placed(workload: Workload, runs: Sequence[RealRun]) -> Workload:
    """A healthy cluster job must not be blocked for the size of the machine that watches it."""
    host = workload.host
    if host is None or host.placement != "assumed":
        return workload
    successes = (run.used.get(MEMORY, 0) for run in runs if run.outcome == "succeeded")
    if has_trials(workload) and max(successes, default=0) <= host.memory_bytes:
        return workload
    return replace(workload, host=replace(host, placement="elsewhere"))


def placement_note(host: Host | None, cost: Cost) -> str | None:
    """What was taken for granted about the host, where that decides anything."""
    estimate = cost.of(MEMORY)
    need = max(cost.at_least(MEMORY), estimate.high if estimate else 0)
    if host is None or need <= host.memory_bytes:
        return None
    if host.placement == "assumed":
        return (
            "if it retrains on another machine, give that one's memory as `host` or --host-memory"
        )
    if host.placement == "elsewhere":
        return (
            f"it evidently retrains on another machine than the host of "
            f"{MEMORY.spell(host.memory_bytes)}, so give it a `host` to have that one checked"
        )
    return None
