"""Neural collaborative filtering, with DataLoader workers and early stopping."""

import argparse
import copy

import pandas as pd
import torch
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import LabelEncoder
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Ratings(Dataset):
    def __init__(self, frame):
        self.users, self.items = frame["user"].to_numpy(), frame["item"].to_numpy()
        self.ratings = frame["rating"].to_numpy("float32")

    def __len__(self):
        return len(self.ratings)

    def __getitem__(self, index):
        return self.users[index], self.items[index], self.ratings[index]


class Tower(nn.Module):
    def __init__(self, users, items, width=64):
        super().__init__()
        self.users, self.items = nn.Embedding(users, width), nn.Embedding(items, width)
        self.layers = nn.Sequential(
            nn.Linear(2 * width, 256),
            nn.ReLU(),
            nn.Dropout(0.2),
            nn.Linear(256, 64),
            nn.ReLU(),
            nn.Linear(64, 1),
        )

    def forward(self, user, item):
        return self.layers(torch.cat([self.users(user), self.items(item)], dim=1)).squeeze(1)


def main(args):
    torch.manual_seed(0)
    frame = pd.read_csv(args.data)
    for column in ("user", "item"):
        frame[column] = LabelEncoder().fit_transform(frame[column])
    train, valid = map(Ratings, train_test_split(frame, test_size=0.1, random_state=0))
    loader = DataLoader(train, 512, shuffle=True, num_workers=2, persistent_workers=True)

    model = Tower(frame["user"].nunique(), frame["item"].nunique())
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-4)
    best_loss, best_state, waited = float("inf"), None, 0
    for epoch in range(args.epochs):
        model.train()
        for user, item, rating in loader:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(user, item), rating).backward()
            optimizer.step()

        model.eval()
        with torch.no_grad():
            errors = [model(user, item) - rating for user, item, rating in DataLoader(valid, 4096)]
        loss = torch.cat(errors).square().mean().item()
        print(f"epoch {epoch + 1}: validation loss {loss:.4f}")
        waited += 1
        if loss < best_loss:
            best_loss, best_state, waited = loss, copy.deepcopy(model.state_dict()), 0
        if waited == args.patience:
            break
    torch.save(best_state, "ncf.pt")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", required=True)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--patience", type=int, default=3)
    main(parser.parse_args())
