import pytest

from tests.support.statuses import MARKUP
from whitebox_daemon.values.neighbor_study import Approximation, NeighborAdvice, NeighborStudy
from whitebox_daemon.web.neighbor_report import render_neighbors

ROUGH = Approximation(0.7, 1, 3, 0.73, 1.0, 2.5, 0.2, 0.6)
CLOSE = Approximation(0.9, 4, 2, 0.93, 2.0, 1.25, 0.21, 0.9)
STUDY = NeighborStudy(1000, 500, 90_000, 10, 10, 5, 2.5, 0.21, (ROUGH, CLOSE))


@pytest.mark.parametrize(("choice", "row"), [(None, "exact"), (ROUGH, "73.0%"), (CLOSE, "93.0%")])
def test_the_report_names_its_table_marks_the_advice_and_explains_its_terms(page, choice, row):
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(render_neighbors(NeighborAdvice(STUDY, choice, "Use it."), MARKUP, "over"))
    assert page.inner_text("header .soft") == f"table {MARKUP}"
    assert page.inner_text(".notice.over") == "Use it."
    assert page.locator("tr.advised").inner_text().split()[:2] == [row, "advised"]
    assert {"alpha", "gamma"} <= {*page.locator("dt").all_inner_texts()}
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
