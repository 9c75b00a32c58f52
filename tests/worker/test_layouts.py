"""A trial's loaders find the same ratings in a sample as were drawn."""

import json
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from tests.support.layouts import LAYOUTS, distinct_ratings
from tests.support.ratings import opened, saved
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
