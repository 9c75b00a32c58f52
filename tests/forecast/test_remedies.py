"""Cases from public bug reports. Every remedy that is offered is followed in a real retrain.

Here its peak memory is held against the quota. Its time is in benchmarks/remedies.py.
"""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.remedies import breaks_with_more, cut, follow, kept_by
from tests.support.histories import DAY, NOW
from tests.support.monitoring import program
from tests.support.retrains import MIB, calmed, long_svd, try_out
from whitebox_daemon.extras.rmse.losses import rmse_change
from whitebox_daemon.forecast.remedies.own_filter import passing_share
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.host import Host
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.scope import Scope
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Evidence, Trial, TrialStep
from whitebox_daemon.values.workload import Script, Workload

ITEM_COSINE = {"sim_options": {"name": "cosine", "user_based": False}}


def tried_on(folder, counts, algorithm, params, quota):
    frame = generate_ratings(*counts, start_timestamp=int(NOW - 365 * DAY))
    return calmed(try_out(folder, frame, Workload("w", "t", algorithm, params, quota=quota)))


def followed(tried, folder, *runs, **changes):
    """The remedies by kind, each seen to fit."""
    result = tried.forecast(*runs, shapes=tried.shapes, **changes)
    assert result.verdict == "over"
    for remedy in result.remedies:
        peak_bytes = follow(remedy, tried.frame, tried.workload, folder)["memory_bytes"]
        assert peak_bytes <= (remedy.quota or result.quota)[MEMORY], remedy.text
        assert "gives up" in remedy.text and remedy.lasts_seconds is not None
        assert "random" not in remedy.text
    return {remedy.kind: remedy for remedy in reversed(result.remedies)}


def test_too_many_users_for_user_based_neighbours(tmp_path):
    """Surprise 3: item-based needs a sliver of the memory."""
    quota = {MEMORY: 300 * MIB}
    knn = tried_on(tmp_path, (4500, 300, 20_000), "surprise.KNNBasic", {}, quota)
    remedies = followed(knn, tmp_path)
    assert remedies["alternative"].params == {"sim_options": {"user_based": False}}
    assert {"users", "window", "limit"} < remedies.keys()
    assert knn.forecast().remedies[0].kind == "alternative"
    for remedy in (remedies["users"], remedies["window"]):
        assert breaks_with_more(remedy, knn.frame, knn.workload, tmp_path)
        kept = kept_by(remedy, knn.frame)
        assert remedy.dropped_ratings == pytest.approx(len(knn.frame) - len(kept), abs=20)
        assert remedy.dropped_users == pytest.approx(4500 - kept.user.nunique(), abs=5)
    assert (knn.frame.user.value_counts() >= remedies["users"].min_ratings).sum() <= remedies[
        "users"
    ].most

    reported = replace(knn.shape, users=150_000, items=10_000, ratings=1_000_000)
    result = knn.forecast(shape=reported, quota={MEMORY: 16 << 30})
    assert "503 GiB" in result.reason
    assert "user_based=false" in result.remedies[0].text and "2.24 GiB" in result.remedies[0].text


def test_too_many_items_and_too_many_users_as_well(tmp_path):
    """Surprise 249: the other side is no way out."""
    quota = {MEMORY: 250 * MIB}
    knn = tried_on(tmp_path, (4000, 3000, 20_000), "surprise.KNNBasic", ITEM_COSINE, quota)
    remedies = followed(knn, tmp_path)
    assert "alternative" not in remedies
    more = replace(knn.shape, items=round(1.15 * remedies["items"].most))
    assert predict(knn.workload, more, knn.evidence).of(MEMORY).high > quota.get(MEMORY)

    reported = Shape(5000, 65_000, 500_000, 5e8, 5e7, largest_user_id=5000, largest_item_id=65_000)
    result = knn.forecast(shape=reported, quota={MEMORY: 4 * 10**9})
    by_kind = {remedy.kind: remedy for remedy in reversed(result.remedies)}
    assert "157 GiB" in result.reason and 9000 <= by_kind["items"].most < 10_000
    assert by_kind["alternative"].params["sim_options"]["user_based"] is True


def test_a_cheaper_similarity_is_offered_where_it_is_enough(tmp_path):
    pearson = {"sim_options": {"name": "pearson"}}
    quota = {MEMORY: 320 * MIB}
    knn = tried_on(tmp_path, (2400, 4000, 20_000), "surprise.KNNBasic", pearson, quota)
    assert followed(knn, tmp_path)["alternative"].params == {"sim_options": {"name": "msd"}}


