import numpy as np
import pandas as pd
from scipy import sparse

CATALOG_SIZE = 10000


def liked_matrix(path, liked_from):
    """Users by items. Ids are the database's, so they serve as indices."""
    parts = []
    for chunk in pd.read_csv(path, chunksize=500_000):
        parts.append(chunk.loc[chunk.rating >= liked_from, ["user", "item"]])
    likes = pd.concat(parts)
    shape = likes.user.max() + 1, CATALOG_SIZE + 1
    ones = np.ones(len(likes), dtype=np.float32)
    return sparse.coo_matrix((ones, (likes.user, likes.item)), shape=shape).tocsr()
