import logging

import graph_data as data
import torch
from network import GraphNetwork
from options import args
from tqdm import trange


def train_epoch(model, optimizer):
    total = 0
    for batch in data.triples().split(args.batch):
        optimizer.zero_grad()
        loss = model.loss(*batch.T)
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total


@torch.no_grad()
def recall(model, count=20):
    users, items = model()
    shares = []
    for batch in torch.tensor(list(data.test)).split(2048):
        scores = users[batch] @ items.T
        for row, user in enumerate(batch.tolist()):
            scores[row, list(data.train[user])] = -torch.inf
        for user, top in zip(batch.tolist(), scores.topk(count).indices.tolist(), strict=True):
            shares.append(len(data.test[user].intersection(top)) / len(data.test[user]))
    return sum(shares) / len(shares)


args.log.mkdir(exist_ok=True)
logging.basicConfig(filename=args.log / "train.log", level=logging.INFO)
torch.manual_seed(0)
sizes = len(data.user_ids), len(data.item_ids)
model = GraphNetwork(*sizes, data.adjacency(), args.width, args.layers)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for epoch in trange(1, args.epochs + 1):
    logging.info("epoch %d: loss %.4f", epoch, train_epoch(model, optimizer))
    if epoch % 10 == 0:
        logging.info("recall@20: %.4f", recall(model))
        torch.save(model.state_dict(), args.log / f"epoch-{epoch}.pt")
