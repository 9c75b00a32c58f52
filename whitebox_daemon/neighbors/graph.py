"""The top-k cosine item graph, by any of the three methods."""

from itertools import islice
from typing import Any

from scipy import sparse

from whitebox_daemon.neighbors.approx import Vectors, item_vectors, rounds
from whitebox_daemon.neighbors.compiling import default_threads
from whitebox_daemon.neighbors.exact import exact_graph
from whitebox_daemon.neighbors.heaps import Heaps, to_graph
from whitebox_daemon.neighbors.l2knng import complete
from whitebox_daemon.neighbors.ratings import GraphError, as_csr, read_ratings, whole_number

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
    `alpha` x k candidates for each item, in up to `gamma` further rounds; `l2knng` starts from that.
    """
    if method not in METHODS:
        raise GraphError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    k, alpha = whole_number("k", k, 1), whole_number("alpha", alpha, 1)
    gamma = whole_number("gamma", gamma, 0)
    threads = thread_count(threads, as_csr(matrix).nnz)
    ratings = read_ratings(matrix, threads)
    items = len(ratings.squares)
    k = min(k, int((ratings.squares > 0).sum()) - 1)
    if k < 1:
        graph = sparse.csr_array((items, items))
    elif method == "exact":
        graph = exact_graph(ratings, k, threads)
    else:
        vectors = item_vectors(ratings)
        *_, heaps = islice(rounds(vectors, k, alpha, threads), gamma + 1)
        if method == "l2knng":
            complete(vectors, heaps, threads)
        graph = vector_graph(vectors, heaps, items)
    return sparse.csr_matrix(graph) if sparse.isspmatrix(matrix) else graph


def vector_graph(vectors: Vectors, heaps: Heaps, items: int) -> Any:
    """These heaps name items by their place among the vectors, which rises with the caller's id."""
    graph = to_graph(heaps, vectors.ids, items)
    graph.indices[:] = vectors.ids[graph.indices]
    return graph


def thread_count(threads: int | None, ratings: int) -> int:
    if threads is None:
        return min(default_threads(), 1 + ratings // _RATINGS_PER_THREAD)
    return whole_number("threads", threads, 1)
