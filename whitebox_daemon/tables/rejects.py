"""Refuses a table in which too many rows are not ratings."""

from whitebox_daemon.values.errors import WhiteboxError

# In a small table, one footer or typo is already a large share.
_FEW_ROWS = 5


def refuse_if_too_many(ratings: int, rejected: int, first: str | None, share: float) -> None:
    few = min(_FEW_ROWS, ratings / 2) if share else 0
    if rejected > max(few, share * (ratings + rejected)):
        raise WhiteboxError(
            f"{rejected:,} of {ratings + rejected:,} rows read are not ratings, the first being "
            f"{first}; mend them, set `columns`, or raise `max_rejected_share` above {share:g}"
        )
