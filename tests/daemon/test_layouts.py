"""The daemon watches a table that isn't one rating a row."""

from tests.support.layouts import LAYOUTS, distinct_ratings
from tests.support.ratings import saved


def test_a_pivot_table_is_validated_forecast_and_counted_again(site):
    saved(site.table, LAYOUTS["pivot"](distinct_ratings(900)))
    shown = site.command("validate").stdout
    assert "tables.ratings: read as pivot table, a row for each user" in shown
    assert "columns: user: 'userId', item: 'column names', rating: 'cells'" in shown
    for count in (900, 1000):
        rows = distinct_ratings(count)
        saved(site.table, LAYOUTS["pivot"](rows))
        site.once()
        forecast = site.status()
        assert (forecast["verdict"], forecast["table"]["ratings"]) == ("fits", len(rows))
