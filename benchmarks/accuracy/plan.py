"""Which cells each part of the benchmark runs on."""

from benchmarks.accuracy.cells import SURPRISE, Cell
from benchmarks.accuracy.topn_cells import TOP_N


def _first(table: str, name: str) -> Cell:
    return next(c for c in SURPRISE if (c.table, c.algorithm) == (table, f"surprise.{name}"))


# Larger samples and samples by rating cost two more retrains, so a few cheap cells get them.
CURVES = [
    _first("ml-1m", "SVD"),
    _first("generated-dense", "NMF"),
    _first("ml-1m", "CoClustering"),
    _first("ml-1m", "KNNBasic"),
    _first("ml-1m", "SlopeOne"),
]

PARTS = {
    "default": SURPRISE + TOP_N,
    "real": SURPRISE + TOP_N,
    "paper": SURPRISE,
    "larger": CURVES,
    "by-rating": CURVES,
    "growth": [_first("tweetings-337k", "SVD")],
}
