"""The gate and `status`, on what one real pass stored."""

import copy
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import time_machine

from tests.support.site import BASELINE, Site
from whitebox_daemon.cli import main


@pytest.fixture(scope="module")
def forecast_once():
    # Other users can't reach into pytest's own folders.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        site = Site(Path(folder))
        site.change("hopeless", **BASELINE | {"quota": {"time": "1ms"}})
        site.once()
        shutil.copy(site.database, site.folder / "saved")
        yield site


@pytest.fixture
def site(forecast_once):
    site = copy.copy(forecast_once)
    site.config = copy.deepcopy(site.config)
    site.configure()
    shutil.copyfile(site.folder / "saved", site.database)
    return site


@pytest.fixture
def run(site, capsys):
    def run(command, *words):
        try:
            code = main([command, "--config", str(site.config_path), *words])
        except SystemExit as exit:
            code = exit.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def verdict(run):
    return lambda name="nightly": "".join(run("check", name)[1:]).split(": ")[1]


def test_exit_codes(run):
    code, out, err = run("check", "nightly", "--stop-on", "unknown", "--stop-on", "at_risk")
    assert (code, err) == (0, "") and out.startswith("nightly: fits: ")
    assert run("check", "hopeless")[0] == 1
    assert run("check", "hopeless", "--over-exit-code", "99")[0] == 99


@pytest.mark.parametrize(
    "words", [[], ["nigthly"], ["nightly", "--nope"], ["hopeless", "--over-exit-code", "255"]]
)
def test_bad_usage_is_a_fault(run, words):
    code, _, err = run("check", *words)
    assert code == 255 and err.count("\n") == 1


def test_a_bad_config_or_history_is_a_fault(site, run):
    site.database.write_bytes(b"not a database" * 99)
    assert run("check", "nightly")[0] == 255
    site.config_path.write_text("workloads: [")
    assert run("check", "nightly")[0] == 255


def test_with_no_history_it_goes_ahead_says_so_and_creates_nothing(site, run):
    site.configure(state_dir="elsewhere")
    code, out, err = run("check", "nightly")
    assert (code, out) == (0, "") and "unknown: There is no forecast yet" in err
    assert run("check", "nightly", "--stop-on", "unknown")[0] == 1
    assert json.loads(run("status", "--json")[1])["workloads"]["nightly"]["time_seconds"] is None
    assert not (site.folder / "elsewhere").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"params": {"bsl_options": {"n_epochs": 99}}},
        {"algorithm": "surprise.SVD"},
        {"fits": 50},
        {"env": {"OMP_NUM_THREADS": "64"}},
        {"python": "/usr/bin/python3"},
    ],
)
def test_a_forecast_made_for_other_settings_is_unknown(site, verdict, change):
    for name in ("nightly", "hopeless"):
        site.change(name, **change)
        assert verdict(name) == "unknown"


def test_only_settings_that_change_the_ratings_make_it_another_table(site, verdict):
    site.configure(tables={"ratings": {"path": "./ratings.csv", "poll": "1h"}})
    assert verdict() == "fits"
    site.configure(tables={"ratings": {"path": "ratings.csv", "columns": {"user": 2, "item": 1}}})
    assert verdict() == "unknown"


def test_a_new_quota_counts_before_any_reload(site, run, verdict):
    memory = json.loads(run("status", "--json")[1])["workloads"]["nightly"]["memory_bytes"]
    site.change(quota={"memory": f"{memory['high'] - 1}B"})
    assert run("check", "nightly")[0] == 0 and verdict() == "at_risk"
    assert run("check", "nightly", "--stop-on", "at_risk")[0] == 1
    site.change(quota={"memory": f"{memory['expected'] - 1}B"})
    assert verdict() == "over"


@pytest.mark.parametrize(("hours", "expected"), [(23, "fits"), (25, "unknown"), (-1, "unknown")])
def test_a_stale_over_stays_and_a_stale_fits_does_not(run, verdict, hours, expected):
    with time_machine.travel(time.time() + hours * 3600):
        assert (verdict(), verdict("hopeless")) == (expected, "over")
        status = json.loads(run("status", "--json")[1])["workloads"]["nightly"]
    assert (status["verdict"], status["stale"]) == (expected, expected == "unknown")


def test_another_schedule_counts_at_once(site, run):
    def next_run():
        return json.loads(run("status", "--json")[1])["workloads"]["nightly"]["next_run_seconds"]

    assert next_run() is None
    site.change("nightly", schedule="@monthly")
    assert 0 < next_run() - time.time() < 32 * 86400


def test_a_table_that_is_gone_or_takes_too_long_to_count_is_unknown(tmp_path):
    site = Site(tmp_path)
    site.change("hopeless", **BASELINE | {"quota": {"time": "1ms"}})
    site.once()
    site.grow(40)
    done = site.command("check", "nightly", "--wait", "1ms")
    assert done.returncode == 0 and "unknown" in done.stderr and "longer --wait" in done.stderr
    site.table.unlink()
    assert (site.verdict(), site.verdict("hopeless")) == ("unknown", "over")
    assert "no such file" in site.command("check", "nightly").stderr


def test_a_kill_counts_before_the_daemon_has_seen_it(run, verdict):
    assert run("record", "nightly", "--outcome", "killed", "--time", "3s")[0] == 0
    assert verdict() == "at_risk"
    assert run("record", "nightly", "--outcome", "out_of_memory", "--memory", "5GiB")[0] == 0
    assert verdict() == "over"


def test_status_reads_at_a_glance(run):
    code, out, _ = run("status")
    assert code == 0 and "FITS  nightly" in out and "OVER  hopeless" in out and "checked" in out
    assert run("status", "--history", "hopeless")[1].split()[-1] == "over"


@pytest.mark.parametrize("words", [["check", "nightly"], ["status"], ["run", "--help"]])
def test_quick_commands_import_nothing_heavy(site, words):
    site.change("hopeless", schedule="@daily")
    done = site.command(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "argparse" in imported
    assert not imported & {"numpy", "pandas", "sqlite_utils", "apscheduler", "psutil", "ssl"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
@pytest.mark.parametrize("may_write", [True, False])
def test_another_user_of_the_group_can_check_and_record(site, may_write):
    # The first round loads the modules, which may be installed where others can't read them.
    program = """
import os
from whitebox_daemon.cli import main
os.setgroups([os.getegid()])
for user in (0, 65534):
    os.setgid(user); os.setuid(user)
    print(main(["check", "hopeless"]), main(["record", "nightly", "--time", "2s"]))
"""
    site.database.chmod(0o660 if may_write else 0o640)
    env = os.environ | {"WHITEBOX_CONFIG": str(site.config_path)}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.stdout.split()[-2:] == ["1", "0" if may_write else "2"], done.stderr
    assert may_write or "needs write access" in done.stderr
    assert {path.stat().st_uid for path in site.state.iterdir()} == {0}
