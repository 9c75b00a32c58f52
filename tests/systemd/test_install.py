"""The installer, in a sandbox with an /etc, /opt and /var of its own.

Python, venv and pip are real. systemd is a stand-in that runs the unit's command, and the package
is a stand-in that installs in a moment. `make test-systemd` has the real ones.
"""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.monitoring import ROOT, program

VERSION = "{}.{}".format(*sys.version_info)
SYSTEMCTL = """#!/bin/sh
[ "$1" = restart ] || exit 0
$(sed -n 's/^ExecStart=//p' /etc/systemd/system/whitebox.service) >/run/started
"""
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import shutil
def build_wheel(folder, config_settings=None, metadata_directory=None):
    shutil.copy("whitebox-1-py3-none-any.whl", folder)
    return "whitebox-1-py3-none-any.whl"
"""
PROGRAM = """#!python
import os, sys
print("new on {}.{}".format(*sys.version_info))
if os.path.exists("/run/refuse") and "--config" in sys.argv:
    with open("/var/lib/whitebox/history.sqlite3", "a") as history:
        history.write("in a newer format" * 9)
    sys.exit(1)
"""
EXTRAS = {"postgres": "psycopg", "spark": "pyspark", "topn": "implicit"}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def wheel(folder, name, metadata="", script=None):
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        info = f"{name}-1.dist-info"
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
        archive.writestr(f"{info}/METADATA", head + metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
        if script:
            entry = zipfile.ZipInfo(f"{name}-1.data/scripts/{name}")
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, script)


class Server:
    """It starts with an earlier version installed, under Python 3.11 and with one extra."""

    def __init__(self, root):
        self.root, self.checkout = root, root / "checkout"
        shutil.copytree(ROOT / "systemd", self.checkout / "systemd")
        shutil.copytree(ROOT / "tools", self.checkout / "tools")
        for name in (".python-version", "config.example.yaml"):
            shutil.copy(ROOT / name, self.checkout)
        write(self.checkout / "pyproject.toml", PROJECT)
        write(self.checkout / "backend.py", BACKEND)
        needs = 'Provides-Extra: {0}\nRequires-Dist: {1}; extra == "{0}"\n'
        wheel(self.checkout, "whitebox", "".join(needs.format(*e) for e in EXTRAS.items()), PROGRAM)
        for library in EXTRAS.values():
            wheel(self.checkout, library)

        self.venv = root / "opt/whitebox/venv"
        self.unit = root / "etc/systemd/system/whitebox.service"
        self.kept = [root / "etc/whitebox/config.yaml", root / "var/lib/whitebox/history.sqlite3"]
        for path in self.kept:
            write(path, "mine")
        write(self.unit, "ExecStart=/opt/whitebox/venv/bin/whitebox run\n")
        write(self.venv / "bin/python", "#!/bin/sh\n")
        write(self.venv / "bin/whitebox", "#!/bin/sh\necho old\n")
        write(self.venv / "lib/python3.11/site-packages/psycopg-3.2.dist-info/METADATA", "")
        write(self.venv / "lib/python3.11/site-packages/boto3-1.0.dist-info/REQUESTED", "")
        write(root / "usr/local/bin/systemctl", SYSTEMCTL)
        write(root / "usr/local/bin/systemd-sysusers", "#!/bin/sh\n")
        (root / "usr/local/bin/whitebox").symlink_to("/opt/whitebox/venv/bin/whitebox")
        for folder in ("run/systemd/system", "home", "root", "usr/local/share"):
            (root / folder).mkdir(parents=True)

    def run(self, script, python_at=f"/opt/python{VERSION}"):
        words = [program("bwrap"), "--unshare-all", "--uid", "0", "--die-with-parent"]
        words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
        for folder in (
            "etc",
            "opt",
            "var",
            "run",
            "home",
            "root",
            "usr/local/bin",
            "usr/local/share",
        ):
            words += ["--bind", self.root / folder, f"/{folder}"]
        words += ["--ro-bind", "/etc/alternatives", "/etc/alternatives"]
        words += ["--ro-bind", sys.base_prefix, python_at, "--bind", self.checkout, "/mnt"]
        environment = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "PYTHON": f"{python_at}/bin/python{VERSION}",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": "/mnt",
        }
        return subprocess.run(
            [*words, "--chdir", "/mnt", "sh", "-c", f"exec 2>&1; {script}"],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )

    def assert_runs(self, version):
        assert self.run("whitebox --version").stdout == f"{version}\n"
        assert [path.read_text() for path in self.kept] == ["mine", "mine"]
        assert [path.name for path in self.venv.parent.glob("venv*")] == ["venv"]


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


def test_an_upgrade_rebuilds_the_virtualenv_and_keeps_extras_config_and_history(server):
    done = server.run("systemd/install --extras spark")
    assert done.returncode == 0, done.stdout
    server.assert_runs(f"new on {VERSION}")
    assert (server.root / "run/started").read_text() == f"new on {VERSION}\n"
    found = {path.name.partition("-")[0] for path in server.venv.glob("lib/*/*/*.dist-info")}
    assert found == {"pip", "whitebox", "psycopg", "pyspark"}
    assert "boto3 had been added by hand" in done.stdout

    shared = server.root / "usr/local/share"
    scripts = {path.name: path.read_text() for path in shared.rglob("*whitebox*")}
    assert scripts == dict.fromkeys(
        ["whitebox", "_whitebox", "whitebox.fish"], f"new on {VERSION}\n"
    )
    assert server.run("systemd/install --remove").returncode == 0
    assert not list(shared.rglob("*whitebox*"))


def test_an_upgrade_that_cannot_be_installed_changes_nothing(server):
    (server.checkout / "psycopg-1-py3-none-any.whl").unlink()
    done = server.run("systemd/install")
    assert done.returncode and "psycopg" in done.stdout
    server.assert_runs("old")


def test_an_upgrade_that_does_not_start_is_undone_even_if_it_changed_the_historys_format(server):
    unit = server.unit.read_text()
    done = server.run("touch /run/refuse && systemd/install")
    assert done.returncode and "the earlier version is back" in done.stdout
    server.assert_runs("old")
    assert (server.unit.read_text(), (server.root / "run/started").read_text()) == (unit, "old\n")


@pytest.mark.parametrize("place", ["/root/python", "/home/me/python", "/opt/closed/python"])
def test_a_python_that_the_service_could_not_run_is_refused(server, place):
    (server.root / "opt/closed").mkdir(mode=0o700)
    done = server.run("systemd/install", python_at=place)
    assert done.returncode and place in done.stdout and "micromamba create" in done.stdout
    server.assert_runs("old")


def test_a_missing_python_is_explained(server):
    done = server.run("PYTHON=/bin/false systemd/install")
    assert done.returncode and f"needs Python {VERSION}" in done.stdout
    server.assert_runs("old")


@pytest.mark.parametrize("option", ["--remove", "--purge"])
def test_after_removal_a_gated_unit_fails_and_is_not_skipped(server, option):
    gated = server.unit.with_name("retrain.service")
    gated.write_text("[Service]\nExecCondition=/usr/local/bin/whitebox check nightly\n")
    done = server.run(f"systemd/install {option}")
    assert done.returncode == 0 and not server.venv.exists(), done.stdout
    assert server.run("/usr/local/bin/whitebox check nightly").returncode == 255
    assert "/etc/systemd/system/retrain.service" in done.stdout
    gated.unlink()
    assert server.run("systemd/install --purge && ! command -v whitebox").returncode == 0
