"""The process that measures the machine."""

import dataclasses
import json
import time
from pathlib import Path

from whitebox_daemon.execution.speeds.first_touch import measure_cold, measure_warm
from whitebox_daemon.execution.speeds.latency import measure_latencies
from whitebox_daemon.values.speeds import Speeds
from whitebox_daemon.worker.other_load import OtherLoad


def main(result: str, most_bytes: str, seconds: str, searches: str) -> None:
    started, load = time.monotonic(), OtherLoad()
    warm = measure_warm()
    cold = measure_cold(warm, int(most_bytes), started + float(seconds) / 2, int(searches))
    speeds = Speeds(*warm, cold, *measure_latencies(int(most_bytes), started + float(seconds)))
    document = {"speeds": dataclasses.asdict(speeds), "was_calm": not load.share()}
    Path(result).write_text(json.dumps(document))
