"""The complexity equations of Paun, Moshfeghi and Ntarmos (2023), section 3.2.

m is users, n items and r ratings. As in the paper, epochs and factors are constants, which the
fitted slope absorbs.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from whitebox_daemon.values.table import Shape


class Complexity(NamedTuple):
    time: float
    space: float


def complexity(algorithm: str, params: Mapping[str, Any], shape: Shape) -> Complexity:
    m, n, r = float(max(shape.users, 1)), float(max(shape.items, 1)), float(shape.ratings)
    x = m if params.get("sim_options", {}).get("user_based", True) else n
    equations = {
        "surprise.BaselineOnly": (m**2 + n**2, m + n),
        "surprise.NormalPredictor": (r, r),
        "surprise.KNNBasic": (r**2 / x + x**2, x**2),
        "surprise.KNNWithMeans": (r**2 / x + x**2 + r, x**2),
        "surprise.KNNBaseline": (r**2 / x + x**2 + r, x**2),
        "surprise.NMF": (r + m + n, m + n),
        "surprise.SVD": (r, m + n),
        "surprise.SlopeOne": (r**2 / m + n**2 + r, n**2),
        "surprise.CoClustering": (m + n + r, m + n + m * n),
        # The paper leaves these two out. They are derived its way: from the implementation, with
        # every user taken to have r / m ratings.
        "surprise.KNNWithZScore": (r**2 / x + x**2 + r, x**2),
        "surprise.SVDpp": (r**2 / m, m + 2 * n),
    }
    # Other libraries get the size of their input.
    return Complexity(*equations.get(algorithm, (r + m + n, r + m + n)))
