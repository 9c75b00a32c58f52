"""The top-k cosine item graph, by any of the three methods."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from whitebox_daemon.neighbors.approx import Vectors, item_vectors, rounds
from whitebox_daemon.neighbors.compiling import default_threads
from whitebox_daemon.neighbors.exact import exact_graph
from whitebox_daemon.neighbors.heaps import Heaps, to_graph
from whitebox_daemon.neighbors.l2knng import complete
from whitebox_daemon.neighbors.layout import NARROW_ITEMS
from whitebox_daemon.neighbors.ratings import (
    GraphError,
    Ratings,
    as_csr,
    read_ratings,
    whole_number,
)

METHODS = ("exact", "l2knng", "approx")
_RATINGS_PER_THREAD = 100_000
"""With fewer, starting a thread and merging its heaps costs more than it saves."""


def item_graph(
    matrix: Any,
    k: int,
    method: str = "exact",
    *,
    alpha: int = 2,
    gamma: int = 2,
    threads: int | None = None,
) -> Any:
    """Return items x items in CSR form: row i holds the cosines of i's k nearest other items.

    `matrix` is users x items, and is left as it is. Only positive cosines count, so a row may hold
    fewer than k. Ties go to the lower id, and `threads` never changes the result. `approx` tries
    `alpha` x k candidates an item, then in up to `gamma` more rounds; `l2knng` starts from that.
    """
    if method not in METHODS:
        raise GraphError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    k, alpha = whole_number("k", k, 1), whole_number("alpha", alpha, 1)
    gamma = whole_number("gamma", gamma, 0)
    threads = thread_count(threads, as_csr(matrix).nnz)
    ratings = read_ratings(matrix, threads)
    items, k = len(ratings.squares), _possible_k(ratings, k)
    if k < 1:
        graph = sparse.csr_array((items, items))
    elif method == "exact":
        graph = exact_graph(ratings, k, threads)
    else:
        vectors = item_vectors(ratings)
        *_, heaps = islice(rounds(vectors, k, alpha, threads), gamma + 1)
        if method == "l2knng":
            complete(vectors, heaps, threads)
        graph = _vector_graph(vectors, heaps, items)
    return sparse.csr_matrix(graph) if sparse.isspmatrix(matrix) else graph


def approximate_graphs(matrix: Any, k: int, alpha: int) -> Iterator[Callable[[], Any]]:
    """`approx` on one thread for gamma = 0, 1, ... Call what it yields before asking for more."""
    ratings = read_ratings(matrix, 1)
    vectors = item_vectors(ratings)
    for heaps in rounds(vectors, _possible_k(ratings, k), alpha, 1):
        yield partial(_vector_graph, vectors, heaps, len(ratings.squares))


def stand_ins(items: int, weight_type: Any) -> Iterator[Any]:
    """Small matrices that need the same kernels as one with this many items, and as its samples.

    A graph of each loads or compiles them, which must not be timed as work.
    """
    for width in (2, NARROW_ITEMS + 2) if items > NARROW_ITEMS else (2,):
        columns = np.arange(width)
        weights = np.ones(width, np.float32) if weight_type is None else 1 + columns % 2
        yield sparse.csr_array((weights, (columns // 2, columns)), dtype=weight_type)


def thread_count(threads: int | None, ratings: int) -> int:
    if threads is None:
        return min(default_threads(), 1 + ratings // _RATINGS_PER_THREAD)
    return whole_number("threads", threads, 1)


def _possible_k(ratings: Ratings, k: int) -> int:
    return min(k, int(np.count_nonzero(ratings.squares)) - 1)


def _vector_graph(vectors: Vectors, heaps: Heaps, items: int) -> Any:
    """These heaps name items by their place among the vectors, which rises with the caller's id."""
    graph = to_graph(heaps, vectors.ids, items)
    graph.indices[:] = vectors.ids[graph.indices]
    return graph
