"""The tables, algorithms and parameters that accuracy is measured on."""

import json
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Cell:
    table: str
    algorithm: str
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return f"{self.table} {self.algorithm} {json.dumps(self.params, sort_keys=True)}"


def _surprise(table: str, name: str, **params: Any) -> Cell:
    return Cell(table, f"surprise.{name}", params)


def _knn(table: str, name: str, similarity: str, *, user_based: bool) -> Cell:
    return _surprise(table, name, sim_options={"name": similarity, "user_based": user_based})


def _top_n(table: str, name: str, **params: Any) -> Cell:
    return Cell(table, name, params)


ALS = "implicit.AlternatingLeastSquares"
BPR = "implicit.BayesianPersonalizedRanking"
LIGHTFM = "lightfm.LightFM"

TUNING = [
    _surprise("ml-latest-small", "SVDpp", n_epochs=4),
    _surprise("tweetings-337k", "SVD", n_epochs=30),
    _surprise("generated-3m-text", "SVD", n_epochs=2),
    _surprise("goodbooks-981k", "NMF", n_epochs=15),
    _surprise("goodbooks-298k", "CoClustering"),
    _surprise("generated-6m", "BaselineOnly", bsl_options={"n_epochs": 5}),
    _knn("tweetings-142k", "KNNBasic", "msd", user_based=False),
    _knn("goodbooks-981k", "KNNWithMeans", "cosine", user_based=False),
    _knn("goodbooks-298k", "KNNBaseline", "pearson_baseline", user_based=True),
    _surprise("tweetings-337k", "SlopeOne"),
    _surprise("goodbooks-298k", "SlopeOne"),
    _top_n("generated-3m-text", ALS, factors=64, iterations=4, num_threads=1),
    _top_n("generated-6m", ALS, factors=32, iterations=8),
    _top_n("generated-12m-shuffled", BPR, factors=64, iterations=3),
    _top_n("generated-12m-shuffled", "implicit.BM25Recommender", K=50, num_threads=1),
    _top_n("goodbooks-981k", LIGHTFM, loss="warp", no_components=30, epochs=6),
    _top_n("generated-12m-shuffled", LIGHTFM, loss="bpr"),
    _top_n("generated-6m", "topn.SLIM", l1=50, threads=1),
    _top_n("generated-12m-shuffled", "topn.ItemKNN", k=20, binary=False),
]

# These were first run after tuning had stopped, on tables that it didn't use.
HELD_OUT = [
    _surprise("ml-1m", "SVD", n_factors=150, n_epochs=15),
    _surprise("ml-1m", "SVDpp", n_factors=5, n_epochs=1),
    _surprise("gowalla", "NMF", n_epochs=12),
    _surprise("generated-2m-shuffled", "BaselineOnly"),
    _surprise("generated-2m-shuffled", "CoClustering", n_epochs=2),
    _knn("generated-wide", "KNNBasic", "msd", user_based=True),
    _knn("generated-wide", "KNNWithZScore", "cosine", user_based=False),
    _knn("ml-1m", "KNNBaseline", "msd", user_based=False),
    _surprise("generated-wide", "SlopeOne"),
    _top_n("generated-5m-text", ALS, factors=48, iterations=6),
    _top_n("generated-5m-text", "implicit.CosineRecommender", K=100, num_threads=1),
    _top_n("generated-2m-shuffled", BPR, factors=48, iterations=25),
    _top_n("gowalla", LIGHTFM, loss="warp", no_components=20, epochs=8),
    _top_n("generated-2m-shuffled", "topn.SLIM", l1=20, threads=1),
    _top_n("generated-21m-narrow", "topn.ItemKNN", k=50, threads=1),
]

# So were these, of over three minutes each. The model of ALS was then changed to meet its cell.
LONG = [
    _surprise("generated-20m-text", "SVD", n_epochs=4),
    _knn("generated-21m-narrow", "KNNBasic", "msd", user_based=False),
    _top_n("generated-20m-text", ALS, factors=64, iterations=22, num_threads=1),
    _top_n("generated-30m-shuffled", LIGHTFM, loss="warp", no_components=16, epochs=3),
]
