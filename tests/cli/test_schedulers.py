"""The manual's lines for cron and Slurm, run as written. Slurm's two commands are stand-ins."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.site import BASELINE, Site
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.resources import MEMORY, TIME

MANUAL = (Path(__file__).parents[2] / "docs/gate.md").read_text()
SACCT = 'case "$*" in *State*) echo "{}|754" ;; *) printf "\\n1048576K\\n912K\\n" ;; esac'


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.configure(workloads={"nightly-svd": BASELINE})
    site.once()
    return site


def program(site, name, source):
    path = site.folder / name
    path.write_text(f"#!/bin/sh\n{source}\n")
    path.chmod(0o755)
    return path


def run(site, shell, script):
    path = f"{site.folder}:{Path(sys.executable).parent}:/usr/bin:/bin"
    environment = {"PATH": path, "WHITEBOX_CONFIG": str(site.config_path)}
    subprocess.run([shell, "-c", script], env=environment, cwd=site.folder)
    with reading(site.state) as history:
        return history.real_runs("nightly-svd")


def cron_line(site):
    line = re.findall(r"^30 2 \* \* \* (.*)", MANUAL, re.MULTILINE)[0]
    return line.replace("/srv/reco/train.sh", str(program(site, "train.sh", "echo >> trained")))


def test_cron_retrains_only_what_fits(site):
    line = cron_line(site)
    assert [each.outcome for each in run(site, "sh", line)] == ["succeeded"]
    site.change("nightly-svd", quota={"memory": "1MiB"})
    site.once()
    assert len(run(site, "sh", line)) == 1
    assert (site.folder / "trained").read_text() == "\n"


def test_cron_retrains_when_the_gate_is_broken(site):
    site.config_path.write_text("tables: [")
    run(site, "sh", cron_line(site))
    assert (site.folder / "trained").exists()


@pytest.mark.parametrize(
    ("state", "outcome", "peak"),
    [("COMPLETED", "succeeded", 1 << 30), ("OUT_OF_MEMORY", "out_of_memory", None)],
)
def test_slurms_accounts_are_recorded(site, state, outcome, peak):
    program(site, "sbatch", "echo '41;cluster'")
    program(site, "sacct", SACCT.format(state))
    script = re.findall(r"### Slurm.*?```bash\n(.*?)```", MANUAL, re.DOTALL)[0]
    (recorded,) = run(site, "bash", script)
    assert (recorded.outcome, recorded.used[TIME], recorded.used.get(MEMORY)) == (
        outcome,
        754,
        peak,
    )
