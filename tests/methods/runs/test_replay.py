"""Night after night, a job that is known only by its runs is forecast and then run."""

import random
import statistics

import pytest

from tests.support.histories import DAY, NOW
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.values.forecast import Inputs, RealRun
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.workload import Workload

MIB, GIB = 2**20, 2**30
LAWS = {
    "linear": lambda s: 300 * MIB + 900 * s.ratings,
    "users squared": lambda s: 300 * MIB + 16 * s.users**2,
    "users x items": lambda s: 300 * MIB + 24 * s.users * s.items,
    "items squared": lambda s: 300 * MIB + 60 * s.items**2,
    "ratings and users squared": lambda s: 500 * MIB + 400 * s.ratings + 8 * s.users**2,
}


def table(users=10_000, items=5_000, ratings=1_000_000):
    users, items, ratings = round(users), round(items), round(ratings)
    return Shape(users, items, ratings, 3 * ratings**2 / users, 5 * ratings**2 / items)


def ran(day, shape, memory, outcome="succeeded", seconds=600):
    used = {TIME: seconds, MEMORY: memory} if memory else {}
    return RealRun(NOW + (day - 1000) * DAY, outcome, Scope(), shape, used, id=day)


def forecast(runs, shape, **quota):
    workload = Workload("job", "ratings", quota={MEMORY: quota["memory"]} if quota else {})
    return make_forecast(Inputs(workload, shape, real_runs=runs), NOW)


def steady(peaks):
    return [ran(day, table(), peak) for day, peak in enumerate(peaks)]


def weekly_tables(chance, count=16, jump=10):
    """Uneven growth, and a campaign that brings 60% more users, some ratings and a few items."""
    counts = 10_000, 5_000, 1_000_000
    for week in range(count):
        rates = (0.6, 0.15, 0.25) if week == jump else (0.04, 0.03, 0.05)
        counts = [
            n * (1 + r * chance.uniform(0.5, 1.5)) for n, r in zip(counts, rates, strict=True)
        ]
        yield table(*counts)


def replay(law, seed, noise=0.01, **growth):
    """Each contender's mean error, and each real peak as a share of `high`."""
    chance, runs, errors, shares = random.Random(seed), [], [], []
    for day, shape in enumerate(weekly_tables(chance, **growth)):
        real = law(shape) * chance.gauss(1, noise)
        if len(runs) >= 5:
            result = forecast(runs, shape)
            peaks = [run.used[MEMORY] for run in runs]
            lines = [
                (statistics.linear_regression(xs, peaks), x)
                for xs, x in (
                    (range(day), day),
                    ([run.shape.ratings for run in runs], shape.ratings),
                )
            ]
            guesses = [result.cost.of(MEMORY).expected, peaks[-1]]
            guesses += [line.intercept + line.slope * x for line, x in lines]
            errors.append([abs(guess / real - 1) for guess in guesses])
            shares.append(real / result.cost.of(MEMORY).high)
        runs.append(ran(day, shape, real))
    return [statistics.mean(each) for each in zip(*errors, strict=True)], shares


@pytest.mark.parametrize("name", LAWS)
def test_a_replay_with_a_jump_in_users_halves_the_error_and_never_passes_the_bound(name):
    errors, shares = zip(*(replay(LAWS[name], seed) for seed in range(3)), strict=True)
    ours, last_run, by_date, by_ratings = map(statistics.mean, zip(*errors, strict=True))
    assert ours <= min(last_run, by_date) / 2
    # Where the cost is a straight line in the ratings, nothing can do much better than one.
    assert ours <= by_ratings * (1.5 if name == "linear" else 0.5)
    assert max(map(max, shares)) <= 1


