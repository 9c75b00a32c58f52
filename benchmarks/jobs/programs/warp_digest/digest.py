"""Picks films for the newsletter: LightFM, an epoch at a time, keeping the best checkpoint."""

import copy
import csv
import pickle
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from lightfm import LightFM
from lightfm.cross_validation import random_train_test_split
from scipy.sparse import dok_matrix

EPOCHS = 30
CHECK_EVERY = 10
CORE = 4

with Path(sys.argv[1]).open() as f:
    likes = [(row["user"], row["item"]) for row in csv.DictReader(f) if float(row["rating"]) >= 6]

while True:
    per_user, per_film = Counter(u for u, _ in likes), Counter(i for _, i in likes)
    kept = [(u, i) for u, i in likes if per_user[u] >= CORE and per_film[i] >= CORE]
    if len(kept) == len(likes):
        break
    likes = kept

user_index, film_index = {}, {}
for user, film in likes:
    user_index.setdefault(user, len(user_index))
    film_index.setdefault(film, len(film_index))
matrix = dok_matrix((len(user_index), len(film_index)), dtype=np.float32)
for user, film in likes:
    matrix[user_index[user], film_index[film]] = 1
train, valid = (m.tocsr() for m in random_train_test_split(matrix, 0.1, random_state=5))
panel = np.flatnonzero(valid.getnnz(axis=1))[:1000]


def top_films(model, users, n):
    scores = model.user_embeddings[users] @ model.item_embeddings.T + model.item_biases
    scores[train[users].nonzero()] = -np.inf
    return np.argpartition(-scores, n)[:, :n]


model = LightFM(no_components=80, loss="warp", max_sampled=20, item_alpha=1e-6, random_state=5)
best, best_rate = None, -1
for epoch in range(1, EPOCHS + 1):
    model.fit_partial(train)
    if epoch % CHECK_EVERY == 0 or epoch == EPOCHS:
        hits = np.take_along_axis(valid[panel].toarray(), top_films(model, panel, 10), axis=1)
        rate = hits.any(axis=1).mean()
        print(f"epoch {epoch}: hit rate {rate:.3f}")
        if rate > best_rate:
            best, best_rate = copy.deepcopy(model), rate

Path("best.pickle").write_bytes(pickle.dumps((best, user_index, film_index)))
with Path("data/catalog.csv").open() as f:
    title = {row["item"]: row["title"] for row in csv.DictReader(f)}
films = list(film_index)
picks = top_films(best, np.arange(len(user_index)), 5)
with Path("digest.tsv").open("w") as out:
    for user, row in user_index.items():
        print(user, *(title[films[j]] for j in picks[row]), sep="\t", file=out)
