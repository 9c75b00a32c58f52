import pandas as pd
from scipy.sparse import csr_matrix


def load(ratings, min_per_user, min_per_item):
    frame = pd.read_csv(ratings)
    frame = frame[frame.groupby("item")["rating"].transform("count") >= min_per_item]
    frame = frame[frame.groupby("user")["rating"].transform("count") >= min_per_user]
    users, items = frame["user"].astype("category").cat, frame["item"].astype("category").cat
    matrix = csr_matrix((frame["rating"].astype("float32"), (users.codes, items.codes)))
    return matrix, users.categories, items.categories
