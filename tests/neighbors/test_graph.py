import os
import shutil
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import whitebox_daemon
from tests.support.matrices import rating_matrix
from whitebox_daemon.neighbors import item_graph
from whitebox_daemon.neighbors.evaluation import recall
from whitebox_daemon.neighbors.layout import lay_out
from whitebox_daemon.neighbors.ratings import read_ratings
from whitebox_daemon.values.errors import WhiteboxError

EXACT = ["exact", "l2knng"]


def oracle(matrix, k):
    """Each item's neighbours and cosines. Fractions make ties between whole numbers exact."""
    products = (matrix.T.astype(float) @ matrix.astype(float)).tocsr()
    squares, graph = products.diagonal(), {}
    for item in range(len(squares)):
        row = slice(*products.indptr[item : item + 2])
        pairs = zip(products.indices[row], products.data[row], strict=True)
        pairs = [(other, dot) for other, dot in pairs if other != item and dot > 0]
        pairs.sort(key=lambda pair: -(pair[1] ** 2) / squares[pair[0]])
        if len(pairs) > k:
            last = pairs[k - 1][1] ** 2 / squares[pairs[k - 1][0]]
            pairs = [(j, dot) for j, dot in pairs if dot**2 / squares[j] > 0.999 * last]
            pairs.sort(key=lambda p: (-(Fraction(p[1]) ** 2) / Fraction(squares[p[0]]), p[0]))
        for other, dot in pairs[:k]:
            graph[item, other] = dot / np.sqrt(squares[item] * squares[other])
    return graph


def assert_is(graph, expected):
    found = graph.tocoo()
    pairs = list(zip(found.row.tolist(), found.col.tolist(), strict=True))
    assert pairs == sorted(expected)
    np.testing.assert_allclose(found.data, [expected[pair] for pair in pairs], rtol=1e-9)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    users=st.integers(1, 150),
    items=st.integers(1, 150),
    density=st.sampled_from([0, 0.01, 0.05, 0.3, 0.9, 1]),
    values=st.sampled_from([(1,), (7,), (1, 2, 3), (-2, -1, 1, 2, 5)]),
    k=st.sampled_from([1, 2, 5, 20, 70, 500]),
    threads=st.integers(1, 3),
    seed=st.integers(0, 2**32),
)
def test_exact_methods_equal_the_oracle(users, items, density, values, k, threads, seed):
    rng = np.random.default_rng(seed)
    dense = rng.choice(values, (users, items)) * (rng.random((users, items)) < density)
    dense[rng.random(users) < 0.1] = 0
    dense[:, rng.random(items) < 0.1] = 0
    twins = rng.integers(items, size=(2, items // 4))
    dense[:, twins[0]] = dense[:, twins[1]]
    matrix = sparse.csr_matrix(dense, dtype=np.float32)
    expected = oracle(matrix, k)
    for method in EXACT:
        assert_is(item_graph(matrix, k, method, threads=threads), expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_exact_methods_equal_the_oracle_past_65536_items(weighted):
    matrix = rating_matrix(40_000, 66_000, 140_000, weighted=weighted, skew=0.3)
    expected = oracle(matrix, 2)
    assert max(max(pair) for pair in expected) > 2**16
    for method in EXACT:
        assert_is(item_graph(matrix, 2, method, threads=2), expected)


def test_bitsets_and_lists_of_several_panels_add_up():
    matrix = rating_matrix(70_000, 1_000, 1_200_000)
    # An item that more users rate than 16 bits can count, and its twin.
    matrix = sparse.hstack([matrix, np.ones((70_000, 2), np.float32)], format="csr")
    layout = lay_out(read_ratings(matrix, 1), 1)
    in_lists = (layout.span_starts[:, -1] - layout.span_starts[:, 0]).sum()
    assert len(layout.span_starts) > 1
    assert 0.01 < in_lists / matrix.nnz < 0.99
    assert_is(item_graph(matrix, 5, threads=2), oracle(matrix, 5))


@pytest.mark.parametrize("method", EXACT)
def test_real_valued_weights(method):
    matrix = rating_matrix(300, 400, 12_000)
    matrix.data = np.random.default_rng(1).lognormal(0, 2, matrix.nnz).astype(np.float32)
    assert_is(item_graph(matrix, 8, method), oracle(matrix, 8))


@pytest.mark.parametrize("weighted", [False, True])
def test_approx_holds_true_cosines_and_improves_with_effort(weighted):
    matrix = rating_matrix(500, 400, 20_000, weighted=weighted)
    exact, everything = item_graph(matrix, 10), item_graph(matrix, 400).toarray()
    recalls = []
    for alpha, gamma in [(1, 0), (1, 3), (6, 3), (40, 0)]:
        graph = item_graph(matrix, 10, "approx", alpha=alpha, gamma=gamma, threads=1)
        threaded = item_graph(matrix, 10, "approx", alpha=alpha, gamma=gamma, threads=3)
        assert (graph != threaded).nnz == 0
        assert graph.has_canonical_format
        np.testing.assert_allclose(graph.data, everything[graph.nonzero()])
        recalls.append(recall(graph, exact))
    assert recalls[0] < recalls[1] < recalls[2] < recalls[3] == 1


def test_untidy_matrices_give_the_tidy_result_and_are_left_alone():
    tidy = rating_matrix(60, 50, 600, weighted=True)
    rows = [slice(*tidy.indptr[user : user + 2]) for user in range(60)]
    # Each row is reversed, gives every rating in two halves, and ends in a stored zero.
    items = [[*tidy.indices[row][::-1], *tidy.indices[row], 0] for row in rows]
    halves = [[*tidy.data[row][::-1] / 2, *tidy.data[row] / 2, 0] for row in rows]
    starts = np.cumsum([0, *map(len, items)])
    untidy = sparse.csr_array((np.concatenate(halves), np.concatenate(items), starts), tidy.shape)
    before = untidy.indices.copy()
    for matrix in (untidy, tidy.tocoo(), tidy.tocsc(), tidy.astype(np.int64), tidy.astype("i1")):
        assert_is(item_graph(matrix, 4), oracle(tidy, 4))
    np.testing.assert_array_equal(untidy.indices, before)
    assert_is(item_graph(tidy.astype(bool), 4), oracle(tidy.sign(), 4))
    assert isinstance(item_graph(sparse.csr_matrix(tidy), 4), sparse.csr_matrix)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 1)])
