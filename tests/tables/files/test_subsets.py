from itertools import pairwise

import pytest

from tests.support.ratings import START_SECONDS, lines, opened, saved, some_ratings
from whitebox_daemon.generated import generate_ratings


def test_a_table_of_many_ids_has_exact_counts_and_close_squares(tmp_path):
    frame = generate_ratings(40_000, 15_000, 200_000)
    frame.to_csv(tmp_path / "r.csv", index=False)
    subsets = opened(tmp_path / "r.csv").subsets()
    degrees, ages = (
        frame.user.map(frame.user.value_counts()),
        frame.timestamp.max() - frame.timestamp,
    )
    pairs = [(each, frame[degrees >= each.bound]) for each in subsets.users[::-10]]
    pairs += [(each, frame[ages <= each.bound]) for each in subsets.newest[::-40]]
    for subset, kept in pairs:
        users, items = kept.user.value_counts(), kept.item.value_counts()
        assert subset[1:4] == (len(users), len(items), len(kept))
        assert subset[4:] == pytest.approx(((users**2).sum(), (items**2).sum()), rel=0.1)
    assert all(b.ratings < 1.03 * a.ratings for a, b in pairwise(subsets.newest))
    assert subsets.newest[0].ratings < 0.025 * len(frame) and len(subsets.newest) < 400


def test_a_window_never_splits_ratings_of_one_moment(tmp_path):
    rows = [
        (*row[:3], START_SECONDS + 86400 * (at // 200)) for at, row in enumerate(some_ratings())
    ]
    newest = opened(saved(tmp_path / "r.csv", lines(rows))).subsets().newest
    assert [(each.bound / 86400, each.ratings) for each in newest] == [(0, 200), (1, 400), (2, 600)]


@pytest.mark.parametrize("dates", [(), ("01/02/2020",), ("never",)])
def test_without_readable_dates_there_are_counts_and_no_windows(tmp_path, dates):
    header = ("user", "item", "rating", "timestamp")[: 3 + len(dates)]
    rows = [header, *((*row[:3], *dates) for row in some_ratings())]
    subsets = opened(saved(tmp_path / "r.csv", lines(rows))).subsets()
    assert subsets.newest == () and subsets.users[-1].ratings == subsets.items[-1].ratings == 600
