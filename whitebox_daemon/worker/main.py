"""One trial: `python main.py ALGORITHM PARAMS LOADER LAUNCHED RESULT_FILE`, then a job as input.

The libraries are imported before the job is read, so that start-up overlaps drawing the sample.
With no job, the worker only shows that they can be imported.
"""

import importlib
import json
import sys
import types
from pathlib import Path


def main(algorithm_name: str, params: str, loader: str, launched: str, result_file: str) -> None:
    # The workload's interpreter may lack Whitebox, so this folder is made a package of its own.
    # It leaves the path, where files such as reading.py would hide the user's modules.
    folder = str(Path(__file__).resolve().parent)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    package = sys.modules["whitebox_worker"] = types.ModuleType("whitebox_worker")
    package.__path__ = [folder]

    meter = importlib.import_module("whitebox_worker.meter").Meter(result_file)
    algorithm = importlib.import_module("whitebox_worker.algorithms").find(algorithm_name)
    with meter.reporting():
        algorithm.import_libraries(loader)
        refusal = algorithm.refusal(json.loads(params))
        if refusal:
            meter.write(refusal=refusal)
            sys.exit(refusal)
        meter.record_start(float(launched))
        line = sys.stdin.readline()
        if not line:
            return
        job = types.SimpleNamespace(**json.loads(line), params=json.loads(params), loader=loader)
        job.table = types.SimpleNamespace(**job.table)
        job.storage = types.SimpleNamespace(**job.storage)
        job.shape = types.SimpleNamespace(**job.shape)
        run = importlib.import_module("whitebox_worker.modes").Mode(job.mode).load()
        meter.speeds = job.speeds and types.SimpleNamespace(**job.speeds)
        load = importlib.import_module("whitebox_worker.other_load").OtherLoad()
        run(algorithm, job, meter)
        meter.write(other_load=load.share())


if __name__ == "__main__":
    main(*sys.argv[1:])