def test_a_thousand_epochs(tmp_path):
    """Surprise 122: say how many fit."""
    svd = tried_on(tmp_path, (300, 200, 6000), "surprise.SVD", {"n_epochs": 1000}, {})

    def high(epochs):
        return svd.forecast(params={"n_epochs": epochs}).cost.of(TIME).high

    svd = replace(svd, workload=replace(svd.workload, quota={TIME: high(125), MEMORY: 1024 * MIB}))
    assert followed(svd, tmp_path)["parameter"].params == {"n_epochs": 120}


def test_a_remedy_must_meet_every_quota_at_once(tmp_path):
    """Fewer epochs save no memory, so they are no remedy where memory is short too."""
    params = {"n_epochs": 2, "n_factors": 2000}
    svd = tried_on(tmp_path, (6000, 3000, 60_000), "surprise.SVD", params, {})
    cost = svd.forecast().cost
    quota = {TIME: 0.999 * cost.of(TIME).high, MEMORY: round(0.7 * cost.of(MEMORY).expected)}
    remedies = followed(svd, tmp_path, quota=quota)
    assert remedies.keys() >= {"parameter", "users", "limit"}
    assert remedies["parameter"].params["n_epochs"] == 2


def test_a_table_too_large_to_load_is_given_a_window(tmp_path):
    quota = {MEMORY: 190 * MIB}
    means = tried_on(tmp_path, (3000, 1500, 350_000), "surprise.NormalPredictor", {}, quota)
    window = followed(means, tmp_path)["window"]
    days = int(re.search(r"last (\d+) days", window.text)[1])
    stamps = means.frame.timestamp
    assert 0.95 * window.most < (stamps > stamps.max() - days * DAY).sum() < 1.005 * window.most


def test_a_top_n_model_is_told_its_most_factors(tmp_path):
    params = {"factors": 512, "iterations": 1, "num_threads": 1}
    bpr = tried_on(
        tmp_path, (40_000, 200, 90_000), "implicit.BayesianPersonalizedRanking", params, {}
    )
    quota = {MEMORY: round(0.8 * bpr.forecast().cost.of(MEMORY).expected)}
    assert followed(bpr, tmp_path, quota=quota)["parameter"].params["factors"] < 512


def test_advice_that_caused_a_kill_changes(tmp_path):
    """KRR 110 and VPA 6236. The retrain has more factors than the config says."""
    svd = tried_on(tmp_path, (6000, 3000, 20_000), "surprise.SVD", {"n_epochs": 1}, {})
    (first,) = svd.forecast(quota={MEMORY: 64 * MIB}).remedies
    real = replace(svd.workload, params={"n_epochs": 1, "n_factors": 450})
    needed = follow(first, svd.frame, real, tmp_path)["memory_bytes"]
    assert needed > first.quota.get(MEMORY) >= svd.forecast().cost.of(MEMORY).high

    limit = first.quota.get(MEMORY)
    kill = svd.run(1, None, outcome="out_of_memory", used={MEMORY: limit}, quota=first.quota)
    result = svd.forecast(kill, quota=first.quota)
    assert result.verdict == "over"
    (second,) = result.remedies
    assert follow(second, svd.frame, real, tmp_path)["memory_bytes"] <= second.quota.get(MEMORY)


@pytest.mark.parametrize("fits", [10, 48])
def test_a_search_is_told_how_many_fits_it_can_make(fits):
    svd = long_svd()
    quota = {TIME: svd.forecast(fits=4).cost.of(TIME).high}
    assert [r.most for r in svd.forecast(fits=fits, quota=quota).remedies if r.kind == "fits"] == [
        4
    ]


def test_a_limit_never_passes_the_host():
    svd = long_svd()
    high = svd.forecast().cost.of(MEMORY).high

    def raised(host_bytes, quota):
        result = svd.forecast(shapes=svd.shapes, quota=quota, host=Host(round(host_bytes)))
        (remedy,) = (each for each in result.remedies if each.quota)
        return remedy.kind, remedy.quota[MEMORY]

    kind, limit = raised(high + MIB, {MEMORY: 0.9 * high})
    assert kind == "limit" and high <= limit <= high + MIB
    for quota in ({}, {MEMORY: 0.8 * high}, {MEMORY: 10 * high}):
        kind, limit = raised(0.9 * high, quota)
        assert kind == "host" and limit >= high


