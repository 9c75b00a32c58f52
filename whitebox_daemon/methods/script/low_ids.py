"""A sample of low ids, which is small even for a script that uses ids as array indices."""

import dataclasses
from collections.abc import Callable

import numpy as np

from whitebox_daemon.methods.script.laws.terms import as_index, sizes_of
from whitebox_daemon.methods.script.samples import FIRST_ID_SHARE, id_shares_of, limited
from whitebox_daemon.values.table import Sample, SampleSpec, Shape


def with_low_ids(
    draw: Callable[[SampleSpec], Sample], table: Shape, like: Sample, share: float
) -> Sample | None:
    """About as large as `like`, from the lowest `share` of the ids. None if there is no such."""
    spec = like.spec
    if not (as_index(table.largest_user_id) or as_index(table.largest_item_id)):
        return None
    user_low, item_low = map(float, id_shares_of(table, share))
    widened = dataclasses.replace(
        spec,
        user_share=min(spec.user_share / user_low, 1.0),
        item_share=min(spec.item_share / item_low, 1.0),
    )
    sample = draw(limited(widened, table, share))
    # Ids needn't be spread evenly: all may lie above the limit, or nearly all below.
    mine, theirs = (np.array(sizes_of([each.shape])[:3]) for each in (sample, like))
    if np.any(mine > 3 * theirs):
        users, items, ratings = np.maximum(mine / theirs, 1).ravel()
        rest = np.sqrt(max(ratings / users / items / 2, 1))
        user_share = float(widened.user_share / users / rest)
        item_share = float(widened.item_share / items / rest)
        narrowed = dataclasses.replace(spec, user_share=user_share, item_share=item_share)
        sample = draw(limited(narrowed, table, share))
    # A lower share follows a kill, and then any sample that may finish is better than none.
    fewest = 0 if share < FIRST_ID_SHARE else like.shape.ratings / 20
    return sample if sample.shape.ratings >= max(fewest, 10) else None
