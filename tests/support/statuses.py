"""Made-up snapshots and alerts in which every optional part is present."""

import time
from dataclasses import replace
from itertools import pairwise

from whitebox_daemon.values.breach import Breach
from whitebox_daemon.values.cost import Cost, Estimate, Phase, Step
from whitebox_daemon.values.forecast import CurvePoint, Forecast, RealRun
from whitebox_daemon.values.host import Load, PlannedRun, Timeline
from whitebox_daemon.values.neighbor_study import Approximation, NeighborAdvice, NeighborStudy
from whitebox_daemon.values.remedy import Remedy
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.status import Alert, Snapshot, TableStatus, WorkloadStatus
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial
from whitebox_daemon.values.workload import Script, Workload

GIB = 2**30
DAY = 86400
MARKUP = '<img src=x onerror="document.title=1"></svg><script>document.title=1</script>&amp; \\ é'


def about(value):
    return Estimate(value, value * 0.9, value * 1.1)


def shape_of(ratings):
    return Shape(ratings // 100, ratings // 200, ratings, 1e9, 2e9)


def full_status(name="svd", verdict="over", scale=1.0, text="Fitting takes most of the time."):
    now = time.time()
    workload = Workload(
        name, "ratings", "surprise.SVD", {"n_epochs": 20}, quota={TIME: 1800, MEMORY: 8 * GIB}
    )
    shape = shape_of(1_000_000)

    def costs(share):
        return {TIME: about(2000 * scale * share), MEMORY: about(4 * GIB * scale * share)}

    seconds, peak = costs(1).values()
    choice = Approximation(0.9, 2, 3, 0.93, 1.0, 2.5, 0.2, 0.6)
    study = NeighborStudy(1000, 500, 90_000, 10, 10, 5, 2.5, 0.21, (choice,))
    forecast = Forecast(
        now,
        workload.definition,
        shape,
        Cost(
            text,
            {TIME: seconds, CPU: seconds, MEMORY: peak},
            phases=(Phase("fit", {TIME: seconds, CPU: seconds, MEMORY: peak}),),
        ),
        workload.quota,
        verdict,
        text,
        next_run_seconds=now + 3600,
        breaches=(Breach(MEMORY, now + 10 * DAY, now + 8 * DAY, now + 15 * DAY),),
        breach_within_horizon=True,
        remedies=(Remedy("epochs", text), Remedy("limit", "One way."), Remedy("limit", "Another.")),
        size_curve=tuple(CurvePoint(step * 100_000, costs(step / 10)) for step in range(1, 11)),
        projection=tuple(CurvePoint(0, costs(1 + day / 10), now + day * DAY) for day in range(15)),
        new_ratings=5000,
        new_users=40,
        retrain_due=text,
        rmse=about(0.87),
        energy_kwh=about(0.5),
        price=about(0.15),
        neighbors=NeighborAdvice(study, choice, text),
    )
    runs = tuple(
        RealRun(
            now - day * DAY,
            "succeeded",
            Scope(definition=workload.definition),
            shape,
            {TIME: real, CPU: real, MEMORY: 4 * GIB},
            costs(1),
        )
        for day, real in ((4, 100.0), (3, 2200.0), (2, 9000.0), (1, 2100.0))
    )
    trials = (
        Trial(shape_of(50_000), "done", {TIME: 30, CPU: 30, MEMORY: GIB // 4}),
        Trial(shape_of(200_000), "out_of_memory", {TIME: 90, CPU: 90, MEMORY: GIB}, error=text),
    )
    return WorkloadStatus(workload, forecast, now, trials, runs, trials_run=2, trial_seconds=120)


def changed(status, **fields):
    return replace(status, forecast=replace(status.forecast, **fields))


def script_status(name, *steps):
    """Each step is its text, its seconds and its GiB."""
    status = full_status(name)
    made = tuple(
        Step(f"train.py:{10 * line}", {TIME: about(seconds), MEMORY: about(gib * GIB)}, text)
        for line, (text, seconds, gib) in enumerate(steps, 1)
    )
    total = {TIME: about(sum(s[1] for s in steps)), MEMORY: about(max(s[2] for s in steps) * GIB)}
    workload = replace(status.workload, algorithm=None, params={}, script=Script(("train.py",)))
    return changed(replace(status, workload=workload), cost=Cost("", total, steps=made))


def timeline_of(host_gib, *runs):
    """Each run is its workload, its start and length in hours, its GiB, and its clashes."""
    now, planned = time.time(), []
    for name, hours, length, gib, *clashes in sorted(runs, key=lambda run: run[1]):
        start, seconds = now + 3600 * hours, about(3600 * length)
        ends = start + seconds.expected, start + seconds.high
        planned.append(PlannedRun(name, start, *ends, about(gib * GIB), tuple(clashes)))
    edges = sorted(
        {edge for run in planned for edge in (run.start_seconds, run.latest_end_seconds)}
    )
    loads = []
    for start, end in pairwise(edges):
        going = [run for run in planned if run.start_seconds <= start < run.latest_end_seconds]
        if going:
            loads.append(Load(start, end, about(sum(run.memory.expected for run in going))))
    peak = max(loads, key=lambda load: load.memory.high)
    span = now, now + DAY, host_gib * GIB
    return Timeline(*span, tuple(planned), tuple(loads), peak.memory, peak.start_seconds)


def snapshot_of(*statuses, **fields):
    tables = {"ratings": TableStatus(shape_of(1_000_000), time.time(), scans=1, scan_seconds=0.4)}
    return Snapshot(tables, {status.workload.name: status for status in statuses}, **fields)


def alert_for(name="svd", verdict="over", kind="quota", firing=True):
    forecast = full_status(name, verdict).forecast
    return Alert("a1", name, kind, firing, verdict, f"{name} needs 33m.", time.time(), forecast)
