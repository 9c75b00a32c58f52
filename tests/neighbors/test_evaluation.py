import numpy as np
import pytest
from scipy import sparse, stats

from tests.support.matrices import rating_matrix
from whitebox_daemon.neighbors import item_graph
from whitebox_daemon.neighbors.evaluation import hit_rate, leave_one_out, recall, welch_p_value
from whitebox_daemon.neighbors.ratings import binarize
from whitebox_daemon.neighbors.study import study_neighbors


def test_binarize_counts_a_repeated_pair_once_and_a_zero_never():
    matrix = sparse.csr_array(([4, 2, 0, -1], [1, 1, 0, 2], [0, 3, 4]), (2, 3))
    assert binarize(matrix).toarray().tolist() == [[0, 1, 0], [0, 0, 1]]
    assert matrix.data.tolist() == [4, 2, 0, -1]


def test_a_fold_holds_out_one_rating_of_each_user_who_has_two():
    matrix = rating_matrix(200, 100, 900)
    degrees, fold = np.diff(matrix.indptr), leave_one_out(matrix, 0)
    assert (degrees == 1).any()
    np.testing.assert_array_equal(np.diff(fold.train.indptr), np.maximum(degrees - 1, 1))
    np.testing.assert_array_equal((matrix - fold.train).nonzero(), (fold.users, fold.held_out))
    assert (leave_one_out(matrix, 1).held_out != fold.held_out).any()


def test_hit_rate_is_over_tested_users():
    fold = leave_one_out(sparse.csr_array([[1, 1, 0], [0, 0, 1], [0, 1, 1]]), 0)
    assert hit_rate(fold, np.array([[-1, fold.held_out[0]], [2, -1], [0, -1]])) == 0.5


def test_recall_counts_ties_and_skips_items_without_neighbours():
    exact = sparse.csr_array([[0, 0.9, 0.5, 0], [0.9, 0, 0.3, 0], [0, 0, 0, 0], [0.5, 0, 0, 0]])
    found = sparse.csr_array([[0, 0.9, 0, 0.5], [0.9, 0, 0, 0.2], [0, 0, 0, 0], [0, 0, 0, 0]])
    assert recall(found, exact) == pytest.approx((1 + 0.5 + 0) / 3)


def test_welch_is_scipys_and_is_defined_for_constant_samples():
    rng = np.random.default_rng(0)
    for _ in range(20):
        first, second = rng.normal(0, 1, 5), rng.normal(1, 3, 7)
        expected = stats.ttest_ind(first, second, equal_var=False).pvalue
        assert welch_p_value(first, second) == pytest.approx(expected)
    assert welch_p_value([0.5, 0.5], [0.5, 0.5]) == 1
    assert welch_p_value([0.5, 0.5], [0.25, 0.25]) == 0
    assert welch_p_value([0.5], [0.25]) is None


def test_a_studys_settings_give_the_recall_that_it_reports():
    matrix = rating_matrix(400, 500, 15_000)
    study = study_neighbors(matrix, 10, seconds=600)
    assert (study.ratings, study.users, study.items, study.folds) == (15_000, 400, 500, 5)
    assert len({each.level for each in study.approximations}) == len(study.approximations) > 4
    trains = [leave_one_out(matrix, seed).train for seed in range(5)]
    for each in study.approximations:
        graphs = (item_graph(t, 10, "approx", alpha=each.alpha, gamma=each.gamma) for t in trains)
        recalls = list(
            map(recall, graphs, (item_graph(train, 10) for train in trains), strict=True)
        )
        assert each.recall == pytest.approx(np.mean(recalls))
        assert each.level <= recalls[0] <= each.level + 0.05
        assert each.speedup == pytest.approx(study.exact_seconds / each.seconds)


def test_with_no_time_a_study_says_how_little_it_measured():
    study = study_neighbors(rating_matrix(4_000, 500, 200_000), 10, seconds=1e-6)
    assert study.folds == 1
    assert study.ratings < 100_000
    assert all(each.p_value is None for each in study.approximations)
