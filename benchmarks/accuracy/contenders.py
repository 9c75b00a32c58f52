"""What the paper sets its method against (sections 3.3.3 and 4.4), on the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from whitebox_daemon.values.table import Shape


@dataclass(frozen=True)
class Structure:
    """All that a black-box regressor knows of a table or a sample."""

    shape: Shape
    user_gini: float
    item_gini: float

    @property
    def features(self) -> list[float]:
        shape = self.shape
        counts = [shape.users, shape.items, shape.ratings]
        return [*counts, shape.density, self.user_gini, self.item_gini]


def gini(degrees: Sequence[int]) -> float:
    """The paper's equation 4."""
    ranked = np.sort(degrees)
    count = len(ranked)
    return float(1 - 2 * (np.arange(count, 0, -1) / (count + 1)) @ ranked / ranked.sum())


def structure_of(path: Path, shape: Shape) -> Structure:
    frame = pd.read_csv(path, usecols=[0, 1])
    return Structure(shape, *(gini(ids.value_counts().to_numpy()) for _, ids in frame.items()))


def literature_time(algorithm: str, shape: Shape) -> float:
    """The textbook complexity. SVDpp and KNNWithZScore, which the paper omits, take their kin's."""
    m, n, r = float(shape.users), float(shape.items), float(shape.ratings)
    name = algorithm.removeprefix("surprise.")
    if name.startswith("KNN"):
        return m**2 * n**2
    return {
        "BaselineOnly": m * n,
        "NormalPredictor": m * n,
        "CoClustering": m * n,
        "NMF": m * r,
        "SVD": m * n**2,
        "SVDpp": m * n**2,
        "SlopeOne": m * n**2,
    }[name]


def regress(
    regressor: str, samples: Sequence[Structure], values: Sequence[float], table: Structure
) -> float:
    """The table's value by one of the paper's black-box regressors: GBM, ABR or SVR."""
    # scikit-learn takes a second to import, which a run that only measures needn't pay.
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import AdaBoostRegressor, GradientBoostingRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVR

    model = {
        "GBM": GradientBoostingRegressor(random_state=0),
        "ABR": AdaBoostRegressor(random_state=0),
        # Unscaled, SVR's default tolerance of 0.1 would swallow every difference in RMSE.
        "SVR": TransformedTargetRegressor(
            make_pipeline(StandardScaler(), SVR()), transformer=StandardScaler()
        ),
    }[regressor]
    model.fit([sample.features for sample in samples], values)
    return float(model.predict([table.features])[0])
