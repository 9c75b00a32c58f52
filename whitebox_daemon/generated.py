"""Seeded, heavy-tailed rating tables, for the demo, the tests and the benchmarks."""

import numpy as np
import pandas as pd

_TASTES = 4
_YEAR_SECONDS = 365 * 86400


def generate_ratings(
    users: int,
    items: int,
    ratings: int,
    *,
    seed: int = 0,
    skew: float = 1.0,
    start_timestamp: int = 1_700_000_000,
    span_seconds: int = _YEAR_SECONDS,
) -> pd.DataFrame:
    """Return `ratings` distinct pairs as columns user, item, rating and timestamp, sorted by user.

    Degrees are log-normal: `skew` 0 makes them even and 1 is about as uneven as public tables.
    Every user and item is rated at least once. Users join steadily over `span_seconds`, so the
    table, sorted by timestamp, gains users as well as ratings.
    """
    if not max(users, items) * 2 <= ratings <= users * items // 2:
        raise ValueError("ratings must lie between twice the longer side and half of users x items")
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 1.1 * skew, users)
    popularity = rng.lognormal(0, 1.7 * skew, items)

    cover = np.arange(max(users, items))
    pairs = np.unique(cover % users * items + rng.permutation(cover) % items)
    while (missing := ratings - len(pairs)) > 0:
        draws = missing * 5 // 4 + 1000
        drawn = rng.choice(users, draws, p=activity / activity.sum()) * items
        drawn += rng.choice(items, draws, p=popularity / popularity.sum())
        both = pd.unique(np.concatenate([pairs, drawn]))
        pairs = both[:ratings]
    user, item = np.divmod(np.sort(pairs), items)

    score = 3.6 + rng.normal(0, 0.4, users)[user] + rng.normal(0, 0.45, items)[item]
    for _ in range(_TASTES):
        score += rng.normal(0, 0.5, users)[user] * rng.normal(0, 0.5, items)[item]
    score += rng.normal(0, 0.7, ratings)

    joined = user / users
    moment = joined + (1 - joined) * rng.random(ratings) ** 4
    return pd.DataFrame(
        {
            "user": user + 1,
            "item": item + 1,
            "rating": np.clip(np.rint(score), 1, 5).astype(np.int64),
            "timestamp": start_timestamp + (moment * span_seconds).astype(np.int64),
        }
    )
