"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from whitebox_daemon.values.errors import MISSING_TOPN, WhiteboxError

try:
    import numba
except ModuleNotFoundError as error:
    raise WhiteboxError(f"whitebox_daemon.neighbors {MISSING_TOPN}") from error

Array = NDArray[Any]
Index = int | np.integer[Any]
"""Kernels cast these to int64: numba compiles a step anew for each integer type it is given."""

# numba drops a cached kernel when its own file changes, but not when code that it calls does.
_CALLED_ACROSS_FILES = ("approx.py", "compiling.py", "heaps.py", "simd.py")
_SHARED_DIGEST = hashlib.sha256(
    b"".join(Path(__file__).with_name(name).read_bytes() for name in _CALLED_ACROSS_FILES)
).hexdigest()[:8]

# Kernels never allocate, so they can do without reference counts, which threads would fight over.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls.

    numba caches it in NUMBA_CACHE_DIR, or beside the source, or else in the user's cache folder.
    """
    function.__qualname__ += f"_{_SHARED_DIGEST}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # None of the three can be written, so each process compiles.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


def default_threads() -> int:
    """Every usable core, unless NUMBA_NUM_THREADS or `numba.set_num_threads` says fewer."""
    return int(numba.get_num_threads())
