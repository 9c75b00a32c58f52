import pytest

from whitebox_daemon.methods.script.matrices import term_of, unfiltered_bytes
from whitebox_daemon.values.table import Shape
from whitebox_daemon.values.trial import Trial, TrialStep


def shape(users, items, ratings):
    return Shape(
        users=users, items=items, ratings=ratings, user_degree_squares=0, item_degree_squares=0
    )


def step(rows, columns):
    return TrialStep("train.py:1", "", 1, 0, 8 * rows * columns, (rows, columns))


@pytest.mark.parametrize(
    ("matrix", "law"),
    [
        ((900, 900), "items squared"),
        ((4000, 4000), "users squared"),
        ((4000, 900), "users x items"),
        ((700, 900), "users x items"),
        ((5000, 64), None),
    ],
)
def test_a_matrix_is_named_by_its_sides(matrix, law):
    term = term_of(step(*matrix), shape(5000, 1000, 50_000))
    assert (term and term.name) == law


@pytest.mark.parametrize(("kept", "on_table"), [(1000, 2000), (800, 2000), (200, 800)])
def test_more_items_may_pass_a_filter_on_the_table_than_on_its_sample(kept, on_table):
    sample = Trial(shape(5000, 1000, 50_000), "done", {}, steps=(step(kept, kept),))
    by_law = 8 * (2 * kept) ** 2
    more = unfiltered_bytes(sample, shape(10_000, 2000, 200_000))
    assert by_law + more == pytest.approx(8 * on_table**2)
