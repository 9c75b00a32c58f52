from dataclasses import astuple

import pytest

from tests.support.histories import NOW, history, running_shapes
from whitebox_daemon.forecast.growth.scaling import (
    keeping_any,
    keeping_newest,
    keeping_random,
    scaled,
)
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.values.table import DatedShape


@pytest.fixture(scope="module", params=[0.0, 1.0], ids=["even", "heavy-tailed"])
def frame(request):
    return generate_ratings(1500, 900, 20_000, skew=request.param)


def counted(frame):
    return running_shapes(frame)(frame.timestamp.max())


def assert_bounds(bound, frame):
    real = counted(frame)
    assert all(a >= b for a, b in zip(astuple(bound)[:5], astuple(real)[:5], strict=True)), real


@pytest.mark.parametrize("side", ["users", "items"])
@pytest.mark.parametrize("kept", [100, 400, 850])
def test_a_cut_table_is_never_larger_than_its_bound(frame, side, kept):
    shape, ids = counted(frame), frame[side.removesuffix("s")]
    counts = ids.value_counts()
    assert_bounds(keeping_any(shape, side, kept), frame[ids.isin(counts.head(kept).index)])
    for seed in range(5):
        drawn = counts.sample(kept, random_state=seed).index
        assert_bounds(keeping_random(shape, side, kept), frame[ids.isin(drawn)])


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_a_window_is_never_larger_than_its_bound(frame, share):
    cut = frame.timestamp.quantile(1 - share)
    newest = frame[frame.timestamp > cut]
    bound = keeping_newest(counted(frame), len(newest), running_shapes(frame)(cut))
    assert_bounds(bound, newest)
    assert bound.item_degree_squares < counted(frame).item_degree_squares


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
