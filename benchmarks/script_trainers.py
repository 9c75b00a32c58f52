"""Training scripts as users write them, one for each cost law.

usage: script_trainers.py TRAINER RATINGS.csv ROUNDS
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def coded(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    users, items = (pd.factorize(frame[name])[0] for name in ("user", "item"))
    return users, items, frame["rating"].to_numpy(np.float32)


def linear(frame: pd.DataFrame, rounds: int) -> np.ndarray:
    """Surprise's SVD."""
    import surprise

    dataset = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=(0, 10)))
    return surprise.SVD(n_epochs=rounds).fit(dataset.build_full_trainset()).qi


def users_squared(frame: pd.DataFrame, rounds: int) -> np.ndarray:
    """Smooths users' tastes over a full matrix of their similarities."""
    users, items, ratings = coded(frame)
    tastes = np.zeros((users.max() + 1, 16), np.float32)
    np.add.at(tastes, (users, items % 16), ratings)
    similarity = np.empty((len(tastes), len(tastes)), np.float32)
    for _ in range(rounds):
        tastes /= np.linalg.norm(tastes, axis=1, keepdims=True) + 1e-6
        np.matmul(tastes, tastes.T.copy(), out=similarity)
        np.exp(similarity, out=similarity)
        tastes += 0.1 * (similarity @ tastes) / len(tastes)
    return tastes


def users_by_items(frame: pd.DataFrame, rounds: int) -> np.ndarray:
    """Non-negative factors of the dense matrix, by multiplicative updates."""
    users, items, ratings = coded(frame)
    matrix = np.full((users.max() + 1, items.max() + 1), ratings.mean(), np.float32)
    matrix[users, items] = ratings
    random = np.random.default_rng(0)
    left, right = (random.random((size, 32), np.float32) + 0.1 for size in matrix.shape)
    for _ in range(rounds):
        left *= matrix @ right / (left @ (right.T @ right) + 1e-6)
        right *= matrix.T @ left / (right @ (left.T @ left) + 1e-6)
    return right


TRAINERS = {each.__name__: each for each in (linear, users_squared, users_by_items)}

if __name__ == "__main__":
    name, path, rounds = sys.argv[1:]
    np.save("model.npy", TRAINERS[name](pd.read_csv(path), int(rounds)))
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(json.dumps({"memory_bytes": int(status["VmHWM"].split()[0]) * 1024}))
