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


SURPRISE = [
    _surprise("ml-latest-small", "SVDpp"),
    _surprise("ml-100k", "SVDpp", n_factors=50),
    _surprise("goodbooks-298k", "SVDpp"),
    _surprise("tweetings-337k", "SVDpp"),
    _surprise("goodbooks-981k", "SVDpp", cache_ratings=True),
    _surprise("ml-1m", "SVDpp", n_epochs=5),
    _surprise("ml-1m", "SVD", n_factors=200, n_epochs=50),
    _surprise("tweetings-337k", "SVD", n_epochs=200),
    _surprise("generated-3m-text", "SVD"),
    _surprise("generated-6m", "SVD"),
    _surprise("generated-6m-shuffled", "SVD", n_factors=50),
    _surprise("generated-20m", "SVD"),
    _surprise("goodbooks-981k", "NMF", n_factors=50),
    _surprise("gowalla", "NMF", n_epochs=100),
    _surprise("generated-6m", "NMF"),
    _surprise("generated-dense", "NMF", biased=True),
    _surprise("goodbooks-981k", "CoClustering"),
    _surprise("ml-1m", "CoClustering", n_cltr_u=10, n_cltr_i=8),
    _surprise("tweetings-337k", "CoClustering", n_epochs=60),
    _surprise("generated-6m", "CoClustering"),
    _surprise("generated-20m", "BaselineOnly"),
    _surprise("generated-6m-shuffled", "BaselineOnly", bsl_options={"method": "sgd"}),
    _surprise("generated-10m", "BaselineOnly", bsl_options={"n_epochs": 30}),
    _surprise("generated-20m", "NormalPredictor"),
    _knn("ml-1m", "KNNBasic", "msd", user_based=True),
    _knn("ml-1m", "KNNWithMeans", "pearson", user_based=False),
    _knn("ml-1m", "KNNBaseline", "pearson_baseline", user_based=True),
    _knn("tweetings-142k", "KNNBasic", "msd", user_based=True),
    _knn("tweetings-337k", "KNNWithZScore", "msd", user_based=False),
    _knn("goodbooks-981k", "KNNWithMeans", "pearson", user_based=False),
    _knn("generated-dense", "KNNBasic", "cosine", user_based=False),
    _knn("generated-dense", "KNNWithZScore", "msd", user_based=True),
    _knn("generated-6m", "KNNBaseline", "pearson_baseline", user_based=False),
    _knn("generated-6m-shuffled", "KNNBasic", "msd", user_based=False),
    _knn("generated-3m-text", "KNNWithMeans", "cosine", user_based=False),
    _knn("generated-10m", "KNNWithMeans", "msd", user_based=False),
    _surprise("ml-1m", "SlopeOne"),
    _surprise("tweetings-337k", "SlopeOne"),
    _surprise("generated-dense", "SlopeOne"),
    _surprise("generated-6m", "SlopeOne"),
    _surprise("generated-3m-text", "SlopeOne"),
    _surprise("generated-3m-text", "CoClustering", n_epochs=10),
    # Short retrains, so that every algorithm meets two real tables.
    _surprise("ml-1m", "NormalPredictor"),
    _surprise("tweetings-337k", "NormalPredictor"),
    _surprise("goodbooks-981k", "BaselineOnly"),
    _surprise("tweetings-142k", "BaselineOnly"),
    _knn("goodbooks-298k", "KNNBaseline", "msd", user_based=True),
    _knn("ml-latest-small", "KNNWithZScore", "pearson", user_based=True),
]

# Every third cell was kept out of tuning, and is reported apart.
HELD_OUT = frozenset(cell.key for cell in SURPRISE[2::3])
