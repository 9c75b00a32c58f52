"""Surprise's eleven algorithms and their options.

In the formulas m is users, n items, r ratings, f factors and e epochs. For k-NN, x is the side that
is compared and P the sum of the other side's squared degrees. U is that sum for users.
"""

from __future__ import annotations

from ..base import Option, choice, count, flag, number
from .family import Baselines, Surprise
from .iterative import CoClustering, Factors, SVDpp
from .pairwise import MATRICES, Neighbors, SlopeOne


def _rates(kind: str, common: float, parts: str) -> dict[str, Option]:
    return {f"{kind}_all": number(common), **{f"{kind}_{p}": number(None) for p in parts.split()}}


_BASELINE_OPTIONS = {
    "bsl_options.method": choice("als", "sgd"),
    "bsl_options.n_epochs": count(None),
    "bsl_options.reg_u": number(15),
    "bsl_options.reg_i": number(10),
    "bsl_options.reg": number(0.02),
    "bsl_options.learning_rate": number(0.005),
}
_SEEDED = {"random_state": count(None, least=0), "verbose": flag(False)}
_KNN_OPTIONS = {
    "k": count(40),
    "min_k": count(1, least=0),
    "verbose": flag(True),
    "sim_options.name": Option(
        "msd", lambda name: str(name).lower() in MATRICES, "one of " + ", ".join(MATRICES)
    ),
    "sim_options.user_based": flag(True),
    "sim_options.min_support": count(1, least=0),
    "sim_options.shrinkage": number(100),
    **_BASELINE_OPTIONS,
}
_SVD_OPTIONS = {
    "n_factors": count(100),
    "n_epochs": count(20),
    "biased": flag(True),
    "init_mean": number(0),
    "init_std_dev": number(0.1),
    **_rates("lr", 0.005, "bu bi pu qi"),
    **_rates("reg", 0.02, "bu bi pu qi"),
    **_SEEDED,
}
_SVDPP_OPTIONS = {
    "n_factors": count(20),
    "n_epochs": count(20),
    "cache_ratings": flag(False),
    "init_mean": number(0),
    "init_std_dev": number(0.1),
    **_rates("lr", 0.007, "bu bi pu qi yj"),
    **_rates("reg", 0.02, "bu bi pu qi yj"),
    **_SEEDED,
}
_NMF_OPTIONS = {
    "n_factors": count(15),
    "n_epochs": count(50),
    "biased": flag(False),
    **dict.fromkeys(("reg_pu", "reg_qi"), number(0.06)),
    **dict.fromkeys(("reg_bu", "reg_bi"), number(0.02)),
    **dict.fromkeys(("lr_bu", "lr_bi"), number(0.005)),
    "init_low": number(0),
    "init_high": number(1),
    **_SEEDED,
}
_CLUSTER_OPTIONS = {"n_cltr_u": count(3), "n_cltr_i": count(3), "n_epochs": count(20), **_SEEDED}

ALGORITHMS = {
    algorithm.class_name: algorithm
    for algorithm in (
        Surprise("NormalPredictor", {}),
        Baselines("BaselineOnly", {**_BASELINE_OPTIONS, "verbose": flag(True)}),
        Neighbors("KNNBasic", _KNN_OPTIONS),
        Neighbors("KNNWithMeans", _KNN_OPTIONS),
        Neighbors("KNNWithZScore", _KNN_OPTIONS),
        Neighbors("KNNBaseline", _KNN_OPTIONS),
        Factors("SVD", _SVD_OPTIONS),
        SVDpp("SVDpp", _SVDPP_OPTIONS),
        Factors("NMF", _NMF_OPTIONS),
        SlopeOne("SlopeOne", {}),
        CoClustering("CoClustering", _CLUSTER_OPTIONS),
    )
}
