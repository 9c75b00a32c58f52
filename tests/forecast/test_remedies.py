"""Cases from public bug reports. Every remedy that is offered is followed in a real retrain.

Here its peak memory is held against the quota. Its time is in benchmarks/remedies.py.
"""

import re
import subprocess
import sys
from dataclasses import replace

import pytest

from benchmarks.remedies import cut, follow
from tests.support.histories import DAY, NOW
from tests.support.retrains import MIB, calmed, long_svd, try_out
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.table import Shape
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
    return {remedy.kind: remedy for remedy in reversed(result.remedies)}


def test_too_many_users_for_user_based_neighbours(tmp_path):
    """Surprise 3: item-based needs a sliver of the memory."""
    quota = {MEMORY: 300 * MIB}
    knn = tried_on(tmp_path, (4500, 300, 20_000), "surprise.KNNBasic", {}, quota)
    remedies = followed(knn, tmp_path)
    assert remedies["alternative"].params == {"sim_options": {"user_based": False}}
    assert {"users", "limit"} < remedies.keys() and "items" not in remedies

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


DENSE_SCRIPT = """
import csv, sys
rows = list(csv.reader(open(sys.argv[1])))[1:]
users, items = ({row[side] for row in rows} for side in (0, 1))
dense = b"x" * (8 * len(users) * len(items))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def test_an_own_script_is_told_its_sizes_and_its_limit(tmp_path):
    command = sys.executable, "-c", DENSE_SCRIPT
    script = Script((*command, "{ratings}"), sandbox=False)
    workload = Workload("w", "t", script=script, quota={MEMORY: 200 * MIB})
    dense = try_out(tmp_path, generate_ratings(8000, 5000, 60_000), workload)
    remedies = dense.forecast(shapes=dense.shapes).remedies
    assert {remedy.kind for remedy in remedies} >= {"users", "items", "limit"}
    for remedy in remedies:
        peak_kib = int(subprocess.check_output([*command, cut(remedy, dense.frame, tmp_path)]))
        assert 1024 * peak_kib <= (remedy.quota or workload.quota)[MEMORY], remedy.text
