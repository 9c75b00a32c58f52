"""Histories of shapes that follow a known law."""

from whitebox_daemon.values.table import DatedShape, Shape

DAY = 86400
NOW = 1_750_060_800.0
"""2025-06-16 08:00 UTC."""


def shape_of(ratings):
    """Ten ratings a user, on a fixed catalogue."""
    ratings = round(ratings)
    return Shape(max(ratings // 10, 1), 500, ratings, 30.0 * ratings, 3 * ratings**2 / 500)


def history(ratings_on, days):
    """`days` count back from NOW, so they are negative."""
    return [DatedShape(NOW + day * DAY, shape_of(ratings_on(day))) for day in days]


def running_shapes(frame):
    """A function from a Unix time to the shape that a table with timestamps had then."""
    frame = frame.sort_values("timestamp", kind="stable")
    user, item = (frame.groupby(side).cumcount() for side in ("user", "item"))
    sums = [
        c.cumsum().to_numpy() for c in (user == 0, item == 0, user >= 0, 2 * user + 1, 2 * item + 1)
    ]
    times = frame["timestamp"].to_numpy()
    return lambda when: Shape(*(int(c[times.searchsorted(when, "right") - 1]) for c in sums))
