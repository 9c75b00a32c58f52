"""A job that finds its table by itself reads a sample in the table's own layout."""

import pytest

from tests.methods.script.test_unmodified import said, top, tried  # noqa: F401
from tests.support.layouts import LAYOUTS, blocks, distinct_ratings, grouped
from tests.support.ratings import saved

ROWS = distinct_ratings()
COUNTS = {
    "pivot": "sum(bool(c) for line in lines[1:] for c in line.split(',')[1:])",
    "blocks": "sum(not line.endswith(':') for line in lines)",
    "nested": "sum(map(len, json.loads(''.join(lines)).values()))",
}


@pytest.mark.parametrize("layout", COUNTS)
def test_the_sample_lies_at_the_tables_own_path(top, layout):  # noqa: F811
    saved(top / "data/table", LAYOUTS[layout](ROWS))
    source = (
        f"import json; lines = open('../data/table').read().splitlines(); say({COUNTS[layout]})"
    )
    attempt, ratings, _ = tried(top, source, "data/table")
    assert int(said(attempt)) == ratings < len(ROWS)


def test_a_file_for_each_item_stays_so(top):  # noqa: F811
    for item in grouped(ROWS, 1):
        saved(top / f"data/set/mv_{item}.txt", blocks([row for row in ROWS if row[1] == item]))
    source = "say(sum(len(open(name).readlines()) - 1 for name in glob.glob('../data/set/*')))"
    attempt, ratings, _ = tried(top, source, "data/set")
    assert int(said(attempt)) == ratings < len(ROWS)
