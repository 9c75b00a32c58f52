"""The page that `whitebox neighbors --report` writes."""

from whitebox_daemon.values.cost import Verdict
from whitebox_daemon.values.neighbor_study import (
    LEAST_RECALL,
    SIGNIFICANCE,
    NeighborAdvice,
    table_rows,
)
from whitebox_daemon.web.axis import Axis
from whitebox_daemon.web.templating import templates


def render_neighbors(advice: NeighborAdvice, table: str, verdict: Verdict) -> str:
    """`verdict` is the advised graph's, against the quota for building it."""
    headings, *rows = table_rows(advice.study)
    settings = [None, *reversed(advice.study.approximations)]
    page = templates().get_template("neighbors.html")
    return page.render(
        advice=advice,
        table=table,
        verdict=verdict,
        headings=headings,
        rows=[(row, each == advice.choice) for row, each in zip(rows, settings, strict=True)],
        least_recall=LEAST_RECALL,
        significance=SIGNIFICANCE,
        Axis=Axis,
    )
