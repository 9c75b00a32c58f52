"""Collaborative filtering with nothing but dictionaries. Cron feeds the menu from nightly.txt."""

import csv
import json
import math
import random
from collections import defaultdict
from operator import itemgetter
from pathlib import Path

K = 30
N = 10
DEMO_USER = "u0000915"


class UserCF:
    def __init__(self):
        self.train, self.test, self.similar, self.top = {}, {}, {}, {}

    def load(self):
        path = input("Ratings file: ")
        pivot = float(input("Share for training: "))
        random.seed(7)
        with Path(path).open() as f:
            for row in csv.DictReader(f):
                part = self.train if random.random() < pivot else self.test
                part.setdefault(row["user"], {})[row["item"]] = float(row["rating"])
        print(len(self.train), "users")

    def fit(self):
        viewers = defaultdict(list)
        for user, movies in self.train.items():
            if len(movies) >= 15:
                for movie in movies:
                    viewers[movie].append(user)

        overlap = {}
        for users in viewers.values():
            weight = 1 / math.log(1 + len(users))
            for u in users:
                row = overlap.setdefault(u, {})
                for v in users:
                    if u != v:
                        row[v] = row.get(v, 0) + weight

        for u, row in overlap.items():
            for v in row:
                row[v] /= math.sqrt(len(self.train[u]) * len(self.train[v]))
        self.similar = overlap

    def recommend(self, user):
        rank = defaultdict(float)
        nearest = sorted(self.similar.get(user, {}).items(), key=itemgetter(1), reverse=True)
        for other, weight in nearest[:K]:
            for movie, rating in self.train[other].items():
                if movie not in self.train[user]:
                    rank[movie] += weight * rating
        return sorted(rank, key=rank.get, reverse=True)[:N]

    def evaluate(self):
        hits = 0
        for user in self.similar:
            self.top[user] = self.recommend(user)
            hits += sum(movie in self.test.get(user, ()) for movie in self.top[user])
        print(f"precision {hits / (N * len(self.top)):.4f}")

    def save(self):
        print(DEMO_USER, "saw", len(self.train[DEMO_USER]), "and gets", self.recommend(DEMO_USER))
        Path("recommendations.json").write_text(json.dumps(self.top, indent=1))


if __name__ == "__main__":
    cf = UserCF()
    actions = {"1": cf.load, "2": cf.fit, "3": cf.evaluate, "4": cf.save}
    while (choice := input("1 load, 2 train, 3 evaluate, 4 save, q quit > ").strip()) != "q":
        if choice in actions:
            actions[choice]()
        else:
            print("No such choice")
