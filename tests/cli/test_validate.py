import sys

import pytest

from tests.support.site import BASELINE, Site
from whitebox_daemon.cli import main


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    (tmp_path / "train.py").write_text("open('trained', 'w')")
    site.change(
        "own", table="ratings", command=[sys.executable, "train.py", "{ratings}"], sandbox=False
    )
    return site


def test_a_sound_config_is_valid_and_nothing_is_trained_or_stored(site, capsys):
    site.configure(notifiers=[{"type": "webhook", "url": {"credential": "only_in_the_unit"}}])
    assert main(["validate", "--config", str(site.config_path)]) == 0
    assert "is valid" in capsys.readouterr().out
    assert {path.name for path in site.folder.iterdir()} == {
        "config.yaml",
        "ratings.csv",
        "train.py",
    }


def test_each_fault_is_one_line_naming_its_key(site, capsys):
    site.config["tables"] |= {
        "gone": {"path": "gone.csv"},
        "misnamed": {"path": "ratings.csv", "columns": {"user": "customer"}},
    }
    site.change(python="no/python")
    site.change("lost", **BASELINE, folder="no-folder")
    site.change("own", command=[sys.executable, "trian.py"])
    site.change("absent", table="ratings", command=["no-such-program"])
    site.configure(
        state_dir="ratings.csv/state",
        notifiers=[{"type": "webhook", "url": {"env": "WHITEBOX_TEST_UNSET"}}],
        tls={"cert_file": "no.crt", "key_file": "no.key"},
    )
    assert main(["validate", "--config", str(site.config_path)]) == 2
    assert {line.split(": ")[2] for line in capsys.readouterr().err.splitlines()} == {
        "state_dir",
        "tables.gone.path",
        "tables.misnamed.path",
        "workloads.nightly.python",
        "workloads.lost.folder",
        "workloads.own.command",
        "workloads.absent.command",
        "notifiers[0].url",
        "tls",
    }


def test_a_job_that_no_sample_can_reach_is_named(tmp_path):
    site = Site(tmp_path)
    site.configure(
        tables={
            "ratings": {"path": "ratings.csv"},
            "served": {"url": f"postgresql:///shop?host={tmp_path}", "table": "ratings"},
        },
        workloads={
            "sound": {"table": "ratings", "command": ["true"]},
            "unconfined": {"table": "ratings", "command": ["true"], "sandbox": False},
            "remote": {"table": "served", "command": ["true"]},
        },
    )
    done = site.command("validate")
    assert done.returncode != 0
    assert "workloads.sound" not in done.stderr
    assert "workloads.unconfined.command: without the sandbox" in done.stderr
    assert "workloads.remote.command: the job's table is on a server" in done.stderr
