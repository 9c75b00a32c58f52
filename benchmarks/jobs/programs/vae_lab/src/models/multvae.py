import torch
from torch import nn
from torch.nn import functional


def mlp(inputs, hidden, outputs):
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))


class Model(nn.Module):
    def __init__(self, n_books, cfg):
        super().__init__()
        self.dropout = nn.Dropout(cfg.dropout)
        self.encoder = mlp(n_books, cfg.hidden, 2 * cfg.latent)
        self.decoder = mlp(cfg.latent, cfg.hidden, n_books)

    def forward(self, x):
        mean, logvar = self.encoder(self.dropout(functional.normalize(x))).chunk(2, dim=1)
        z = mean + torch.randn_like(mean) * (logvar / 2).exp() if self.training else mean
        return self.decoder(z), (mean**2 + logvar.exp() - 1 - logvar).sum(1).mean() / 2

    def loss(self, x, beta):
        logits, divergence = self(x)
        return beta * divergence - (logits.log_softmax(1) * x).sum(1).mean()
