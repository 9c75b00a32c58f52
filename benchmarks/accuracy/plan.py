"""Which cells each part of the benchmark runs on."""

from benchmarks.accuracy.cells import HELD_OUT, LONG, TUNING, Cell

SHORT = TUNING + HELD_OUT
EVERY = SHORT + LONG
GROUPS = {"tuning": TUNING, "held-out": HELD_OUT, "long": LONG}


def _first(table: str, name: str) -> Cell:
    return next(c for c in SHORT if (c.table, c.algorithm) == (table, f"surprise.{name}"))


# Larger samples and samples by rating cost two more retrains, so a few cheap cells get them.
CURVES = [
    _first("tweetings-337k", "SVD"),
    _first("goodbooks-298k", "CoClustering"),
    _first("goodbooks-298k", "SlopeOne"),
]

PARTS = {
    "default": EVERY,
    "real": EVERY,
    "busy": HELD_OUT,
    "warm": [_first("tweetings-142k", "KNNBasic"), _first("generated-wide", "KNNBasic")],
    "paper": SHORT,
    "larger": CURVES,
    "by-rating": CURVES,
    "growth": [_first("tweetings-337k", "SVD")],
}
