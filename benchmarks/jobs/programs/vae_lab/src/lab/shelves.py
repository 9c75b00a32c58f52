import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array


class Shelves:
    """Each reader's books. Some readers have one book hidden for validation."""

    def __init__(self, cfg):
        df = pd.read_csv(cfg.data).drop_duplicates(["user", "item"])
        df = df.groupby("user").filter(lambda books: len(books) >= cfg.min_books)
        df["row"], self.readers = pd.factorize(df["user"])
        df["col"], self.books = pd.factorize(df["item"])
        self.n_readers, self.n_books = len(self.readers), len(self.books)
        last = df.groupby("row").tail(1)
        self.hidden = last.sample(cfg.validation_users, random_state=0)
        df = df.drop(self.hidden.index)
        self.matrix = csr_array(
            (np.ones(len(df), "float32"), (df["row"], df["col"])), (self.n_readers, self.n_books)
        )

    def batches(self, rows, size):
        for start in range(0, len(rows), size):
            yield torch.from_numpy(self.matrix[rows[start : start + size]].toarray())
