"""Filters, searches a grid on two workers, refits, and publishes a model that is good enough."""

import os
import sys

import pandas as pd
from surprise import SVD, Dataset, Reader, dump
from surprise.model_selection import GridSearchCV

RATINGS = os.environ.get("RATINGS_FILE", "data/ratings.csv")
MIN_RATINGS = 5
WORST_RMSE = 1.7

frame = pd.read_csv(RATINGS)
for column in ("item", "user"):
    counts = frame[column].value_counts()
    frame = frame[frame[column].isin(counts[counts >= MIN_RATINGS].index)]
data = Dataset.load_from_df(frame, Reader(rating_scale=(0, 10)))

grid = {"n_factors": [30, 80], "n_epochs": [30, 50], "reg_all": [0.05]}
search = GridSearchCV(SVD, grid, measures=["rmse"], cv=3, n_jobs=2)
search.fit(data)
pd.DataFrame(search.cv_results).to_csv("search.csv", index=False)
if search.best_score["rmse"] > WORST_RMSE:
    sys.exit(f"An RMSE of {search.best_score['rmse']:.3f} is too poor to publish")

model = search.best_estimator["rmse"]
model.fit(data.build_full_trainset())
dump.dump("svd.pickle", algo=model)
