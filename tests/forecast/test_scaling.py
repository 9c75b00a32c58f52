from dataclasses import astuple

import pytest

from tests.support.histories import NOW, history, running_shapes
from whitebox_daemon.forecast.growth.scaling import scaled
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.table import DatedShape


@pytest.fixture(scope="module", params=[0.0, 1.0], ids=["even", "heavy-tailed"])
def frame(request):
    return generate_ratings(1500, 900, 20_000, skew=request.param)


def counted(frame):
    return running_shapes(frame)(frame.timestamp.max())


def test_a_table_is_scaled_the_way_that_it_has_grown():
    points = history(lambda day: 100_000 + 1000 * day, range(-90, 1))
    (shapes,) = scaled(points, [3])
    assert astuple(shapes.expected)[:5] == pytest.approx(
        (30_000, 500, 300_000, 9e6, 5.4e8), rel=1e-3
    )


def test_with_no_history_the_bounds_reach_from_no_newcomers_to_all(frame):
    ((_, low, high),) = scaled([DatedShape(NOW, counted(frame))], [2])
    assert (low.users, low.items, low.ratings) == (1500, 900, 40_000)
    assert (high.users, high.items, high.ratings) == (3000, 1800, 40_000)
