"""Scripts on awkward tables, and on tables that have changed since their trials."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.support.estimates import saved
from tests.support.monitoring import program
from tests.support.scripts import GIB, MIB, grown, sampled, simulated_round, with_newcomers
from tests.support.site import WHITEBOX
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.values.resources import CPU, MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.trial import Evidence, Trial
from whitebox_daemon.values.workload import Script, TrialLimits, Workload

WORKLOAD = Workload("own", "ratings", script=Script(("train", "{ratings}")))
QUOTA = {MEMORY: 250 * MIB}
AT_QUOTA = {"quota": QUOTA, "trials": TrialLimits(memory_cap_bytes=QUOTA[MEMORY])}
READING = """
import csv, sys
users = {int(row["user"]) for row in csv.DictReader(open(sys.argv[1]))}
"""


def usual():
    return generate_ratings(3000, 1000, 30_000)


def quick(shape):
    return 0.3 + 2e-6 * shape.ratings


def lean(shape):
    return 30 * MIB + 60 * shape.ratings


def by_user_pairs(shape):
    return lean(shape) + 8 * shape.users**2


def by_user_id(shape):
    return lean(shape) + 400 * shape.largest_user_id


def estimated(folder, frame, source, quota):
    program("bwrap")
    (folder / "train.py").write_text(READING + source)
    words = ["estimate", saved(folder, frame), "--max-memory", quota, "--json", "--"]
    command = [*WHITEBOX, *words, sys.executable, "train.py", "{ratings}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_an_array_with_a_row_for_every_user_id_is_over(tmp_path):
    frame = with_newcomers(usual(), 1, 850_000)
    result = estimated(tmp_path, frame, "rows = b'1' * (400 * max(users))", "250MiB")
    assert result["verdict"] == "over"
    assert "largest user id" in result["reason"]


def test_a_flood_of_one_rating_users_with_far_larger_ids_is_still_forecast(tmp_path):
    frame = with_newcomers(usual(), 250_000, 10**7)
    result = estimated(tmp_path, frame, "pairs = b'1' * (8 * len(users) ** 2)", "100MiB")
    assert result["verdict"] == "over"
    assert "users squared" in result["reason"]


@pytest.mark.parametrize(
    "source", ["import numpy; numpy.ones((max(users), 50_000))", "b'1' * (400_000 * max(users))"]
)
def test_an_allocation_that_is_refused_for_its_size_is_over(tmp_path, source):
    frame = usual().assign(user=lambda frame: frame["user"] + 310_000_000)
    result = estimated(tmp_path, frame, source, "300MiB")
    assert result["verdict"] == "over"
    assert "MemoryError" in result["reason"] and "about 310,000,000" in result["reason"]
    assert "numpy" not in source or result["least_bytes"] == pytest.approx(1.24e14, rel=0.01)


@pytest.mark.parametrize(
    "source",
    [
        "raise MemoryError",
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (1 << 27,) * 2); bytes(1 << 27)",
    ],
)
def test_a_memory_error_of_the_jobs_own_making_is_no_lower_bound(tmp_path, source):
    result = estimated(tmp_path, generate_ratings(60, 40, 600), source, "1GiB")
    assert result["verdict"] == "unknown"
    assert "MemoryError" in result["reason"]


AWKWARD = {
    "one-rating users with far larger ids": lambda: with_newcomers(usual(), 80_000, 10**7),
    "one huge id": lambda: with_newcomers(usual(), 1, 310_000_000),
    "one id too large to be an index": lambda: with_newcomers(usual(), 1, 10**12),
    "ten items": lambda: generate_ratings(20_000, 10, 50_000),
    "three ratings": lambda: usual()[:3],
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_table_gets_the_true_verdict(tmp_path, name):
    with sampled(saved(tmp_path, AWKWARD[name]()), tmp_path / "samples") as (shape, sampler):
        for peak in (lean, by_user_pairs, by_user_id):
            evidence, cost = simulated_round(shape, sampler, quick, peak, **AT_QUOTA)
            assert judge(cost, QUOTA) == ("over" if peak(shape) > QUOTA[MEMORY] else "fits")
            assert cost.at_least(MEMORY) <= peak(shape)
            assert not evidence.unfinished


def test_ids_up_to_310_million_are_forecast_from_the_lowest(tmp_path):
    """implicit 211: 50 factors of 4 bytes for every id."""
    frame = generate_ratings(9400, 3000, 100_000).assign(user=lambda frame: frame["user"] * 32_978)
    with sampled(saved(tmp_path, frame), tmp_path / "samples") as table:
        _, cost = simulated_round(
            *table,
            quick,
            lambda shape: lean(shape) + 200 * shape.largest_user_id,
            trials=TrialLimits(memory_cap_bytes=4 * GIB),
        )
    assert cost.of(MEMORY).expected == pytest.approx(58 * GIB, rel=0.1)
    assert "follows the largest user id (" in cost.reason


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    with sampled(saved(folder, usual()), folder / "samples") as opened:
        yield opened


def test_a_script_that_starts_near_the_cap_is_still_forecast(table):
    _, cost = simulated_round(*table, quick, lambda shape: 180 * MIB + lean(shape), **AT_QUOTA)
    assert judge(cost, QUOTA) == "fits"


def test_a_round_that_its_budget_cuts_short_is_unfinished(table):
    limits = TrialLimits(budget_seconds=5)
    evidence, cost = simulated_round(*table, lambda shape: 3, lean, quota=QUOTA, trials=limits)
    assert judge(cost, QUOTA) == "unknown"
    assert evidence.unfinished


def test_one_finished_trial_that_took_longer_than_the_quota_is_over(table):
    quota, limits = {TIME: 20}, TrialLimits(budget_seconds=5)
    evidence, cost = simulated_round(
        *table, lambda shape: 3, lean, quota=quota, trials=limits, fits=10
    )
    assert judge(cost, quota) == "over"
    assert not evidence.unfinished


def test_a_trial_that_was_cut_short_of_the_time_quota_is_run_up_to_it(table):
    quota = {TIME: 150}
    _, cost = simulated_round(*table, lambda shape: 1000, lean, quota=quota)
    assert judge(cost, quota) == "over"


def test_a_kill_stands_for_a_table_that_lost_a_few_rows_and_not_for_half(table):
    whole = table[0]
    evidence = Evidence(
        Scope(), whole, (Trial(whole, "out_of_memory", {TIME: 1, CPU: 1, MEMORY: 251 * MIB}),)
    )
    trimmed, halved = (grown(whole, ratings=share, items=share) for share in (0.98, 0.5))
    assert judge(predict(WORKLOAD, trimmed, evidence), QUOTA) == "over"
    assert judge(predict(WORKLOAD, halved, evidence), QUOTA) == "unknown"


@pytest.mark.parametrize("law", [lambda s: 80 * s.users**2, lambda s: 120_000 * s.largest_user_id])
def test_over_outlasts_a_change_in_the_type_of_the_ids(table, law):
    evidence, _ = simulated_round(*table, quick, lambda shape: lean(shape) + law(shape), **AT_QUOTA)
    cost = predict(WORKLOAD, replace(table[0], largest_user_id=None), evidence)
    assert cost.of(MEMORY) is None
    assert QUOTA[MEMORY] < cost.at_least(MEMORY) < lean(table[0]) + law(table[0])


CHANGES = {
    "fourfold": lambda shape: grown(shape, ratings=4, users=4),
    "fourfold on both sides": lambda shape: grown(shape, ratings=4, users=2, items=2),
    "one-rating users": lambda shape: grown(shape, ratings=1.3, users=4),
    "one-rating items": lambda shape: grown(shape, ratings=1.3, items=10),
    "a huge id": lambda shape: replace(shape, largest_user_id=10**9),
    "an id too large to be an index": lambda shape: replace(shape, largest_user_id=10**12),
}
HIDDEN = {
    "too small to see": lambda shape: 90 * MIB + shape.items**2 + 100 * shape.largest_user_id,
    "under the peak of starting": lambda shape: max(120 * MIB, 12 * shape.users**2),
    "under the peak of loading": lambda shape: (
        30 * MIB + max(4000 * shape.ratings, 20 * shape.users * shape.items)
    ),
}


@pytest.mark.parametrize("job", HIDDEN)
def test_a_cost_that_the_trials_could_not_see_is_within_the_bound_after_growth(table, job):
    def seconds(shape):
        return quick(shape) + 1e-4 * shape.ratings + HIDDEN[job](shape) / 1e9

    evidence, before = simulated_round(*table, seconds, HIDDEN[job])
    for name, change in CHANGES.items():
        shape = change(table[0])
        cost = predict(WORKLOAD, shape, evidence)
        assert cost.of(MEMORY).high >= HIDDEN[job](shape), name
        assert cost.of(TIME).high >= seconds(shape), name
    usual_growth = predict(WORKLOAD, grown(table[0], ratings=1.1, users=1.1, items=1.1), evidence)
    assert usual_growth.of(MEMORY).high < 1.25 * before.of(MEMORY).high
    assert usual_growth.of(TIME).high < 1.4 * before.of(TIME).high


def test_what_a_job_reads_beside_its_sample_may_grow_with_the_table(table):
    evidence, _ = simulated_round(*table, quick, lambda shape: 200 * MIB + 1000 * shape.ratings)
    cost = predict(WORKLOAD, grown(table[0], ratings=4), evidence)
    assert cost.of(MEMORY).high > 4 * (200 * MIB + 1000 * table[0].ratings)
