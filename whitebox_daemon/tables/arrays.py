"""Between Arrow and NumPy.

`pyarrow.array` and `to_numpy` import pandas, which takes longer than scanning a million rows.
"""

import array as packed
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Vector = NDArray[Any]


def to_numpy(array: pa.Array) -> Vector:
    """The array must have no nulls."""
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def to_arrow(vector: Vector) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(vector))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(vector.dtype), len(vector), buffers)


def texts(values: Sequence[str]) -> pa.Array:
    encode = partial(str.encode, errors="backslashreplace")
    joined = "".join(values)
    lengths = map(len, values if joined.isascii() else map(encode, values))
    return spans(encode(joined), np.append(0, np.fromiter(lengths, np.int32, len(values)).cumsum()))


def coded(values: Sequence[Any]) -> pa.Array:
    """Python's values as integers or texts if they all are, and else as coded texts."""
    if values and type(values[0]) is str:
        with suppress(TypeError):
            return texts(values)
    if values and type(values[0]) is int:
        with suppress(TypeError, OverflowError):
            return to_arrow(np.frombuffer(packed.array("q", values), np.int64))
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    indices = np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
    return pa.DictionaryArray.from_arrays(to_arrow(indices), texts(list(map(spelt, codes))))


def spelt(value: object) -> str:
    """7.0 is the id 7: pandas turns whole numbers into floats when one of them is missing."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if math.isfinite(value) else ""
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def spans(data: bytes | Vector, offsets: Vector) -> pa.Array:
    """The texts that lie between successive offsets."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def text_bytes(array: pa.Array) -> tuple[Vector, Vector]:
    """The reverse of `spans`: the bytes of all the texts, and their offsets."""
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(array) + 1, array.offset * 4)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]
