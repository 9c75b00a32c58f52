"""The earlier shapes of a table in files. It is read twice: for its span of time, then to count."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from whitebox_daemon.tables.arrays import Vector
from whitebox_daemon.tables.earlier_shapes import Added, Stretches, believable_seconds, dated_shapes
from whitebox_daemon.tables.files.timestamps import best_format, date_formats, seconds
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.values.table import DatedShape, Shape

# Counts are held per id and stretch, so a table of many millions of ids gets fewer stretches.
_MAX_CELLS = 1 << 26


def backfill(
    batches: Callable[[], Iterable[Rows]], shape: Shape, points: int, time_format: str | None
) -> tuple[DatedShape, ...]:
    """`batches` gives the rows with their timestamps, tagged with ranks."""
    date_format, first, last = span_of(batches(), time_format)
    if not first < last:
        return ()
    count = min(points, max(2, _MAX_CELLS // (shape.users + shape.items)))
    stretches = Stretches(first, last, count)
    users, items = (np.zeros(count * ids, np.uint32) for ids in (shape.users, shape.items))
    for rows in batches():
        times = np.nan_to_num(believed_times(rows.extras["timestamp"], date_format), nan=first)
        stretch = np.ceil((times - first) / stretches.step_seconds).astype(np.int64) - 1
        stretch = stretch.clip(0, count - 1)
        for cells, ids in ((users, rows.user), (items, rows.item)):
            np.add.at(cells, stretch * (len(cells) // count) + ids.tags[ids.codes], np.uint32(1))
    return dated_shapes(shape, stretches, _added(users, count), _added(items, count))


def span_of(batches: Iterable[Rows], time_format: str | None) -> tuple[str, float, float]:
    """Every date format is tried to the end: only the last row may show if 01/02 is January."""
    spans: dict[str, tuple[int, float, float]] = {}
    for rows in filter(len, batches):
        if not spans:
            formats = [time_format] if time_format else date_formats(rows.extras["timestamp"])
            spans = dict.fromkeys(formats, (0, np.inf, -np.inf))
        for form, (readable, first, last) in spans.items():
            times = believed_times(rows.extras["timestamp"], form)
            times = times[~np.isnan(times)]
            spans[form] = readable + len(times), times.min(initial=first), times.max(initial=last)
    if not spans:
        return "", 0, 0
    best = best_format(list(spans), [readable for readable, _, _ in spans.values()])
    return best, float(spans[best][1]), float(spans[best][2])


def believed_times(column: pa.Array, date_format: str) -> Vector:
    times = seconds(column, date_format)
    earliest, latest = believable_seconds()
    return np.where((times >= earliest) & (times <= latest), times, np.nan)


def _added(cells: Vector, count: int) -> list[Added]:
    added, before = [], np.zeros(len(cells) // count)
    for new in cells.reshape(count, -1):
        after = before + new
        ids = int(np.count_nonzero(after) - np.count_nonzero(before))
        squares = float((new * (after + before)).sum())
        added.append(Added(ids, int(new.sum()), squares, int(after.max())))
        before = after
    return added
