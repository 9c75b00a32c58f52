"""`whitebox estimate`, run as a user runs it."""

import json
import subprocess

from tests.support.site import WHITEBOX


def run_estimate(*words):
    command = [*WHITEBOX, "estimate", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)


def estimate(path, algorithm, *words):
    done = run_estimate(path, "--algorithm", algorithm, "--json", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def saved(folder, frame):
    path = folder / "ratings.csv"
    frame.to_csv(path, index=False)
    return path
