"""Ranks the items that the same customers like, by a self-join."""

import sqlite3
from pathlib import Path

import pandas as pd

DATA = Path(__file__).parent / "data"
HISTORY = 21
MIN_SUPPORT = 2

ratings = pd.read_csv(DATA / "ratings.csv").drop_duplicates(["user", "item"], keep="last")
liked = ratings.query("rating >= 3").groupby("user").tail(HISTORY)[["user", "item"]]
liked = liked.astype("int32")
fans = liked["item"].value_counts()

pairs = liked.merge(liked, on="user", suffixes=("", "_other"))
pairs = pairs[pairs["item"] != pairs["item_other"]]
counts = pairs.groupby(["item", "item_other"]).size().reset_index(name="together")
del pairs

counts = counts[counts["together"] >= MIN_SUPPORT]
either = counts["item"].map(fans) + counts["item_other"].map(fans) - counts["together"]
counts["jaccard"] = counts["together"] / either
best = counts.sort_values(["item", "jaccard"], ascending=[True, False]).groupby("item").head(50)
best = best.merge(pd.read_csv(DATA / "catalog.csv"), on="item", how="left")

offers = liked.groupby("user").tail(4).merge(best[["item", "item_other", "jaccard"]], on="item")
offers = offers.groupby(["user", "item_other"], as_index=False)["jaccard"].sum()
offers = offers.sort_values("jaccard", ascending=False).groupby("user").head(10)
offers.to_csv("offers.csv.gz", index=False)

with sqlite3.connect("shop.db") as database:
    best.to_sql("bought_together", database, if_exists="replace", index=False)
    database.execute("CREATE INDEX by_item ON bought_together (item)")
