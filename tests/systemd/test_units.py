"""What can be checked without booting. `make test-systemd` does the rest."""

import shutil
import subprocess

import pytest

from tests.support.monitoring import ROOT, program
from whitebox_daemon import config

UNITS = ROOT / "systemd"


def analyze(*arguments):
    result = subprocess.run(
        [program("systemd-analyze"), *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_exposure_is_at_most_3():
    analyze("security", "--offline=true", "--threshold=30", UNITS / "whitebox.service")


def test_systemd_understands_every_line(tmp_path):
    for unit in [UNITS / "whitebox.service", *(UNITS / "examples").iterdir()]:
        text = unit.read_text()
        for installed in ("/opt/whitebox/venv/bin/whitebox", "/usr/local/bin/whitebox"):
            text = text.replace(f"={installed} ", f"={shutil.which('true')} ")
        (tmp_path / unit.name).write_text(text)
    analyze("verify", "--recursive-errors=no", *tmp_path.iterdir())


@pytest.mark.parametrize("uncommented", [False, True])
def test_the_starter_config_loads(tmp_path, uncommented):
    head, key, rest = (UNITS / "config.yaml").read_text().partition("state_dir")
    path = tmp_path / "config.yaml"
    path.write_text(head + key + (rest.replace("\n# ", "\n") if uncommented else rest))
    assert list(config.load(path).workloads) == ["nightly-svd"] * uncommented
