"""Jobs that are run on the whole table with their epochs cut, through the command line."""

import json
import subprocess
import sys
import textwrap

import pytest

from tests.support.estimates import saved
from tests.support.monitoring import program
from tests.support.scripts import GIB, MIB, grown, real_round, script_workload
from tests.support.site import WHITEBOX
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.workload import TrialLimits

READING = """\
import collections, csv, sys, time
rows = list(csv.DictReader(open("../ratings.csv")))
users, items = (collections.Counter(row[name] for row in rows) for name in ("user", "item"))
"""


@pytest.fixture
def table(tmp_path):
    program("bwrap")
    (tmp_path / "job").mkdir()
    return saved(tmp_path, generate_ratings(3000, 1500, 30_000))


def estimate(table, source, *options, command=(sys.executable, "train.py")):
    folder = table.parent / "job"
    (folder / "train.py").write_text(READING + textwrap.dedent(source))
    words = [*WHITEBOX, "estimate", table, "--json", *options, "--", *command]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def holds(estimate, real):
    return estimate["low"] <= real <= estimate["high"]


def test_an_hour_of_epochs_behind_a_launcher_that_sets_its_own_path(table):
    source = """\
        similar = dict(password="hunter2", cells=bytes([1]) * (16 * len(users) ** 2))
        for epoch in range(9000):
            time.sleep(0.4 * len(rows) / 30_000 + 0.001)
        open("../model", "w").write("half-trained")
    """
    launcher = ("sh", "-c", f"PYTHONPATH=. {sys.executable} -m train")
    result = estimate(
        table, source.replace("9000", "9000 if len(rows) > 1000 else 9"), command=launcher
    )
    assert holds(result["time_seconds"], 3609) and not (table.parent / "model").exists()
    assert 0 < result["memory_bytes"]["expected"] - 16 * result["table"]["users"] ** 2 < 40 * MIB
    assert result["reason"].startswith("train.py:4, similar = dict(password='***', cells=")
    assert "grows with users squared" in result["reason"] and "hunter2" not in json.dumps(result)
    places = [step["where"] for step in result["steps"]]
    assert places.index("train.py:4") < places.index("train.py:5")


def test_a_filter_that_empties_every_sample_and_a_size_that_is_hard_coded(table):
    source = """\
        assert len(rows) == 30_000
        busy = [item for item, count in items.items() if count >= 10]
        gram = bytes([1]) * (200 << 20) if busy else None
    """
    result = estimate(table, source, "--max-memory", "1GiB")
    assert result["verdict"] == "fits" and 200 < result["memory_bytes"]["expected"] / MIB < 240


def test_samples_survive_a_filter_where_the_whole_table_passes_the_cap(table):
    source = """\
        assert len(rows) >= 8 * len(users), 'too few ratings a user'
        gram = bytes([1]) * len(users) ** 2
    """
    saved(table.parent, generate_ratings(30_000, 15_000, 300_000))
    result = estimate(table, source, "--max-memory", "100GiB", "--memory-cap", "400MiB")
    real = result["table"]["users"] ** 2
    assert holds(result["memory_bytes"], real + 100 * MIB) and result["verdict"] == "fits"
    assert "busiest users" in result["reason"]


@pytest.mark.parametrize(
    ("sides", "law"),
    [("busy, busy", "items squared"), ("len(users), busy", "users x items")],
)
def test_a_dense_matrix_is_named_by_its_sides_though_a_filter_thins_the_samples(table, sides, law):
    source = f"""\
        import numpy
        def compare(busy):
            cells = numpy.ones(({sides}), "complex256")
            return cells.sum()
        compare(sum(count >= 4 for count in items.values()))
    """
    reason = estimate(table, source)["reason"]
    assert reason.startswith("train.py:6, cells = numpy.ones(") and f"grows with {law}" in reason


def test_the_heap_may_creep_on_over_the_batches_that_were_skipped(table):
    source = """\
        heap = []
        def train(batch):
            time.sleep(0.01 * (len(rows) == 30_000))
            if batch in (0, 1, 2, 1234, 2345): heap.append(bytes([1]) * (len(rows) << 11))
        for batch in list(range(3000)): train(batch)
    """
    memory = estimate(table, source)["memory_bytes"]
    assert memory["high"] > memory["expected"] + 2 * (30_000 << 11)


def test_a_job_that_keeps_its_top_users_is_not_blocked_for_its_samples_law(table):
    source = "similar = bytes([1]) * (60 * min(len(users), 1500) ** 2)"
    assert estimate(table, source, "--max-memory", "220MiB")["verdict"] == "fits"


@pytest.mark.parametrize("ending", [">> ../log 2>&1", "2>&1 | tee ../log", "; echo finished"])
def test_a_crash_that_the_launcher_hides_gives_no_forecast(table, ending):
    launcher = ("sh", "-c", f"{sys.executable} train.py {ending}")
    result = estimate(table, "rows[0]['stars']", command=launcher)
    assert (
        result["verdict"] == "unknown" and "KeyError: 'stars' (at train.py:4)" in result["reason"]
    )


