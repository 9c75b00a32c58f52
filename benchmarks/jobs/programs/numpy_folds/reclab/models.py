import numpy as np


class BiasedMF:
    BATCH = 2000

    def __init__(self, settings, users, items):
        self.epochs = int(settings["epochs"])
        self.rate, self.penalty = float(settings["rate"]), float(settings["penalty"])
        self.random = np.random.default_rng(0)
        self.users = self.random.normal(0, 0.1, (users, int(settings["factors"])))
        self.items = self.random.normal(0, 0.1, (items, int(settings["factors"])))
        self.bias = np.zeros(items)

    def errors(self, rows):
        user, item, rating = rows.T
        return rating - self.mean - self.bias[item] - (self.users[user] * self.items[item]).sum(1)

    def step(self, rows):
        user, item, _ = rows.T
        error = self.errors(rows)[:, None]
        p, q = self.users[user], self.items[item]
        np.add.at(self.users, user, self.rate * (error * q - self.penalty * p))
        np.add.at(self.items, item, self.rate * (error * p - self.penalty * q))
        np.add.at(self.bias, item, self.rate * error[:, 0])

    def fit(self, rows):
        self.mean = rows[:, 2].mean()
        epoch = 0
        while epoch < self.epochs:
            shuffled = self.random.permutation(rows)
            for start in range(0, len(rows), self.BATCH):
                self.step(shuffled[start : start + self.BATCH])
            self.rate *= 0.95
            epoch += 1

    def rmse(self, rows):
        errors = np.concatenate([self.errors(part) for part in np.array_split(rows, 50)])
        return float(np.sqrt(np.mean(errors**2)))
