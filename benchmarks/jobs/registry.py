"""The jobs. To add one, put its files in programs/NAME/ and give it a line here."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    name: str
    table: str
    """A name in benchmarks.datasets. The job finds it at data/ratings.csv, as user,item,rating,
    beside data/catalog.csv, which has item,title,genres."""
    command: str
    """`python` is the jobs' interpreter, and `{ratings}`, if it is there, the table's path."""
    starts_in: str = "."
    mostly_epochs: bool = False
    held_out: bool = False
    """Written after the forecasts were tuned."""
    grows: bool = False
    """Also forecast by --growth."""

    @property
    def source(self) -> Path:
        return Path(__file__).with_name("programs") / self.name


JOBS = [
    Job("item_cosine", "goodbooks-298k", "python similar.py {ratings}", grows=True),
    Job("ease", "tweetings-337k", "python ease.py --ratings {ratings}", grows=True),
    Job("bought_together", "generated-6m", "python pairs.py"),
    Job("surprise_cv", "goodbooks-298k", "python evaluate.py {ratings}"),
    Job("surprise_grid", "tweetings-337k", "python tune.py", mostly_epochs=True),
    Job("als_nightly", "generated-3m-text", "./nightly.sh", grows=True),
    Job("lightfm_hybrid", "goodbooks-981k", "python train.py {ratings}", mostly_epochs=True),
    Job("graph_network", "tweetings-142k", "python main.py", starts_in="code", mostly_epochs=True),
    Job("neural_cf", "ml-latest-small", "python ncf.py --data {ratings}", mostly_epochs=True),
    Job("numpy_folds", "generated-dense", "python -m reclab mf.conf", mostly_epochs=True),
    Job("lookalikes", "generated-3m-text", "python build_neighbours.py", held_out=True),
    Job("menu_cf", "tweetings-337k", "sh -c 'python cf.py < nightly.txt'", held_out=True),
    Job(
        "knn_service",
        "generated-dense",
        "python -c 'from recommender.tasks import retrain; retrain()'",
        held_out=True,
    ),
    Job(
        "warp_digest",
        "tweetings-337k",
        "python digest.py {ratings}",
        mostly_epochs=True,
        held_out=True,
    ),
    Job(
        "bpr_shop",
        "generated-6m",
        "python run.py prod",
        starts_in="app",
        mostly_epochs=True,
        held_out=True,
    ),
    Job(
        "vae_lab",
        "goodbooks-981k",
        "python train.py ../configs/books.yaml",
        starts_in="src",
        mostly_epochs=True,
        held_out=True,
    ),
]
