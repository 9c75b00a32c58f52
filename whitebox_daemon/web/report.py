"""The status page, live or as a file. It needs no JavaScript and loads no other file."""

import json
import socket
import time
from functools import cache

import jinja2

from whitebox_daemon.values.resources import LIMITED, Resource
from whitebox_daemon.values.status import Snapshot, WorkloadStatus
from whitebox_daemon.web import figures
from whitebox_daemon.web.axis import FORMATS
from whitebox_daemon.web.plots import workload_plots

MAX_DETAILED = 20
"""Workloads whose plots are on the live page. The rest are a click away."""

_URGENT_FIRST = ("over", "at_risk", "unknown", "fits", "no_quota")


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": lambda value, unit: FORMATS[unit](value),
        "heading": lambda resource: (label := resource.traits.label)[0].upper() + label[1:],
        "commas": "{:,}".format,
        "value": lambda value: json.dumps(value, ensure_ascii=False, default=str),
    }
    environment.globals |= {
        "figures": figures,
        "workload_plots": workload_plots,
        "RESOURCES": tuple(Resource),
        "LIMITED": LIMITED,
    }
    return environment


def _urgency(status: WorkloadStatus) -> tuple[int, float]:
    share = max(figures.quota_shares(status).values(), default=0)
    return _URGENT_FIRST.index(figures.verdict(status)), -share


def _render(snapshot: Snapshot, workloads: list[WorkloadStatus], **context: object) -> str:
    return (
        templates()
        .get_template("page.html")
        .render(
            snapshot=snapshot,
            workloads=sorted(workloads, key=_urgency),
            host=socket.gethostname(),
            now=time.time(),
            **context,
        )
    )


def render_page(snapshot: Snapshot, only: str | None = None) -> str:
    """The live page: every workload, or `only` the one of that name."""
    chosen = [*snapshot.workloads.values()] if only is None else [snapshot.workloads[only]]
    return _render(snapshot, chosen, live=True, detailed=MAX_DETAILED)


def render_report(snapshot: Snapshot) -> str:
    workloads = [*snapshot.workloads.values()]
    return _render(snapshot, workloads, live=False, detailed=len(workloads))
