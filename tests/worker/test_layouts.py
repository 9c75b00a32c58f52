"""A trial's loaders find the same ratings in a sample as were drawn."""

import json
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from tests.support.estimates import estimate
from tests.support.layouts import LAYOUTS, distinct_ratings
from tests.support.ratings import opened, saved
from tests.worker.test_reading import ALS, BRIEFLY, real_bytes
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.worker.layouts import LOADERS

ROWS = distinct_ratings()
# A retrain takes the libraries' defaults, also those that are about to change.
pytestmark = pytest.mark.filterwarnings("ignore:The default (value|engine)")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sample_is_loaded_whole(layout, tmp_path):
    table = opened(saved(tmp_path / "ratings", LAYOUTS[layout](ROWS)))
    storage = SimpleNamespace(**json.loads(json.dumps(asdict(table.scan().storage))))
    with table.sampler(tmp_path) as sampler:
        sample = sampler.draw(SampleSpec(0.6, native=True))
        frame = LOADERS[storage.kind](sample.path, storage)
    users, items = (frame[str(label)].value_counts() for label in storage.labels[:2])
    shape = sample.shape
    assert (len(users), len(items), len(frame)) == (shape.users, shape.items, shape.ratings)
    assert (users**2).sum() == shape.user_degree_squares
    if storage.labels[2] is not None:
        assert set(frame[str(storage.labels[2])]) <= {rating for *_, rating in ROWS}


def test_a_forecast_includes_the_empty_cells_of_a_pivot_table(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    ratings = generate_ratings(3000, 1500, 100_000)
    path = saved(tmp_path / "r.csv", ratings.pivot_table("rating", "user", "item").to_csv())
    load = "pd.read_csv(path, index_col=0).stack().dropna().reset_index().set_axis(three, axis=1)"
    memory, real = estimate(path, ALS, *BRIEFLY)["memory_bytes"], real_bytes(path, load)
    assert real <= memory["high"] <= 1.5 * real
