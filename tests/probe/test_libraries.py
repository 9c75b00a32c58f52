"""The libraries' long calls are cut, and answer in their true shapes."""

import pytest

from tests.support.probed import probed
from whitebox_daemon.probe.ledger import NO_CUTS

MATRIX = """
import numpy as np, scipy.sparse as sp
matrix = sp.random(30_000, 3000, 0.002, "csr", np.float32, random_state=0)
"""


def lines_cut(result):
    return {cut.line for cut in result.cuts if cut.seconds > 0}


def test_surprise(tmp_path):
    source = """\
        import pandas as pd, surprise
        frame = pd.DataFrame([(n % 1009, n % 499, n % 5 + 1) for n in range(20_000)])
        train = surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset()
        model = surprise.SVDpp(n_epochs=100_000).fit(train)
        surprise.NMF(n_epochs=100_000).fit(train)
        pairs = train.build_anti_testset()[:150_000]
        found = model.test(pairs)
        assert [each[:3] for each in found] == pairs and model.n_epochs == 100_000
        assert len({id(each.details) for each in found}) == len(pairs)
    """
    result = probed(tmp_path, source)
    assert lines_cut(result) == {4, 5, 7} and result.skipped > 100


def test_surprises_similarities_keep_their_peak(tmp_path):
    source = """\
        import resource, surprise
        from whitebox_daemon.generated import generate_ratings
        frame = generate_ratings(800, 1500, 150_000)[["user", "item", "rating"]]
        train = surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset()
        surprise.KNNBasic(sim_options={"name": "pearson", "user_based": False}).fit(train)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    cut, whole = probed(tmp_path, source), probed(tmp_path, source, level=NO_CUTS)
    assert lines_cut(cut) == {5}
    assert int(cut.output.split()[-1]) == pytest.approx(int(whole.output.split()[-1]), rel=0.02)


def test_implicit(tmp_path):
    source = f"""{MATRIX}
import implicit
model = implicit.als.AlternatingLeastSquares(16, iterations=50_000); model.fit(matrix)
implicit.bpr.BayesianPersonalizedRanking(iterations=50_000).fit(matrix)
ids, scores = model.recommend(np.arange(30_000), matrix, N=20)
each = {{user: model.recommend(user, matrix[user], N=5) for user in range(6000)}}
assert ids.shape == scores.shape == (30_000, 20) and each[5999][0].shape == (5,)
"""
    result = probed(tmp_path, source)
    assert lines_cut(result) >= {6, 7, 8} and result.skipped > 100


def test_lightfm(tmp_path):
    source = f"""{MATRIX}
from lightfm import LightFM, evaluation
model = LightFM(loss="warp").fit(matrix, epochs=50_000)
precision = evaluation.precision_at_k(model, matrix)
assert len(precision) == (matrix.getnnz(axis=1) > 0).sum() and 0 < precision.mean() < 1
"""
    result = probed(tmp_path, source)
    assert lines_cut(result) == {6, 7} and result.skipped > 100