def test_a_remedy_lasts_until_the_breach_that_follows_it():
    svd = long_svd()
    quota = {TIME: svd.forecast().cost.of(TIME).expected / 2}
    remedies = svd.forecast(shapes=svd.shapes, quota=quota).remedies
    for remedy in (each for each in remedies if each.kind in ("parameter", "limit")):
        params = remedy.params or svd.workload.params
        after = svd.forecast(shapes=svd.shapes, params=params, quota=remedy.quota or quota)
        assert after.verdict == "fits"
        breach_seconds = after.breaches[0].expected_seconds - NOW
        assert remedy.lasts_seconds == pytest.approx(breach_seconds, rel=0.15)
    unwatched = svd.forecast(quota=quota).remedies[0]
    assert unwatched.lasts_seconds is None and 1 < unwatched.lasts_growth < 2


def test_nothing_is_chosen_among_equals_without_dates(tmp_path):
    svd = long_svd()
    even = pd.DataFrame({"user": np.arange(40_000) // 20, "item": np.arange(40_000) % 625})
    even.assign(rating=3).to_csv(tmp_path / "even.csv", index=False)
    with open_table(TableSettings(path=tmp_path / "even.csv")) as table:
        shape = replace(table.scan(), storage=svd.shape.storage)
        svd = replace(svd, shape=shape, subsets=table.subsets())
    result = svd.forecast(quota={TIME: svd.forecast().cost.of(TIME).expected / 2})
    assert {remedy.kind for remedy in result.remedies} == {"parameter", "limit"}


def test_a_measured_rmse_says_what_a_remedy_costs(tmp_path):
    workload = Workload(
        "w", "t", "surprise.SVD", quota={MEMORY: 2**30, TIME: 0.01}, predict_rmse=True
    )
    svd = calmed(try_out(tmp_path, generate_ratings(500, 200, 15_000), workload))
    losses = {(each.name, each.share): each.after - each.before for each in svd.evidence.losses}
    assert 0 < losses["users", 0.6] < losses["users", 0.25] and losses["n_epochs", 0.1] > 0
    assert rmse_change(workload, svd.evidence, "users", 0.1) is None

    quota = {TIME: svd.forecast(fits=300).cost.of(TIME).high}
    (users,) = (r for r in svd.forecast(fits=500, quota=quota).remedies if r.kind == "users")
    assert 0 < users.rmse_change < losses["users", 0.25]
    assert f"RMSE changed by {users.rmse_change:+.3f}" in users.text


DENSE_SCRIPT = """import csv, sys
import numpy as np
rows = list(csv.reader(open(sys.argv[1])))[1:]
users, items = ({row[side] for row in rows} for side in (0, 1))
dense = np.ones((len(users), len(items)), "float64")
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def test_an_own_script_is_told_its_step_its_sizes_and_its_limit(tmp_path):
    program("bwrap")
    path = tmp_path / "job" / "train.py"
    path.parent.mkdir()
    path.write_text(DENSE_SCRIPT)
    script = Script((sys.executable, str(path), "{ratings}"))
    workload = Workload("w", "t", script=script, quota={MEMORY: 270 * MIB}, folder=path.parent)
    dense = try_out(tmp_path, generate_ratings(8000, 5000, 60_000), workload)
    remedies = dense.forecast(shapes=dense.shapes).remedies
    assert {remedy.kind for remedy in remedies} >= {"step", "users", "window", "limit"}
    for remedy in remedies:
        assert remedy.step == "train.py:5"
        path.write_text(DENSE_SCRIPT)
        if remedy.kind == "step":
            assert "dense = np.ones" in remedy.text and remedy.saved_bytes < 7 * 8000 * 5000
            path.write_text(DENSE_SCRIPT.replace("float64", "int8"))
        command = [sys.executable, path, cut(remedy, dense.frame, tmp_path)]
        peak_kib = int(subprocess.check_output(command))
        assert 1024 * peak_kib <= (remedy.quota or workload.quota)[MEMORY], remedy.text


@pytest.mark.parametrize(
    ("matrix", "ran_on", "shares"),
    [
        ((0, 0), "sample", (1, 1)),
        ((1000, 400), "table", (1, 1)),
        ((1000, 16), "table", (1, 1)),
        ((500, 400), "table", (0.5, 1)),
        ((100, 100), "busiest", (0.1, 0.25)),
        ((0, 0), "busiest", (None, None)),
    ],
)
def test_what_a_script_drops_by_itself_is_no_saving(matrix, ran_on, shares):
    step = TrialStep("train.py:1", "", 1, 1, 1, matrix)
    trial = Trial(Shape(1000, 400, 9000, 1e5, 1e6), "done", {}, steps=(step,), ran_on=ran_on)
    evidence = Evidence(Scope(), trial.shape, (trial,))
    assert (passing_share(evidence, "users"), passing_share(evidence, "items")) == shares
