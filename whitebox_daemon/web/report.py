"""The status page, live or as a file. It loads no other file, and reads whole without scripts."""

import socket
import time
from collections.abc import Iterable

from whitebox_daemon.values.breach import word_breach
from whitebox_daemon.values.status import Snapshot, WorkloadStatus
from whitebox_daemon.web import figures, overview, refresh
from whitebox_daemon.web.blocks import steps_plot
from whitebox_daemon.web.limits import limit_of
from whitebox_daemon.web.plots import workload_plots
from whitebox_daemon.web.templating import templates
from whitebox_daemon.web.timeline import coming_day

MAX_DETAILED = 20
"""Workloads whose plots are on the live page. The rest are a click away."""


def _render(snapshot: Snapshot, workloads: Iterable[WorkloadStatus], **context: object) -> str:
    page = templates().get_template("page.html")
    return page.render(
        snapshot=snapshot,
        workloads=overview.urgent_first(workloads),
        host=socket.gethostname(),
        now=time.time(),
        figures=figures,
        overview=overview,
        coming_day=coming_day,
        limit_of=limit_of,
        steps_plot=steps_plot,
        word_breach=word_breach,
        workload_plots=workload_plots,
        **context,
    )


def render_page(snapshot: Snapshot, only: str | None = None) -> str:
    """The live page: every workload, or `only` the one of that name."""
    chosen = snapshot.workloads.values() if only is None else [snapshot.workloads[only]]
    return _render(snapshot, chosen, live=True, detailed=MAX_DETAILED, script=refresh.SCRIPT)


def render_report(snapshot: Snapshot) -> str:
    workloads = snapshot.workloads.values()
    return _render(snapshot, workloads, live=False, detailed=len(workloads))
