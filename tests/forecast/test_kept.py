"""What a filter keeps, and what a change leaves, against the table itself."""

from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.what_if import table_changes, with_newcomers
from tests.support.histories import NOW, running_shapes
from whitebox_daemon.forecast.remedies.kept import keeping_busiest, keeping_newest
from whitebox_daemon.forecast.resizing import resized
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.table import DatedShape


@pytest.fixture(scope="module", params=[0.0, 1.0], ids=["even", "heavy-tailed"])
def frame(request):
    return generate_ratings(3000, 2500, 20_000, skew=request.param)


@pytest.fixture(scope="module")
def subsets(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "ratings.csv"
    frame.to_csv(path, index=False)
    with open_table(TableSettings(path=path)) as table:
        return table.subsets()


def counted(frame):
    return running_shapes(frame)(frame.timestamp.max())


def busiest(frame, side, kept, seed=0):
    ids = frame[side.removesuffix("s")]
    counts = ids.value_counts().sample(frac=1, random_state=seed)
    return counted(frame[ids.isin(counts.sort_values(kind="stable").index[-kept:])])


def assert_bounds(bound, real, fields=5):
    assert all(a >= b for a, b in zip(astuple(bound)[:fields], astuple(real), strict=False)), real


@pytest.mark.parametrize("side", ["users", "items"])
@pytest.mark.parametrize("kept", [100, 900, 2400])
def test_the_busiest_are_bounded_however_ties_are_broken(frame, subsets, side, kept):
    bound = keeping_busiest(subsets.shape, subsets, side, kept)
    for seed in range(3):
        real = busiest(frame, side, kept, seed)
        assert_bounds(bound, real)
        assert_bounds(keeping_busiest(subsets.shape, None, side, kept), real)
    assert bound.ratings < 1.01 * real.ratings


@pytest.mark.parametrize(("count", "degree"), [(150, None), (900, 1), (20, 100)])
def test_subsets_allow_for_newcomers_since_they_were_counted(frame, subsets, count, degree):
    grown = with_newcomers(frame, "user", count, degree).reset_index(drop=True)
    grown.loc[len(frame) :, "timestamp"] = frame.timestamp.max()
    shape = counted(grown)
    bound, real = keeping_busiest(shape, subsets, "users", 1000), busiest(grown, "users", 1000)
    assert 0.99 * real.ratings < bound.ratings < 1.1 * real.ratings
    bound = keeping_newest(shape, subsets, subsets.newest[-30])
    assert bound.users > 0.97 * grown.nlargest(bound.ratings, "timestamp").user.nunique()


def test_a_resized_table_is_like_one_that_really_changed(frame, subsets):
    shape = subsets.shape
    for name, (words, after) in table_changes(frame).items():
        pairs = zip((word.removeprefix("--") for word in words[::2]), words[1::2], strict=True)
        wanted = {count: getattr(shape, count) + int(change) for count, change in pairs}
        shapes = resized(shape, wanted, [DatedShape(NOW, shape)], subsets).shapes
        said, real = astuple(shapes.expected), astuple(counted(after))
        assert said[:3] == pytest.approx(real[:3], rel=0.04), name
        if "very active" not in name:
            assert said[3:5] == pytest.approx(real[3:5], rel=0.2), name
        assert all(a >= 0.99 * b for a, b in zip(astuple(shapes.high), real[:3], strict=False))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(["users", "items", "ratings"]), st.integers(1, 10**7), min_size=1
    )
)
def test_any_counts_give_a_possible_table(subsets, wanted):
    wanted = {name: min(count, wanted.get("ratings", count)) for name, count in wanted.items()}
    shapes, assumed = resized(subsets.shape, wanted, [DatedShape(NOW, subsets.shape)], subsets)
    assert assumed.endswith(".")
    assert shapes.low.ratings <= shapes.expected.ratings <= shapes.high.ratings
    for shape in shapes:
        assert all(getattr(shape, name) == count for name, count in wanted.items())
        assert 0 < min(shape.users, shape.items) <= max(shape.users, shape.items) <= shape.ratings
        assert min(shape.user_degree_squares, shape.item_degree_squares) >= 0.999 * shape.ratings
