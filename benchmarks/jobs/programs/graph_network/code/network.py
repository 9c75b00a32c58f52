import torch
from torch import nn


class GraphNetwork(nn.Module):
    def __init__(self, users, items, graph, width, layers):
        super().__init__()
        self.sizes, self.graph, self.layers = [users, items], graph, layers
        self.embedding = nn.Parameter(0.1 * torch.randn(users + items, width))

    def forward(self):
        hops = [self.embedding]
        for _ in range(self.layers):
            hops.append(torch.sparse.mm(self.graph, hops[-1]))
        return torch.stack(hops).mean(dim=0).split(self.sizes)

    def loss(self, user, liked, other):
        users, items = self()
        margin = (users[user] * (items[liked] - items[other])).sum(dim=1)
        return nn.functional.softplus(-margin).mean()
