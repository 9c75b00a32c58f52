"""A hybrid LightFM model, with genres from the catalogue."""

import csv
import pickle
import sys
from pathlib import Path

from lightfm import LightFM
from lightfm.cross_validation import random_train_test_split
from lightfm.data import Dataset
from lightfm.evaluation import precision_at_k

EPOCHS = 8
EVALUATED_USERS = 3000


def rows(path):
    with Path(path).open(newline="") as file:
        yield from csv.DictReader(file)


genres = {}
for book in rows("data/catalog.csv"):
    genres[book["item"]] = book["genres"].split("|")

liked = []
for row in rows(sys.argv[1]):
    if float(row["rating"]) >= 3:
        liked.append((row["user"], row["item"]))
liked = list(dict.fromkeys(liked))

dataset = Dataset()
names = sorted({name for each in genres.values() for name in each})
dataset.fit((user for user, _ in liked), genres, item_features=names)
interactions, _ = dataset.build_interactions(liked)
features = dataset.build_item_features(genres.items())
train, test = random_train_test_split(interactions, test_percentage=0.1, random_state=0)

model = LightFM(no_components=32, loss="warp", random_state=0)
model.fit(train, item_features=features, epochs=EPOCHS)

test = test.tocsr()
test.data[test.indptr[min(EVALUATED_USERS, test.shape[0])] :] = 0
test.eliminate_zeros()
precision = precision_at_k(model, test, train, k=10, item_features=features).mean()
print(f"precision@10: {precision:.4f}")
Path("lightfm.pickle").write_bytes(pickle.dumps((model, dataset.mapping())))
