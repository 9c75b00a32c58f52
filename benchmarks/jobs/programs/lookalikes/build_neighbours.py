"""Finds customers with similar taste (TF-IDF, SVD, nearest neighbours) for the campaign team."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

RATINGS = Path("data/ratings.csv")
CACHE = Path("cache/ratings.pkl")
OUT = Path("output")
CAMPAIGN_SIZE = 12000

if CACHE.exists() and CACHE.stat().st_mtime > RATINGS.stat().st_mtime:
    print("using", CACHE)
    df = pd.read_pickle(CACHE)
else:
    df = pd.read_csv(RATINGS).dropna().drop_duplicates(["user", "item"], keep="last")
    df = df.astype({"user": "category", "item": "category"})
    CACHE.parent.mkdir(exist_ok=True)
    df.to_pickle(CACHE)

users, items = df.user.cat.categories, df.item.cat.categories
X = csr_matrix((df.rating.astype(float), (df.user.cat.codes, df.item.cat.codes)))
svd = TruncatedSVD(n_components=96, n_iter=7, random_state=42)
taste = normalize(svd.fit_transform(TfidfTransformer().fit_transform(X)))
print(f"{X.shape}, explained variance {svd.explained_variance_ratio_.sum():.3f}")

best_customers = np.argsort(-X.getnnz(axis=1))[:CAMPAIGN_SIZE]
knn = NearestNeighbors(n_neighbors=31, algorithm="brute").fit(taste)
distances, neighbours = knn.kneighbors(taste[best_customers])

titles = {}
for _, row in pd.read_csv("data/catalog.csv").iterrows():
    titles[row["item"]] = row["title"]

rows = []
for customer, near, distance in zip(best_customers, neighbours, distances, strict=True):
    scores = X[near[1:]].T @ (1 / (1 + distance[1:]))
    scores[X[customer].indices] = 0
    for rank, j in enumerate(np.argsort(-scores)[:10], 1):
        rows.append((users[customer], rank, items[j], titles[items[j]], scores[j]))

OUT.mkdir(exist_ok=True)
offers = pd.DataFrame(rows, columns=["customer", "rank", "sku", "title", "score"])
offers.to_csv(OUT / "offers.csv.gz", index=False)
joblib.dump({"svd": svd, "taste": taste}, OUT / "taste.joblib")
print(len(offers), "offers")
