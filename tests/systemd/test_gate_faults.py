"""Only `over` may skip a retrain. systemd skips one on any exit code from 1 to 254."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.monitoring import ROOT
from tests.support.site import BASELINE, WHITEBOX, Site

BREAKAGES = {
    "uninstalled": None,
    "no interpreter": "#!/nowhere/python3.11\n",
    "no package": f"#!{sys.executable}\nimport whitebox_daemon_that_is_gone\n",
    "no standard library": f"#!/bin/sh\nPYTHONHOME=/nowhere exec {sys.executable} -c pass\n",
    "killed": "#!/bin/sh\nkill -KILL $$\n",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.configure(workloads={"nightly-svd": BASELINE | {"quota": {"time": "1ms"}}})
    site.once()
    site.change("new", **BASELINE)
    return site


@pytest.fixture
def program(tmp_path):
    path = tmp_path / "program"
    path.write_text(f'#!/bin/sh\nexec {shlex.join(WHITEBOX)} "$@"\n')
    path.chmod(0o755)
    return path


@pytest.fixture
def command(program):
    """What the installer puts at /usr/local/bin/whitebox."""
    path = program.with_name("whitebox")
    text = (ROOT / "systemd/whitebox").read_text()
    path.write_text(text.replace("/opt/whitebox/venv/bin/whitebox", str(program)))
    path.chmod(0o755)
    return path


def example_condition(site, program, workload="nightly-svd"):
    unit = (ROOT / "systemd/examples/retrain.service").read_text()
    [line] = re.findall(r"^ExecCondition=(.*)", unit, re.MULTILINE)
    line = line.replace("/usr/local/bin/whitebox", str(program)).replace("nightly-svd", workload)
    return shlex.split(line.replace("/etc/whitebox/config.yaml", str(site.config_path)))


def exit_code(*words, **options):
    try:
        return subprocess.run(words, **options).returncode
    except FileNotFoundError:
        return 203  # systemd's own, for a command that it can't start.


def break_(program, how):
    if BREAKAGES[how]:
        program.write_text(BREAKAGES[how])
    else:
        program.unlink()


def test_the_example_unit_skips_what_is_over_and_nothing_else(site, program):
    assert exit_code(*example_condition(site, program)) == 1
    assert exit_code(*example_condition(site, program, "new")) == 0
    assert exit_code(*example_condition(site, program, "misspelt")) == 255


@pytest.mark.parametrize("how", BREAKAGES)
def test_the_example_unit_fails_when_the_gate_cannot_start(site, program, how):
    break_(program, how)
    assert exit_code(*example_condition(site, program)) == 255


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("new", 0),
        ("nightly-svd", 1),
        ("-- nightly-svd", 1),
        ("nightly-svd --over-exit-code 7", 7),
        ("--over-exit-code=99 nightly-svd", 99),
        ("new --stop-on unknown", 1),
        ("nightly-svd --over-exit-code 0", 255),
        ("misspelt", 255),
    ],
)
def test_the_installed_command_keeps_the_gates_exit_codes(site, command, words, code):
    assert exit_code(command, "check", "--config", site.config_path, *words.split()) == code


@pytest.mark.parametrize("how", BREAKAGES)
def test_the_installed_command_answers_for_a_broken_program(program, command, how, capfd):
    break_(program, how)
    assert exit_code(command, "check", "nightly-svd") == 255
    assert "the gate is broken or not installed" in capfd.readouterr().err
    assert exit_code(command, "retrain", "nightly-svd", "--", "sh", "-c", "exit 42") == 42
    assert "not recorded" in capfd.readouterr().err


@pytest.mark.parametrize("module", ["cli/check", "cli/common_options", "values/errors"])
@pytest.mark.parametrize("damage", ["import a_library_that_is_gone", "raise SystemExit(1)", "def"])
def test_a_damaged_module_is_a_fault_and_not_over(tmp_path, module, damage):
    for folder in ("cli", "values"):
        shutil.copytree(ROOT / "whitebox_daemon" / folder, tmp_path / "whitebox_daemon" / folder)
    for name in ("__init__.py", "__main__.py"):
        shutil.copy(ROOT / "whitebox_daemon" / name, tmp_path / "whitebox_daemon")
    (tmp_path / "whitebox_daemon" / f"{module}.py").write_text(damage)
    assert exit_code(*WHITEBOX, "check", "nightly", cwd=tmp_path) == 255


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("check new >&-", 0),
        ("check new 2>/dev/full", 255),
        ("check misspelt 2>/dev/full", 255),
        ("--config elsewhere check new", 255),
    ],
)
def test_broken_output_or_misplaced_options_never_skip(site, line, code):
    script = f"WHITEBOX_CONFIG={site.config_path} {shlex.join(WHITEBOX)} {line}"
    assert exit_code("sh", "-c", script) == code
