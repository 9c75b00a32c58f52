"""Compares algorithms by cross-validation, then scores popular books with the best."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd
from surprise import SVD, BaselineOnly, Dataset, Reader
from surprise.model_selection import cross_validate

frame = pd.read_csv(sys.argv[1])
data = Dataset.load_from_df(frame[["user", "item", "rating"]], Reader(rating_scale=(1, 5)))

candidates = {"baseline": BaselineOnly(), "svd": SVD(reg_all=0.08, random_state=0)}
rmse = {}
for name, algorithm in candidates.items():
    scores = cross_validate(algorithm, data, measures=["RMSE", "MAE"], cv=5, verbose=True)
    rmse[name] = scores["test_rmse"].mean()
print(rmse)

model = candidates["svd"]
model.fit(data.build_full_trainset())

read = frame.groupby("user")["item"].agg(set)
popular = frame["item"].value_counts().index[:400].tolist()
unread = [(user, item, 0) for user, items in read.items() for item in popular if item not in items]
top = defaultdict(list)
for user, item, _, estimate, _ in model.test(unread):
    top[user].append((item, float(estimate)))
for user, scored in top.items():
    top[user] = sorted(scored, key=lambda pair: pair[1], reverse=True)[:10]
Path("top_n.json").write_text(json.dumps(top))
