"""Gets a round the speeds of its machine, and measures them if those that are kept won't do."""

from dataclasses import replace

from whitebox_daemon.execution.speeds import cache
from whitebox_daemon.execution.speeds.latency import GAUGE_BYTES, gauge
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.values.trial import Trial

_QUICK_BYTES = 256 << 20
"""For a retrain that adds no more than this, cold memory costs under a second: one look will do."""
_MOST_BYTES = 4 << 30
"""No more is held, however much the retrain needs."""
_SEARCHES = 5
"""For cold memory. The pauses between them are enough for Linux to give back all that is free."""
_LONGEST_SECONDS = 90.0
"""Room for those searches, and for the latencies."""
_BUDGET_SHARE = 0.25
"""A budget that the user set is a hard limit, and measuring the machine gets this share of it."""
_RETRY_SECONDS = 300
"""A reading that other load disturbed is taken again on a calm machine, but no sooner than this."""


def recall_speeds(runner: Runner) -> None:
    if reading := cache.kept():
        runner.speeds = reading.speeds


def learn_speeds(runner: Runner, added_bytes: float, *, is_calm: bool) -> None:
    """For a retrain that adds this much memory to a process that has just started."""
    room_bytes = runner.memory_cap_bytes // 2
    is_large = min(added_bytes, room_bytes) > _QUICK_BYTES
    most_bytes = min(_MOST_BYTES if is_large else _QUICK_BYTES, room_bytes)
    before = cache.kept()
    if before and not (
        2 * before.speeds.largest_bytes < min(added_bytes, most_bytes)
        or (is_large and before.speeds.cold_byte_seconds is None)
        or (is_calm and not before.was_calm and before.age_seconds > _RETRY_SECONDS)
    ):
        return
    budget = runner.workload.trials.budget_seconds
    seconds = min(_LONGEST_SECONDS, _BUDGET_SHARE * budget) if budget else _LONGEST_SECONDS
    runner.progress("measuring this machine's memory, which is done once")
    with runner.outside_allowance():
        searches = _SEARCHES if is_large else 1
        reading = cache.measure(runner.scratch, most_bytes, seconds, searches, runner.interrupted)
    runner.give_way()
    if reading:
        # Warm memory can hide the cold, but nothing makes memory look cold that isn't.
        cold = reading.speeds.cold_byte_seconds
        if before and before.speeds.cold_byte_seconds and not cold:
            cold = before.speeds.cold_byte_seconds
        runner.speeds = replace(reading.speeds, cold_byte_seconds=cold)
        cache.keep(replace(reading, speeds=runner.speeds))


def with_slowdown(runner: Runner, trial: Trial) -> Trial:
    """If other load ran beside this trial, which has just ended, measure what it does."""
    if trial.load and runner.speeds and runner.memory_cap_bytes > GAUGE_BYTES:
        return replace(trial, load=gauge(runner.speeds, trial.load.share))
    return trial
