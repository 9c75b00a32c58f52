import time
from pathlib import Path

import numpy as np
import torch
from tqdm import trange


class Trainer:
    def __init__(self, model, data, cfg):
        self.model, self.data, self.cfg = model, data, cfg
        self.optimizer = torch.optim.Adam(model.parameters(), lr=cfg.learning_rate)
        self.run_dir = Path(cfg.log_dir, f"{cfg.model}-{time.strftime('%Y%m%d-%H%M%S')}")
        self.run_dir.mkdir(parents=True)
        self.step = 0

    def train_epoch(self):
        self.model.train()
        losses = []
        for x in self.data.batches(np.random.permutation(self.data.n_readers), self.cfg.batch_size):
            self.step += 1
            self.optimizer.zero_grad()
            loss = self.model.loss(x, min(0.2, self.step / self.cfg.anneal_steps))
            loss.backward()
            self.optimizer.step()
            losses.append(loss.item())
        return np.mean(losses)

    @torch.no_grad()
    def top(self, rows, n):
        self.model.eval()
        best = []
        for x in self.data.batches(rows, 2000):
            best.append(self.model(x)[0].masked_fill(x > 0, -torch.inf).topk(n).indices)
        return torch.cat(best).numpy()

    def fit(self):
        best, hidden = -1, self.data.hidden
        for epoch in trange(self.cfg.epochs):
            started = time.time()
            loss = self.train_epoch()
            top = self.top(hidden["row"].to_numpy(), 20)
            recall = (top == hidden[["col"]].to_numpy()).any(1).mean()
            if recall > best:
                best = recall
                torch.save(self.model.state_dict(), self.run_dir / "best.pt")
            with (self.run_dir / "metrics.csv").open("a") as f:
                f.write(f"{epoch},{loss:.3f},{recall:.4f},{time.time() - started:.2f}\n")

    def export(self):
        self.model.load_state_dict(torch.load(self.run_dir / "best.pt"))
        top = self.data.books.to_numpy()[self.top(np.arange(self.data.n_readers), 50)]
        np.savez_compressed(self.run_dir / "top50.npz", readers=self.data.readers, books=top)