def test_no_pairs(shape):
    graph = item_graph(sparse.csr_array(np.ones(shape)), 3)
    assert (graph.shape, graph.nnz) == ((shape[1], shape[1]), 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"method": "lsh"}, "one of exact, l2knng, approx"),
        ({"threads": 0}, "threads must be"),
        ({"gamma": -1}, "gamma must be"),
        ({"matrix": np.eye(3)}, "SciPy sparse"),
        ({"matrix": sparse.csr_array([[1, np.nan]])}, "finite"),
        ({"matrix": sparse.csr_array([[np.inf, np.inf]])}, "finite"),
        ({"matrix": sparse.csr_array([[1e200, 1]])}, "1e70"),
        ({"matrix": sparse.csr_array(([1.0, 1.0], [0, 9], [0, 2]), (1, 2))}, "not a valid CSR"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(WhiteboxError, match=message):
        item_graph(**{"matrix": sparse.csr_array(np.eye(3)), "k": 2, **arguments})


@pytest.mark.parametrize("method", [*EXACT, "approx"])
def test_memory_follows_ratings_and_not_pairs(method):
    """One user rates everything, so that all 6,000² pairs have a cosine."""
    matrix = sparse.vstack([rating_matrix(500, 6_000, 30_000), np.ones((1, 6_000), "f4")], "csr")
    item_graph(matrix[:3, :50], 5, method)
    tracemalloc.start()
    item_graph(matrix, 5, method, threads=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100 * (matrix.nnz + 6_000 * 5)


BUILD = """
from numba.core import event
from scipy import sparse
from whitebox_daemon.neighbors.ratings import read_ratings
with event.install_recorder("numba:compile") as compiles:
    print(read_ratings(sparse.csr_array([[1, 1], [0, 1]]), 1).squares, bool(compiles.buffer))
"""


def test_kernels_are_cached_although_the_package_cannot_be_written(tmp_path):
    package = tmp_path / "site" / "whitebox_daemon"
    source = Path(whitebox_daemon.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the cache folder's place stops root too.
    (package / "neighbors" / "__pycache__").touch()

    def build(cache):
        env = {**os.environ, "XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": ""}
        command = [sys.executable, "-c", BUILD]
        return subprocess.check_output(command, cwd=package.parent, env=env, text=True).strip()

    assert build(tmp_path / "cache") == "[1. 2.] True"
    assert build(tmp_path / "cache") == "[1. 2.] False"
    assert build(package / "py.typed") == "[1. 2.] True"
