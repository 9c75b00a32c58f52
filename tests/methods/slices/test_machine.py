"""When a round measures its machine."""

import types
from dataclasses import replace

import pytest

from whitebox_daemon.execution.speeds import cache
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.methods.slices.machine import learn_speeds, recall_speeds
from whitebox_daemon.values.speeds import Speeds
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import TrialLimits, Workload

MIB, GIB = 2**20, 2**30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Its probe notes what it was allowed, and finds the `cold` cost that the test sets."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    machine = types.SimpleNamespace(probes=[], cold=1e-9)

    def measure(scratch, most_bytes, seconds, searches, interrupted):
        machine.probes.append((most_bytes, seconds))
        speeds = Speeds(1e-10, 2e-6, machine.cold, 4e-8, ((MIB, 1e-8), (most_bytes, 2e-7)))
        return cache.Reading(speeds, True, cache._machine(), cache.time.time())

    def round_of(added_bytes, **limits):
        trials = replace(TrialLimits(memory_cap_bytes=16 * GIB), **limits)
        workload = Workload("w", "ratings", "surprise.SVD", trials=trials)
        runner = Runner(workload, Shape(1, 1, 1, 1, 1), None, tmp_path, None)
        recall_speeds(runner)
        learn_speeds(runner, added_bytes, is_calm=True)
        return runner.speeds

    monkeypatch.setattr(cache, "measure", measure)
    machine.round_of = round_of
    return machine


def test_it_is_measured_once_for_small_retrains_and_once_more_for_large_ones(machine):
    for added_bytes in (MIB, 100 * MIB, 8 * GIB, 500 * GIB, MIB):
        assert machine.round_of(added_bytes).cold_byte_seconds == 1e-9
    assert [most for most, _ in machine.probes] == [256 * MIB, 4 * GIB]


def test_measuring_stays_within_the_cap_and_the_budget(machine):
    machine.round_of(8 * GIB, memory_cap_bytes=GIB, budget_seconds=20)
    assert machine.probes == [(GIB // 2, 5)]


def test_a_cold_cost_that_was_seen_is_not_forgotten_on_a_warm_machine(machine):
    machine.round_of(MIB)
    machine.cold = None
    assert machine.round_of(8 * GIB).cold_byte_seconds == 1e-9
