from pathlib import Path

import numpy as np
import pandas as pd


def export(model, matrix, users, items, folder, count):
    ids, scores = model.recommend(np.arange(len(users)), matrix, N=count)
    frame = pd.DataFrame(
        {"user": users.repeat(count), "item": items[ids.ravel()], "score": scores.ravel()}
    )
    frame.to_parquet(Path(folder, "recommendations.parquet"))
    model.save(Path(folder, "model.npz"))
