"""What the files of sparse matrices share. An id is the index of a row or a column."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from whitebox_daemon.tables.arrays import Vector, to_arrow, to_numpy
from whitebox_daemon.tables.files.format import Batch, Extra
from whitebox_daemon.tables.files.layouts.layout import Layout
from whitebox_daemon.tables.rows import Rows

NAMES = ("rows", "columns", "values")


@dataclass(frozen=True)
class Matrix(Layout):
    can_be_parts = False

    def _entries(self, rows: Vector, columns: Vector, values: Vector, extra: Extra) -> Batch:
        kinds = zip((rows, columns, values), (np.int64, np.int64, np.float64), strict=True)
        found = [to_arrow(vector.astype(kind)) for vector, kind in kinds]
        native = dict(zip(NAMES, found, strict=True)) if extra == "native" else None
        return self._batch(dict(enumerate(found)), native, len(rows))


def collected(batches: Iterable[Rows], dtype: Any, first_index: int, compact: bool = False) -> Any:
    """A sample as SciPy's coo_array, which ends at the sample's largest ids."""
    from scipy.sparse import coo_array

    fields = [rows.extras["native"].flatten() for rows in batches]
    rows, columns, values = (
        np.concatenate([np.zeros(0, np.int64), *(to_numpy(each[at]) for each in fields)])
        for at in range(3)
    )
    places = [
        np.unique(ids, return_inverse=True)[1] if compact else ids - first_index
        for ids in (rows, columns)
    ]
    shape = tuple(int(ids.max(initial=0)) + 1 for ids in places)
    index_type = np.int32 if max(*shape, len(values)) < 2**31 else np.int64
    indices = tuple(ids.astype(index_type) for ids in places)
    return coo_array((values.astype(dtype), indices), shape)
