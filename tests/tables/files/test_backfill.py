from datetime import UTC, datetime

import pandas as pd
import pytest

from tests.support.ratings import START_SECONDS, lines, opened, saved, some_ratings
from whitebox_daemon.values.errors import WhiteboxError

ROWS = some_ratings(601)
ENDS = [(START_SECONDS + 3600 * hours, hours + 1) for hours in (200, 400, 600)]


def dated(form):
    return lambda seconds: datetime.fromtimestamp(seconds, UTC).strftime(form)


def past(tmp_path, spell, rows=ROWS, **settings):
    text = "user;item;rating;date\n" + lines(((*row[:3], spell(row[3])) for row in rows), ";")
    shapes = opened(saved(tmp_path / "r.csv", text), **settings).backfill(3)
    return [(dated.timestamp_seconds, dated.shape.ratings) for dated in shapes]


@pytest.mark.parametrize(
    "spell",
    [
        int,
        float,
        lambda seconds: seconds * 1000,
        lambda seconds: seconds * 10**6,
        dated("%Y-%m-%d %H:%M:%S"),
        dated("%Y-%m-%dT%H:%M:%S.000Z"),
        lambda seconds: dated("%Y-%m-%d %H:%M:%S+02:00")(seconds + 7200),
        dated("%d/%m/%Y %H:%M:%S"),
        dated("%m/%d/%Y %H:%M:%S"),
        dated("%d.%m.%Y %H:%M:%S"),
        dated("%b %d, %Y %H:%M:%S"),
    ],
)
def test_times_in_any_spelling(spell, tmp_path):
    assert past(tmp_path, spell) == ENDS


def test_dates_as_whole_numbers(tmp_path):
    assert past(tmp_path, dated("%Y%m%d")) == past(tmp_path, dated("%Y-%m-%d")) != []


def test_typed_times_in_parquet(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["user", "item", "rating", "at"])
    frame.assign(at=pd.to_datetime(frame["at"], unit="s")).to_parquet(tmp_path / "r.parquet")
    shapes = opened(tmp_path / "r.parquet").backfill(3)
    assert [(dated.timestamp_seconds, dated.shape.ratings) for dated in shapes] == ENDS


def test_dates_that_could_be_either_way_round_need_a_format(tmp_path):
    rows, spell = ROWS[450:], dated("%d/%m/%Y")
    with pytest.raises(WhiteboxError, match="could be %m/%d/%Y or %d/%m/%Y; set `time_format`"):
        past(tmp_path, spell, rows)
    assert past(tmp_path, spell, rows, time_format="%d/%m/%Y") == past(tmp_path, dated("%F"), rows)


def test_ratings_without_a_believable_time_have_always_been_there(tmp_path):
    odd = [(1, 1, 1, time) for time in ("", 0, -1, "soon", 99_999_999_999)]
    assert past(tmp_path, str, ROWS + odd) == [(end, ratings + 5) for end, ratings in ENDS]


def test_no_past_without_times_that_differ(tmp_path):
    assert past(tmp_path, lambda _: START_SECONDS) == []
    assert opened(saved(tmp_path / "r.csv", lines(row[:3] for row in ROWS))).backfill() == ()
