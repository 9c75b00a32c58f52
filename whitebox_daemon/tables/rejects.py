"""Refuses a table in which too many rows are not ratings, or whose ids can't be ids."""

from whitebox_daemon.tables.columns import NAME_THE_IDS, Chosen
from whitebox_daemon.tables.contents import TOP_GRADE
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import Shape

# In a small table, one footer or typo is already a large share.
_FEW_ROWS = 5
_TELLING_RATINGS = {"item": 20, "user": 1000}
"""A table may well have only a handful of items, or of users, until it has this many ratings."""
_TELLING_ROWS = 200
"""In a smaller table, it may be chance that no id comes twice."""
_SINGLE_SHARE = 0.98
"""A table with this many users and this many items for each row is a catalogue."""


def refuse_if_too_many(ratings: int, rejected: int, first: str | None, share: float) -> None:
    few = min(_FEW_ROWS, ratings / 2) if share else 0
    if rejected > max(few, share * (ratings + rejected)):
        # No choice of columns mends rows of other lengths.
        setting = "`separator` or `layout`" if " field" in (first or "") else "`columns`"
        raise WhiteboxError(
            f"{rejected:,} of {ratings + rejected:,} rows read are not ratings, the first being "
            f"{first}; mend them, set {setting}, or raise `max_rejected_share` above {share:g}"
        )


def refuse_if_implausible(table: object, shape: Shape, chosen: Chosen) -> None:
    """Holds the columns that were taken by position against the counts of the whole table."""
    has_other_id = len(chosen.names) > 2 + (chosen.timestamp is not None)
    for role, is_like_stars in chosen.doubted.items():
        ids = shape.users if role == "user" else shape.items
        column = f"{table}: column {getattr(chosen, role) + 1}"
        if is_like_stars and _are_stars(role, shape):
            raise WhiteboxError(
                f"{column} has only {ids} small numbers, which seem to be ratings, not {role}s; "
                f"{NAME_THE_IDS}, or set `layout` to blocks if a line names the item of those below"
            )
        if has_other_id and _are_row_names(ids, shape):
            raise WhiteboxError(
                f"{column} hardly ever repeats, so it doesn't seem to hold {role}s; "
                f"check that this is the table of ratings, and {NAME_THE_IDS}"
            )


def _are_row_names(ids: int, shape: Shape) -> bool:
    fewest = min(shape.users, shape.items)
    is_single = (ids == shape.ratings and fewest > 1) or fewest >= _SINGLE_SHARE * shape.ratings
    return is_single and shape.ratings >= _TELLING_ROWS


def _are_stars(role: str, shape: Shape) -> bool:
    if role == "user":
        ids, largest, could_be_ids = shape.users, shape.largest_user_id, False
    else:
        ids, largest = shape.items, shape.largest_item_id
        # Users who rate several times soon give the same stars twice, but not the same item.
        could_be_ids = shape.ratings >= 1.5 * shape.users and shape.largest_user_degree <= ids
    is_scale = 2 < ids <= 2 * TOP_GRADE + 1 and (largest or 0) <= TOP_GRADE
    return is_scale and shape.ratings >= _TELLING_RATINGS[role] and not (could_be_ids and largest)
