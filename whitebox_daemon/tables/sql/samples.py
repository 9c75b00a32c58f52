"""From the answer to `Queries.sample` to rows that can be sampled further without the server."""

import numpy as np
import pyarrow as pa

from whitebox_daemon.tables.arrays import to_numpy
from whitebox_daemon.tables.rows import Rows, check_rows


def ranked_rows(answer: list[pa.Array]) -> Rows:
    user, item, user_rank, item_rank, rating, *native = answer
    columns = {"user": user, "item": item, "rating": rating}
    columns |= {"user_rank": user_rank, "item_rank": item_rank}
    if native:
        plain = [column.cast(pa.string()) for column in native]
        columns["native"] = pa.StructArray.from_arrays(plain, map(str, range(len(native))))
    rows = check_rows(columns).rows
    ranks = []
    for side, ids in (("user", rows.user), ("item", rows.item)):
        ranks.append(np.zeros(len(ids.values), np.int64))
        ranks[-1][ids.codes] = to_numpy(rows.extras.pop(f"{side}_rank").cast(pa.int64()))
    return rows.tagged(*ranks)
