"""Runs a job under the probe, with no sandbox and no planner."""

import os
import subprocess
import sys
import textwrap
from typing import NamedTuple

from whitebox_daemon.methods.script.probing import open_probe
from whitebox_daemon.probe.ledger import ALL_CUTS, skipped_seconds


class Probed(NamedTuple):
    output: str
    cuts: list
    readings: list

    @property
    def skipped(self):
        return skipped_seconds(self.cuts)


def probed(folder, source, *, command=None, python=sys.executable, level=ALL_CUTS, seconds=0.1):
    (folder / "train.py").write_text(textwrap.dedent(source))
    with open_probe(folder) as probe:
        env = os.environ | probe.prepare({}, level, seconds)
        words = [python, *(command or ["train.py"])]
        done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        cuts, readings, _ = probe.read()
    return Probed(done.stdout.strip(), [cut for cut in cuts if cut.level], readings)
