"""Item-based collaborative filtering, as it left the notebook."""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import cosine_similarity

TOP = 20
MIN_READERS = 8

ratings = pd.read_csv(sys.argv[1])
ratings = ratings.groupby("item").filter(lambda book: len(book) >= MIN_READERS)
titles = pd.read_csv("data/catalog.csv").set_index("item")["title"]
ratings["centred"] = ratings["rating"] - ratings.groupby("user")["rating"].transform("mean")

matrix = ratings.pivot_table(index="item", columns="user", values="centred").fillna(0)
similarity = cosine_similarity(matrix)
np.fill_diagonal(similarity, 0)
nearest = np.argsort(similarity, axis=1)[:, : -TOP - 1 : -1]

similar = pd.DataFrame(
    {
        "item": matrix.index.repeat(TOP),
        "similar": matrix.index[nearest.ravel()],
        "score": np.take_along_axis(similarity, nearest, axis=1).ravel(),
    }
)
similar["title"] = similar["similar"].map(titles)
similar.to_csv("similar_items.csv", index=False)

scores = matrix.to_numpy().T @ similarity
picks = pd.DataFrame(scores, index=matrix.columns, columns=matrix.index).idxmax(axis=1)
picks.map(titles).to_json("pick_of_the_day.json")