@pytest.mark.parametrize("law", [*LAWS.values(), lambda s: 16 * s.users**2])
@pytest.mark.parametrize("jump", [{"users": 20_000, "ratings": 1_050_000}, {"items": 10_000}])
def test_runs_on_one_table_leave_the_steepest_law_open_without_blocking(law, jump):
    peak = law(table())
    result = forecast(steady([peak] * 8), table(**jump), memory=1.3 * peak)
    assert result.verdict == "at_risk"
    assert law(table(**jump)) <= result.cost.of(MEMORY).high < 4.5 * peak


def test_five_runs_suffice_and_fewer_say_how_many_more():
    assert forecast(steady([GIB] * 5), table(), memory=1.1 * GIB).verdict == "fits"
    result = forecast(steady([GIB] * 3), table(), memory=8 * GIB)
    assert result.verdict == "unknown"
    assert "needs 2 more recorded runs" in result.reason


def test_a_kill_or_a_run_above_the_quota_is_over_however_few_the_runs():
    assert forecast(steady([GIB, 3 * GIB]), table(), memory=2 * GIB).verdict == "over"
    killed = ran(9, table(), None, "out_of_memory")
    assert forecast([killed], table(), memory=2 * GIB).verdict == "over"
    assert forecast([*steady([GIB] * 6), killed], table(), memory=2 * GIB).verdict == "over"


def test_a_kill_is_outlived_by_five_whole_runs():
    runs = [ran(-1, table(), None, "out_of_memory"), *steady([GIB] * 5)]
    assert forecast(runs, table(), memory=2 * GIB).verdict == "fits"


def test_a_clients_runs_are_set_aside_even_when_there_are_no_others():
    result = forecast(steady([30 * MIB, 31 * MIB] * 4), table(), memory=GIB)
    assert result.verdict == "unknown"
    assert "8 recorded runs are set aside" in result.reason
    mixed = forecast(steady([4 * GIB] * 5 + [150 * MIB] * 6), table(), memory=GIB)
    assert mixed.verdict == "over"


def test_a_small_job_is_believed_when_its_memory_follows_the_table():
    shapes = [table(100 * n, 50, 1000 * n) for n in range(1, 7)]
    runs = [ran(day, each, 20 * MIB + 4000 * each.ratings) for day, each in enumerate(shapes)]
    assert forecast(runs, shapes[-1], memory=GIB).verdict == "fits"


@pytest.mark.parametrize("factor", [0.2, 0.7, 1.2, 3])
@pytest.mark.parametrize("before", [5, 20])
def test_new_code_is_followed_within_three_runs(factor, before):
    chance, law = random.Random(1), LAWS["users squared"]
    *shapes, today = weekly_tables(chance, before + 4, jump=None)
    runs = [
        ran(day, shape, law(shape) * chance.gauss(1, 0.01) * (factor if day >= before else 1))
        for day, shape in enumerate(shapes)
    ]
    estimate = forecast(runs, today).cost.of(MEMORY)
    assert estimate.expected == pytest.approx(factor * law(today), rel=0.05)
    first = forecast(runs[:-2], shapes[-2]).cost.of(MEMORY)
    assert first.high >= factor * law(shapes[-2])


@pytest.mark.parametrize("odd", [0.4, 3])
def test_one_odd_run_moves_nothing(odd):
    for place in range(7):
        peaks = [GIB * (odd if day == place else 1) for day in range(7)]
        estimate = forecast(steady(peaks), table()).cost.of(MEMORY)
        assert estimate.expected == pytest.approx(GIB, rel=0.02)


def test_any_runs_give_ordered_bounds():
    chance = random.Random(0)
    for _ in range(40):
        sizes = [10 ** chance.uniform(0, 3) for _ in range(chance.randint(6, 12))]
        shapes = [table(50 * n, 900 * chance.random() + 9, 1000 * n) for n in sizes]
        runs = [ran(day, s, GIB * 10 ** chance.uniform(0, 3)) for day, s in enumerate(shapes[1:])]
        estimate = forecast(runs, shapes[0]).cost.of(MEMORY)
        assert 0 < estimate.low <= estimate.expected <= estimate.high < float("inf")
