"""Which rows a sample takes, once their ids have been ranked."""

from collections.abc import Iterable, Iterator

import numpy as np

from whitebox_daemon.tables.arrays import Vector
from whitebox_daemon.tables.rows import Coded, Rows
from whitebox_daemon.tables.sampling.keys import takes_id, takes_pair
from whitebox_daemon.tables.tally import whole_numbers
from whitebox_daemon.values.table import SampleSpec, Shape


def candidates(rows: Rows, spec: SampleSpec, table: Shape) -> Rows:
    """What `exactly` takes, and the further ratings of the largest ids. Batches are independent."""
    keep = _within(rows, spec, table)
    for is_largest in _largest(rows, spec, table).values():
        keep |= is_largest
    return rows.where(keep)


def exactly(batches: Iterable[Rows], spec: SampleSpec, table: Shape) -> Iterator[Rows]:
    seen = set()
    for rows in batches:
        keep = _within(rows, spec, table)
        for side, is_largest in _largest(rows, spec, table).items():
            if side not in seen and is_largest.any():
                keep[is_largest.argmax()] = True
                seen.add(side)
        if keep.any():
            yield rows.where(keep)


def is_nested(inner: SampleSpec, outer: SampleSpec) -> bool:
    """Whether the sample `inner` can be drawn from the candidates that were fetched for `outer`."""
    shares = [
        (inner.user_share, outer.user_share),
        (inner.item_share, outer.item_share),
        (inner.rating_share, outer.rating_share),
    ]
    limits = [
        (inner.user_id_limit, outer.user_id_limit),
        (inner.item_id_limit, outer.item_id_limit),
    ]
    same_keys = (inner.seed, inner.choice) == (outer.seed, outer.choice)
    return (
        inner.native <= outer.native
        and (inner.largest_ids <= outer.largest_ids or outer == SampleSpec(native=outer.native))
        and all(large >= 1 or (same_keys and small <= large) for small, large in shares)
        and all(large is None or (small is not None and small <= large) for small, large in limits)
    )


def _within(rows: Rows, spec: SampleSpec, table: Shape) -> Vector:
    user, item = rows.user, rows.item
    keep = np.ones(len(rows), bool)
    for side, ids, share, limit, largest in (
        ("user", user, spec.user_share, spec.user_id_limit, table.largest_user_id),
        ("item", item, spec.item_share, spec.item_id_limit, table.largest_item_id),
    ):
        if share < 1:
            keep &= takes_id(spec, side, ids.tags, table).take(ids.codes)
        if limit is not None and largest is not None:
            keep &= (_numbers(ids) <= limit).take(ids.codes)
    if spec.rating_share < 1:
        keep[keep] = takes_pair(spec, user.tags[user.codes[keep]], item.tags[item.codes[keep]])
    return keep


def _largest(rows: Rows, spec: SampleSpec, table: Shape) -> dict[str, Vector]:
    sides = {"user": (rows.user, table.largest_user_id), "item": (rows.item, table.largest_item_id)}
    return {
        side: (_numbers(ids) == largest).take(ids.codes)
        for side, (ids, largest) in sides.items()
        if spec.largest_ids and largest is not None
    }


def _numbers(ids: Coded) -> Vector:
    numbers = whole_numbers(ids.values)
    return np.zeros(len(ids.values), np.int64) if numbers is None else numbers
