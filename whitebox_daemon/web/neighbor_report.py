"""The page that `whitebox neighbors --report` writes."""

from whitebox_daemon.values.neighbor_study import LEAST_RECALL, NeighborAdvice, table_rows
from whitebox_daemon.web.axis import Axis
from whitebox_daemon.web.report import templates


def render_neighbors(advice: NeighborAdvice) -> str:
    page = templates().get_template("neighbors.html")
    return page.render(
        advice=advice, rows=table_rows(advice.study), least_recall=LEAST_RECALL, Axis=Axis
    )
