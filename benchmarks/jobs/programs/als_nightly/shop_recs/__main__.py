import argparse
import tomllib
from pathlib import Path

from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import bm25_weight

from .export import export
from .interactions import load

parser = argparse.ArgumentParser()
parser.add_argument("--settings", type=Path, required=True)
settings = tomllib.loads(parser.parse_args().settings.read_text())

matrix, users, items = load(**settings["data"])
print(f"training on {matrix.nnz} interactions")
model = AlternatingLeastSquares(**settings["model"], num_threads=1, random_state=0)
model.fit(bm25_weight(matrix, K1=100, B=0.8).tocsr())
export(model, matrix, users, items, **settings["export"])
