"""One trial of the user's own script."""

import os
from pathlib import Path

from whitebox_daemon.execution.failures.explain import explain_failure
from whitebox_daemon.methods.runner import Interrupted
from whitebox_daemon.methods.script.launch import Launcher
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.table import Sample
from whitebox_daemon.values.trial import Measure, Trial
from whitebox_daemon.worker.cpu_limit import read_cpu_limit


def _busy_seconds() -> float:
    """Processor time that the whole machine has used."""
    user, nice, system = Path("/proc/stat").read_text().split(None, 4)[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")


def run_script(launcher: Launcher, sample: Sample, seconds: float) -> Trial:
    runner, sandbox, limit = launcher.runner, launcher.sandbox, read_cpu_limit()
    while True:
        runner.give_way()
        busy_seconds, throttled_seconds = _busy_seconds(), limit.throttled_seconds()
        finished, refusal, try_again = launcher.attempt(sample, seconds, {}, None)
        if not try_again:
            break
    if finished.outcome == "interrupted":
        raise Interrupted(finished.error)
    # A script's own threads keep one another waiting too, and that is part of its cost.
    others_seconds = max(_busy_seconds() - busy_seconds - finished.cpu_seconds, 0.0)
    overhead = sandbox.overhead_seconds if sandbox else 0.0
    cpu_seconds = max(finished.cpu_seconds - overhead, finished.cpu_seconds / 2)
    # While one thread waits for the supervisor the others go on, so not all of that time was lost.
    least_seconds = min(finished.cpu_seconds / limit.cores, finished.wall_seconds)
    wall_seconds = max(finished.wall_seconds - finished.seen.held_seconds, least_seconds)
    wall_seconds = max(wall_seconds - overhead, wall_seconds / 2)
    # Time lost to a CPU limit is no other load, since the retrain shares the limit.
    waited_seconds = finished.waited_seconds - (limit.throttled_seconds() - throttled_seconds)
    wall_seconds, waited_seconds = limit.settle(wall_seconds, cpu_seconds, waited_seconds)
    waited_seconds = min(waited_seconds, others_seconds, 0.9 * wall_seconds)
    whole = Measure("script", 1, wall_seconds, cpu_seconds, waited_seconds=waited_seconds)
    return Trial(
        sample.shape,
        "failed" if refusal else finished.outcome,
        {TIME: wall_seconds, CPU: cpu_seconds, MEMORY: finished.peak_bytes},
        measures=(whole,),
        error=refusal or explain_failure(runner.workload, finished),
    )
