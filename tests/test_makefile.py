"""`make` uses the Python of .python-version, whatever else is on PATH."""

import os
import subprocess
import sys

from tests.support.monitoring import ROOT, program


def test_another_pythons_virtualenv_is_rebuilt_once_despite_shims_that_do_not_run(tmp_path):
    venv, shims = tmp_path / "venv", tmp_path / "shims"
    version = "{}.{}".format(*sys.version_info)
    for path in (venv / "bin/python", shims / "python3", shims / f"python{version}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("#!/bin/sh\nexit 127\n")
        path.chmod(0o755)
    settings = venv / "pyvenv.cfg"
    settings.write_text("version = 3.11.2\n")
    environment = {"PATH": os.pathsep.join([str(shims), f"{sys.prefix}/bin", os.defpath])}
    make = [program("make"), "-C", ROOT, f"VENV={venv}", settings]

    subprocess.run(make, env=environment, check=True)
    assert f"version = {version}." in settings.read_text()
    (venv / "kept").touch()
    subprocess.run(make, env=environment, check=True)
    assert (venv / "kept").exists()
