import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet

from tests.support.matrices import rating_matrix
from whitebox_daemon.neighbors import SLIM, ItemKNN, item_graph
from whitebox_daemon.neighbors.evaluation import hit_rate, leave_one_out
from whitebox_daemon.values.errors import WhiteboxError


@pytest.mark.parametrize("binary", [True, False])
def test_item_knn_sums_over_the_candidates_own_neighbours(binary):
    matrix = rating_matrix(80, 60, 500, weighted=True)
    used = matrix.sign() if binary else matrix
    scores = (used @ item_graph(used, 3).T).toarray() * (matrix.toarray() == 0)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :7]
    expected = np.where(np.take_along_axis(scores, best, axis=1) > 0, best, -1)
    assert (expected == -1).any()
    recommended = ItemKNN(3, binary=binary).fit(matrix).recommend(matrix, 7)
    np.testing.assert_array_equal(recommended, expected)


@pytest.mark.parametrize("binary", [True, False])
def test_slim_finds_the_elastic_nets_weights(binary):
    matrix = rating_matrix(200, 30, 1_500, weighted=True)
    weights = SLIM(1.5, 3, tolerance=1e-6, max_sweeps=500, binary=binary, threads=2).fit(matrix)
    dense = (matrix.sign() if binary else matrix).toarray().astype(float)
    net = ElasticNet(4.5 / 200, l1_ratio=1 / 3, fit_intercept=False, positive=True, tol=1e-10)
    for item, row in enumerate(weights.weights.toarray()):
        others = dense * (np.arange(30) != item)
        np.testing.assert_allclose(row, net.fit(others, dense[:, item]).coef_, atol=1e-4)
    assert weights.weights.nnz > 30


def test_mistakes_are_named():
    matrix = rating_matrix(20, 10, 60)
    with pytest.raises(WhiteboxError, match="call fit first"):
        ItemKNN().recommend(matrix)
    with pytest.raises(WhiteboxError, match="as many items"):
        ItemKNN().fit(matrix).recommend(matrix[:, :5])
    with pytest.raises(WhiteboxError, match="not negative"):
        SLIM(l1=-1)
    for binary in (True, False):
        with pytest.raises(WhiteboxError, match="finite"):
            SLIM(binary=binary).fit(sparse.csr_array([[1, np.nan]]))


@pytest.mark.parametrize(("model", "thesis"), [(ItemKNN(10), 0.275), (SLIM(2, 2), 0.332)])
def test_hit_rates_on_movielens_100k_are_the_thesis_s(model, thesis):
    if "WHITEBOX_EXTRA_DATA" not in os.environ:
        pytest.skip("set WHITEBOX_EXTRA_DATA to a folder with ml-100k.csv")
    frame = pd.read_csv(Path(os.environ["WHITEBOX_EXTRA_DATA"], "ml-100k.csv"))
    codes = tuple(frame.iloc[:, column].factorize(sort=True)[0] for column in (0, 1))
    matrix = sparse.csr_array((np.ones(len(frame)), codes))
    folds = [leave_one_out(matrix, seed) for seed in range(5)]
    rates = [hit_rate(fold, model.fit(fold.train).recommend(fold.train)) for fold in folds]
    assert np.mean(rates) == pytest.approx(thesis, abs=0.015)
