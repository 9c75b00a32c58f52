"""`whitebox status`: every workload's latest forecast, from the history."""

import argparse
import json
import time

from whitebox_daemon.cli.common_options import (
    add_config,
    add_json,
)
from whitebox_daemon.cli.render import expected_text, forecast_text, moment_text, table_text
from whitebox_daemon.config import Config, load
from whitebox_daemon.daemon.state.current import read_snapshot
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.document import forecast_json
from whitebox_daemon.values.forecast import Forecast
from whitebox_daemon.values.host import Timeline
from whitebox_daemon.values.resources import LIMITED, MEMORY
from whitebox_daemon.values.status import WorkloadStatus
from whitebox_daemon.values.status_document import status_json
from whitebox_daemon.values.units import format_duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add_json(parser)
    parser.add_argument(
        "--history", metavar="WORKLOAD", help="list one workload's past forecasts, one a day"
    )


def run(arguments: argparse.Namespace) -> int:
    config, now = load(arguments.config), time.time()
    if arguments.history:
        print(_history(config, arguments.history, arguments.json))
        return 0
    snapshot = read_snapshot(config, now)
    if arguments.json:
        print(json.dumps(status_json(snapshot)))
    else:
        blocks = [_block(status, now) for status in snapshot.workloads.values()]
        blocks += _host_blocks(snapshot.timeline)
        print("\n\n".join(blocks) or f"{config.path} has no workloads.")
    return 0


def _block(status: WorkloadStatus, now: float) -> str:
    assert status.forecast
    text = forecast_text(status.workload.name, status.forecast)
    if status.checked_seconds is None:
        return text
    return f"{text}\n  checked  {format_duration(max(0, now - status.checked_seconds))} ago"


def _host_blocks(timeline: Timeline | None) -> list[str]:
    if not (timeline and timeline.peak):
        return []
    size, peak = MEMORY.spell, timeline.peak
    when = f" on {moment_text(timeline.peak_seconds)}" if timeline.peak_seconds else ""
    predicted = f"predicted peak {size(peak.expected)} (up to {size(peak.high)}){when}"
    return [f"host  {size(timeline.host_memory_bytes)} of memory; {predicted}"]


def _history(config: Config, name: str, as_json: bool) -> str:
    config.workload(name)
    with reading(config.state_dir) as history:
        forecasts = history.past_forecasts(name)
    if as_json:
        return json.dumps({"forecasts": [forecast_json(forecast) for forecast in forecasts]})
    return table_text([("day", "ratings", *LIMITED, "verdict"), *map(_history_row, forecasts)])


def _history_row(forecast: Forecast) -> tuple[str, ...]:
    return (
        time.strftime("%Y-%m-%d", time.gmtime(forecast.timestamp_seconds)),
        f"{forecast.shape.ratings:,}" if forecast.shape else "-",
        *(expected_text(resource, forecast.cost.of(resource)) for resource in LIMITED),
        forecast.verdict,
    )
