"""The table is loaded when this module is imported."""

import random
from collections import defaultdict

import torch
from options import args

random.seed(0)
user_ids, item_ids = {}, {}
train, test = defaultdict(set), defaultdict(set)
with (args.data / "ratings.csv").open() as file:
    next(file)
    for line in file:
        name, title, _ = line.split(",")
        user = user_ids.setdefault(name, len(user_ids))
        item = item_ids.setdefault(title, len(item_ids))
        (test if len(train[user]) > 4 and random.random() < 0.2 else train)[user].add(item)
edges = [(user, item) for user, items in train.items() for item in items]


def adjacency():
    users, items = torch.tensor(edges).T
    items = items + len(user_ids)
    ends = torch.stack([torch.cat([users, items]), torch.cat([items, users])])
    size = len(user_ids) + len(item_ids)
    scale = torch.bincount(ends[0], minlength=size).clamp(min=1) ** -0.5
    return torch.sparse_coo_tensor(ends, scale[ends[0]] * scale[ends[1]], (size, size)).coalesce()


def triples():
    sampled = []
    for user, item in edges:
        other = random.randrange(len(item_ids))
        while other in train[user]:
            other = random.randrange(len(item_ids))
        sampled.append((user, item, other))
    random.shuffle(sampled)
    return torch.tensor(sampled)
