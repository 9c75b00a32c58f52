"""A caller's matrix, checked and put in the form that the kernels read."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from whitebox_daemon.neighbors.compiling import Array, kernel
from whitebox_daemon.neighbors.threads import share
from whitebox_daemon.values.errors import WhiteboxError

_MOST_ENTRIES = 2**31 - 1
"""The kernels index ratings, users and items in 32 bits."""
_LARGEST = 1e70
"""Two items' sums of squares are multiplied, which has to stay inside float64."""
_PANEL_ENTRIES = 2**19
"""A panel is a run of users that one thread prepares. There is one for this many ratings."""
_MOST_PANELS = 16
"""Each panel costs an array over the items, so their number is limited."""
_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples, modulo 1, cover [0, 1) evenly however few of them are taken."""


class GraphError(WhiteboxError, ValueError):
    """A matrix or a setting from which no graph can be built."""


@dataclass(frozen=True)
class Ratings:
    """Users x items in CSR form, with no repeated pair and no stored zero."""

    starts: Array
    items: Array
    weights: Array | None
    """None when all are equal, since a cosine then depends on counts alone."""
    squares: Array
    """Each item's sum of squared weights."""

    def users_by_degree(self) -> Array:
        degrees = np.diff(self.starts)
        # NumPy sorts narrow integers in linear time.
        return np.argsort(degrees.astype(np.min_scalar_type(degrees.max())), kind="stable")

    def matrix(self) -> Any:
        data = np.ones(len(self.items), np.uint8) if self.weights is None else self.weights
        shape = (len(self.starts) - 1, len(self.squares))
        return sparse.csr_array((data, self.items, self.starts), shape=shape)


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise GraphError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def as_csr(matrix: Any) -> Any:
    if not sparse.issparse(matrix) or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise GraphError("ratings must be a users x items SciPy sparse matrix of real numbers")
    if max(matrix.nnz, *matrix.shape) > _MOST_ENTRIES:
        raise GraphError(f"at most {_MOST_ENTRIES:,} ratings, users and items are supported")
    return matrix.tocsr()


def binarize(matrix: Any) -> Any:
    """A 1 wherever the matrix has a rating other than 0. It may share the matrix's index arrays."""
    matrix = as_csr(matrix)
    if not np.isfinite(matrix.data).all():
        raise GraphError("ratings must be finite")
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = _canonical(matrix)
    ones = np.ones(len(matrix.indices), np.float32)
    return sparse.csr_array((ones, matrix.indices, matrix.indptr), matrix.shape)


def csr_parts(matrix: Any, data_type: type) -> tuple[Array, Array, Array]:
    """Starts, indices and data in one set of types, so that a kernel is compiled only once."""
    starts, indices = (_plain(part, np.int32) for part in (matrix.indptr, matrix.indices))
    return starts.view(np.uint32), indices.view(np.uint32), _plain(matrix.data, data_type)


def even_keys(sizes: Array, start: float) -> Array:
    """Keys in [0, 1), such that those under any share lie evenly along the ranking by size."""
    keys = np.empty(len(sizes))
    keys[np.argsort(-sizes, kind="stable")] = (start + np.arange(len(sizes)) * _GOLDEN) % 1
    return keys


def panel_bounds(starts: Array, items: int, multiple: int = 1) -> Array:
    """Cut the users into runs of about as many ratings. Each run costs an array over the items.

    The number of threads plays no part, so that sums are always taken in the same order.
    """
    panels = min(_MOST_PANELS, 1 + int(starts[-1]) // max(items, _PANEL_ENTRIES))
    bounds = np.searchsorted(starts, np.arange(panels) * int(starts[-1]) // panels)
    return np.append(bounds // multiple * multiple, len(starts) - 1)


def read_ratings(matrix: Any, threads: int) -> Ratings:
    matrix = as_csr(matrix)
    ratings = _read_if_canonical(matrix, threads) or _read_if_canonical(_canonical(matrix), threads)
    if ratings is None:
        raise GraphError("ratings must be finite, and 0 or between 1e-70 and 1e70 in size")
    return ratings


def _plain(array: Array, kind: type) -> Array:
    """A read-only or strided array is another type to numba, which would compile again."""
    return np.require(array, kind, ["C_CONTIGUOUS", "WRITEABLE"])


def _canonical(matrix: Any) -> Any:
    copy = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    try:
        copy.check_format(full_check=True)
    except ValueError as error:
        raise GraphError(f"ratings are not a valid CSR matrix: {error}") from error
    copy.sum_duplicates()
    copy.eliminate_zeros()
    return copy


def _read_if_canonical(matrix: Any, threads: int) -> Ratings | None:
    starts = _plain(matrix.indptr, np.int32)
    items, data = _plain(matrix.indices[: matrix.nnz], np.int32), matrix.data[: matrix.nnz]
    bounds = panel_bounds(starts, matrix.shape[1])
    panels = range(len(bounds) - 1)
    equal, clean = np.zeros((2, len(panels)), bool)
    squares = np.zeros((len(panels), matrix.shape[1]))

    def inspect(_: int, panel: int) -> None:
        part = slice(starts[bounds[panel]], starts[bounds[panel + 1]])
        equal[panel] = (data[part] == data[:1]).all()

    share(panels, threads, inspect)
    binary = equal.all() and data[:1].all() and np.isfinite(data[:1]).all()
    weight_type = np.float32 if np.can_cast(data.dtype, np.float32) else np.float64
    weights = None if binary else _plain(data, weight_type)

    def total(_: int, panel: int) -> None:
        users = starts[bounds[panel] : bounds[panel + 1] + 1]
        clean[panel] = _add_squares(users, items, weights, squares[panel])

    share(panels, threads, total)
    return Ratings(starts, items, weights, squares.sum(axis=0)) if clean.all() else None


@kernel
def _add_squares(starts: Array, items: Array, weights: Array | None, squares: Array) -> bool:
    """Return whether every user's items rise strictly and every weight is of a usable size."""
    for user in range(len(starts) - 1):
        if not 0 <= starts[user] <= starts[user + 1] <= len(items):
            return False
        previous = -1
        for entry in range(np.uint32(starts[user]), np.uint32(starts[user + 1])):
            item = items[entry]
            if not previous < item < len(squares):
                return False
            previous = item
            if weights is None:
                squares[item] += 1
            elif not 1 / _LARGEST <= abs(weights[entry]) <= _LARGEST:
                return False
            else:
                squares[item] += np.float64(weights[entry]) ** 2
    return True