def test_an_upload_that_the_launcher_lets_fail_is_no_crash(table):
    upload = "raise ConnectionError"
    launcher = ("sh", "-c", f'{sys.executable} train.py; {sys.executable} -c "{upload}" || true')
    result = estimate(table, "model = bytes([1]) * (60 << 20)", command=launcher)
    assert result["verdict"] == "no_quota"


def test_a_python_that_is_linked_from_a_cache_folder_is_not_hidden(table):
    (table.parent / "cache").mkdir()
    (table.parent / "cache/python").symlink_to(sys.executable)
    (table.parent / "python").symlink_to("cache/python")
    result = estimate(table, "import os; os.stat('../cache')", command=("../python", "train.py"))
    assert result["verdict"] == "no_quota", result["reason"]


def test_a_job_that_checks_its_model_is_run_whole(table):
    source = """\
        trained = 0
        for epoch in range(100):
            time.sleep(0.03 * (len(rows) == 30_000))
            trained += 1
        assert trained == 100
    """
    result = estimate(table, source)
    assert holds(result["time_seconds"], 3.3) and "cut short" not in result["reason"]


def test_the_stated_epochs_of_a_job_that_may_stop_early_block_nothing(table):
    source = """\
        for epoch in range(10_000):
            time.sleep(0.03)
            if time.time() < 0:
                break
    """
    result = estimate(table, source, "--max-time", "1m")
    assert result["verdict"] == "at_risk" and result["time_seconds"]["high"] > 300
    assert "can stop early" in result["reason"]


def test_a_peak_that_only_the_whole_table_reaches_is_over(table):
    source = "spike = bytes([1]) * ((400 << 20) * (len(rows) > 29_000))"
    assert estimate(table, source, "--max-memory", "200MiB")["verdict"] == "over"


def tried(table, source, **settings):
    reading = READING.replace('"../ratings.csv"', "sys.argv[1]")
    workload = script_workload(table.parent / "job", reading + source, **settings)
    return workload, *real_round(workload, table, table.parent / "scratch")


def test_outside_the_sandbox_nothing_is_cut(table):
    source = "for n in range(12): time.sleep(0.03)\nopen('epochs', 'a').write(f'{n} ')"
    limits = TrialLimits(budget_seconds=2)
    _, evidence, _ = tried(table, source, sandbox=False, trials=limits)
    assert not any(trial.cuts or trial.steps for trial in evidence.trials)
    assert set((table.parent / "job/epochs").read_text().split()) == {"11"}


def test_growth_is_followed_without_a_trial(table):
    workload, evidence, cost = tried(table, "similar = bytes([1]) * (32 * len(users) ** 2)")
    shape = evidence.table_shape
    real = cost.of(MEMORY).expected + 32 * shape.users**2 * (1.1**2 - 1)
    later = predict(workload, grown(shape, ratings=1.1, users=1.1), evidence)
    assert later.of(MEMORY).expected == pytest.approx(real, rel=0.05)
    assert real <= later.of(MEMORY).high < 1.25 * real
    assert judge(later, {TIME: 60, MEMORY: GIB}) == "fits"


def test_the_workers_of_a_grid_search_are_summed(table):
    """Surprise 195."""
    source = """\
        import pandas, surprise
        from surprise.model_selection import GridSearchCV
        frame = pandas.DataFrame(rows)[["user", "item", "rating"]]
        data = surprise.Dataset.load_from_df(frame, surprise.Reader())
        GridSearchCV(surprise.SVD, {"n_epochs": [10, 20]}, cv=3, n_jobs=JOBS).fit(data)
    """
    one, three = (estimate(table, source.replace("JOBS", jobs)) for jobs in "13")
    worker_bytes = 25 * MIB
    assert three["memory_bytes"]["expected"] > one["memory_bytes"]["expected"] + 3 * worker_bytes


def test_scoring_every_unseen_pair_is_put_down_to_its_line(tmp_path):
    """Surprise 261."""
    program("bwrap")
    (tmp_path / "job").mkdir()
    table = saved(tmp_path, generate_ratings(10_000, 100_000, 500_000, skew=0.3))
    source = """\
        import surprise
        data = surprise.Dataset.load_from_file("../ratings.csv", surprise.Reader(sep=",", skip_lines=1))
        train = data.build_full_trainset()
        model = surprise.SVD().fit(train)
        predictions = model.test(train.build_anti_testset())
    """  # noqa: E501
    result = estimate(
        table, source, "--max-memory", "8GiB", "--memory-cap", "500MiB", "--budget", "20s"
    )
    assert result["verdict"] == "over" and 250 < result["memory_bytes"]["expected"] / GIB < 550
    assert (
        "train.py:8, predictions = model.test(train.build_anti_testset()), holds"
        in result["reason"]
    )
