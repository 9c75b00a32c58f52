"""A snapshot as the JSON of `whitebox status` and the status endpoint."""

from dataclasses import asdict
from typing import Any

from whitebox_daemon.values.document import forecast_json, run_json, shape_json, timeline_json
from whitebox_daemon.values.status import Snapshot, WorkloadStatus


def workload_json(status: WorkloadStatus) -> dict[str, Any]:
    return {
        **(forecast_json(status.forecast) if status.forecast else {"verdict": "unknown"}),
        "table_name": status.workload.table,
        "checked_seconds": status.checked_seconds,
        "stale": status.stale,
        "runs": [run_json(run) for run in status.real_runs],
    }


def status_json(snapshot: Snapshot) -> dict[str, Any]:
    return {
        "workloads": {name: workload_json(each) for name, each in snapshot.workloads.items()},
        "tables": {
            name: {**asdict(table), "shape": shape_json(table.shape) if table.shape else None}
            for name, table in snapshot.tables.items()
        },
        "host": timeline_json(snapshot.timeline) if snapshot.timeline else None,
    }
