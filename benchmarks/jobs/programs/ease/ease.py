"""EASE (Steck 2019): a k-core filter, then one dense inverse."""

import argparse

import numpy as np
import pandas as pd
from scipy import sparse


def k_core(frame, min_user, min_item):
    while True:
        before = len(frame)
        frame = frame[frame.groupby("item")["user"].transform("size") >= min_item]
        frame = frame[frame.groupby("user")["item"].transform("size") >= min_user]
        if len(frame) == before:
            return frame


class Ease:
    def __init__(self, l2):
        self.l2 = l2

    def fit(self, seen):
        gram = (seen.T @ seen).toarray()
        gram[np.diag_indices_from(gram)] += self.l2
        inverse = np.linalg.inv(gram)
        self.weights = inverse / -np.diag(inverse)
        np.fill_diagonal(self.weights, 0)
        return self

    def recommend(self, seen, count):
        scores = seen @ self.weights
        scores[seen.nonzero()] = -np.inf
        return np.argpartition(-scores, count, axis=1)[:, :count].copy()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--ratings", required=True)
    parser.add_argument("--l2", type=float, default=250)
    parser.add_argument("--batch", type=int, default=2000)
    args = parser.parse_args()

    frame = k_core(pd.read_csv(args.ratings), min_user=3, min_item=4)
    rows, users = pd.factorize(frame["user"])
    columns, items = pd.factorize(frame["item"])
    seen = sparse.csr_matrix((np.ones(len(frame)), (rows, columns)))
    print(f"{len(users)} users and {len(items)} items are left")

    model = Ease(args.l2).fit(seen)
    batches = []
    for start in range(0, len(users), args.batch):
        batches.append(model.recommend(seen[start : start + args.batch], 10))
    pd.DataFrame(items.to_numpy()[np.vstack(batches)], index=users).to_csv("top10.csv")


if __name__ == "__main__":
    main()
