"""The top-N families' cells of the accuracy benchmark."""

from benchmarks.accuracy.cells import Cell

_ONE_THREAD = {"num_threads": 1}

TOP_N = [
    Cell(
        "generated-3m-text",
        "implicit.AlternatingLeastSquares",
        {"factors": 64, "iterations": 8, **_ONE_THREAD},
    ),
    Cell("generated-6m", "implicit.BayesianPersonalizedRanking", {"factors": 64, "iterations": 20}),
    Cell("generated-10m", "implicit.BM25Recommender", {"K": 50, **_ONE_THREAD}),
    Cell("ml-1m", "lightfm.LightFM", {"loss": "warp", "no_components": 30, "epochs": 15}),
    Cell("goodbooks-981k", "lightfm.LightFM", {"loss": "warp-kos", "epochs": 15, "num_threads": 2}),
    Cell("gowalla", "lightfm.LightFM", {"loss": "bpr", "no_components": 20, "epochs": 15}),
    Cell("generated-6m", "topn.SLIM", {"l1": 50, "threads": 1}),
    Cell("generated-20m", "topn.ItemKNN", {"k": 20, "binary": False}),
]
