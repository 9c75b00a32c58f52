"""Hold out a fifth of the sample, and score a reference model and the algorithm on it.

The reference is a model of user and item means. It costs little enough to run on a whole table,
which is what a trial with `options["train"]` false does. With `options["changes"]`, the
algorithm is trained again with each of those, and scored on the same ratings.
"""

from __future__ import annotations

import math
import time
from typing import Any

from ..algorithms.base import Algorithm
from ..meter import Meter

_FOLDS = 5
_STEADY_RATINGS = 1_000_000
"""Below this, which fifth is held out matters, so the reference is averaged over several."""
_SHRINKAGE = 3
"""Each mean is pulled to the global one as if by this many more ratings."""
_SWEEPS = 4
"""How often the reference refits the item means, then the user means."""
_MOST_SCORED = 20_000
_FEWEST_SCORED = 2_000
_SCORING_SECONDS = 0.5
"""Scoring stops after this long, within the two limits above on the number of ratings."""


def _read(job: Any) -> Any:
    """Ids have one type in every sample of a table, so that they hash alike."""
    import pandas as pd

    if job.path.endswith(".parquet"):
        return pd.read_parquet(job.path)
    sides = {"user": job.table.largest_user_id, "item": job.table.largest_item_id}
    return pd.read_csv(job.path, dtype={side: str for side in sides if sides[side] is None})


def _splits(frame: Any, count: int) -> list[tuple[Any, Any]]:
    """For each fold, row numbers to train on and to hold out. The latter are in random order.

    A hash of the pair decides, so that every sample of a table holds out the same ratings.
    """
    import numpy as np
    import pandas as pd

    keys = pd.util.hash_pandas_object(frame.iloc[:, :2], index=False).to_numpy() / 2.0**64
    folds = (keys * _FOLDS).astype(int)
    splits = []
    for fold in range(count):
        train, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if not len(train) or not len(held):
            raise ValueError(f"{len(frame)} ratings are too few to hold some out")
        splits.append((train, held[np.argsort(keys[held])]))
    return splits


def _reference(frame: Any, train: Any, held: Any) -> tuple[Any, float]:
    """The reference's squared error on each held-out rating, and the sample's thinness."""
    import numpy as np

    sides = [frame.iloc[:, column].factorize()[0] for column in (0, 1)]
    ratings = frame.iloc[:, 2].to_numpy(float)
    degrees = [np.bincount(ids[train], minlength=ids.max() + 1) for ids in sides]
    biases = [np.zeros(len(each)) for each in degrees]
    mean = ratings[train].mean()
    for side in (1, 0) * _SWEEPS:
        rest = ratings[train] - mean - biases[1 - side][sides[1 - side][train]]
        sums = np.bincount(sides[side][train], rest, len(degrees[side]))
        biases[side] = sums / (degrees[side] + _SHRINKAGE)
    guesses = mean + biases[0][sides[0][held]] + biases[1][sides[1][held]]
    errors = (guesses.clip(ratings.min(), ratings.max()) - ratings[held]) ** 2
    # The error of a mean of d ratings falls as 1 / sqrt(d).
    thinness = sum(((1 + degrees[side][sides[side][held]]) ** -0.5).mean() for side in (0, 1))
    return errors, float(thinness)


def _squared_errors(algorithm: Algorithm, model: Any, held: Any) -> Any:
    """For as many of the first ratings as time allows: k-NN can take milliseconds for each."""
    import numpy as np

    deadline = time.monotonic() + _SCORING_SECONDS
    errors = []
    for user, item, rating in held.itertuples(index=False):
        errors.append((algorithm.predict(model, user, item) - rating) ** 2)
        if len(errors) >= _FEWEST_SCORED and time.monotonic() > deadline:
            break
    return np.array(errors)


def _busiest(frame: Any, side: int, share: float) -> Any:
    """The ratings of the most active users or items, up to this share of all."""
    counts = frame.iloc[:, side].value_counts()
    kept = counts.index[counts.cumsum() - counts < share * len(frame)]
    return frame[frame.iloc[:, side].isin(kept)]


def _try_changes(algorithm: Algorithm, job: Any, train: Any, held: Any, meter: Meter) -> None:
    import numpy as np

    def fitted(params: Any, frame: Any) -> Any:
        np.random.seed(job.options["seed"] % 2**32)
        return algorithm.fit(params, algorithm.prepare(frame))

    before = _squared_errors(algorithm, fitted(job.params, train), held)
    for change in job.options["changes"]:
        name, share = change["name"], change["share"]
        if "params" in change:
            after = _squared_errors(algorithm, fitted(change["params"], train), held)
        else:
            kept = _busiest(train, ("users", "items").index(name), share)
            after = _squared_errors(algorithm, fitted(job.params, kept), held)
        both = min(len(before), len(after))
        old, new = (float(errors[:both].mean() ** 0.5) for errors in (before, after))
        if math.isfinite(old + new):
            meter.write(loss={"name": name, "share": share, "before": old, "after": new})


def run(algorithm: Algorithm, job: Any, meter: Meter) -> None:
    import numpy as np

    frame = _read(job)
    if "changes" in job.options:
        [(train, held)] = _splits(frame, 1)
        _try_changes(algorithm, job, frame.iloc[train], frame.iloc[held[:_MOST_SCORED]], meter)
        return
    splits = _splits(frame, min(_FOLDS, math.ceil(_STEADY_RATINGS / max(len(frame), 1))))
    fold_errors, thinness = zip(*(_reference(frame, *split) for split in splits))
    mean_error = np.concatenate(fold_errors).mean()
    reference = {"rmse": mean_error**0.5, "thinness": np.mean(thinness)}
    if job.options["train"]:
        train, held = splits[0]
        # Surprise draws from NumPy's global generator unless it is given a `random_state`.
        np.random.seed(job.options["seed"] % 2**32)
        with meter.measuring("fit"):
            model = algorithm.fit(job.params, algorithm.prepare(frame.iloc[train]))
        errors = _squared_errors(algorithm, model, frame.iloc[held[:_MOST_SCORED]])
        # The two models miss on much the same ratings, so a few of them give the gap well.
        gaps = errors - fold_errors[0][: len(errors)]
        rmse = max(mean_error + gaps.mean(), 0.0) ** 0.5
        if not np.isfinite(rmse):
            raise ValueError("the model's predictions aren't numbers")
        reference["doubt"] = gaps.std() / len(gaps) ** 0.5 / (2 * rmse) if rmse else 0.0
        meter.write(rmse=rmse)
    meter.write(reference=reference)
