"""Trains an autoencoder: python train.py CONFIG [key=value ...]"""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
import yaml
from lab.shelves import Shelves
from lab.trainer import Trainer

values = yaml.safe_load(Path(sys.argv[1]).read_text())
for override in sys.argv[2:]:
    key, value = override.split("=")
    values[key] = yaml.safe_load(value)
cfg = SimpleNamespace(**values)

torch.manual_seed(2024)
data = Shelves(cfg)
model = importlib.import_module(f"models.{cfg.model}").Model(data.n_books, cfg)
trainer = Trainer(model, data, cfg)
trainer.fit()
trainer.export()
