"""Real commands on a real pseudo-terminal, and completion in an interactive bash."""

import contextlib
import json
import os
import pty
import re
import subprocess
import sys
import termios
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.site import WHITEBOX, Site
from tests.support.statuses import full_status
from whitebox_daemon.cli.render import forecast_text
from whitebox_daemon.cli.terminal import wrapped
from whitebox_daemon.values.cost import Step

ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "COLUMNS"}


def on_terminal(command, columns, typed="", **variables):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shown = b""
    with subprocess.Popen(command, env=ENVIRONMENT | variables, start_new_session=True, **streams):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
                if typed and shown.endswith(b"ready> "):
                    os.write(ours, typed.encode())
                    typed = ""
    os.close(ours)
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]|\r", "", shown.decode())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    workload = {"table": "ratings", "quota": {"memory": "1Gi", "time": "1h"}}
    site.configure(workloads=dict.fromkeys(["nightly", "weekly knn", "shop:als"], workload))
    (site.folder / "runs.csv").write_text("finished,time,memory\n2026-03-01,5m,1536Mi\n")
    site.record("--from", site.folder / "runs.csv")
    site.record("--time", "6m", "--memory", "1600M")
    site.once()
    return site


def command(site, *words):
    return [*WHITEBOX, *words, "--config", site.config_path]


def test_kubernetes_sizes_reach_the_history_from_config_options_and_files(site):
    runs = json.loads(site.command("runs", "nightly", "--json").stdout)["runs"]
    assert [run["memory_bytes"] for run in runs] == [1536 * 2**20, 1600 * 10**6]
    assert site.status()["quota"]["memory_bytes"] == 2**30


@pytest.mark.parametrize(("words", "columns"), [("status", 44), ("check nightly", 60)])
def test_a_terminal_gets_the_words_of_a_pipe_within_its_width(site, words, columns):
    shown = on_terminal(command(site, *words.split()), columns)
    done = site.command(*words.split(), env=ENVIRONMENT | {"COLUMNS": str(columns)})
    piped = done.stdout + done.stderr
    assert max(map(len, shown.splitlines())) <= columns < max(map(len, piped.splitlines()))
    assert re.sub(r"\S+ ago", "", shown).split() == re.sub(r"\S+ ago", "", piped).split()


def test_json_is_never_wrapped(site):
    shown = on_terminal(command(site, "status", "--json"), 40)
    assert json.loads(shown)["workloads"]["nightly"]["verdict"] == "over"
    assert shown.count("\n") == 1


def test_a_table_that_is_too_wide_becomes_blocks(site):
    wide, narrow = (on_terminal(command(site, "runs", "nightly"), n) for n in (120, 40))
    assert len(wide.splitlines()) == 3
    assert re.findall(r"(?m)^memory +(.*)", narrow) == ["1.5 GiB", "1.49 GiB"]
    assert max(map(len, narrow.splitlines())) <= 40


def test_wrapped_text_hangs_under_its_column_and_keeps_a_size_whole():
    assert wrapped("  remedy   Ask for a limit of at least 23.5 GiB of memory.", 44) == (
        "  remedy   Ask for a limit of at least\n           23.5 GiB of memory."
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab-1", max_size=12), max_size=40), st.integers(30, 100))
def test_wrapping_keeps_every_word_and_the_width(words, columns):
    line = " ".join(["why ", *words])
    assert wrapped(line, columns).split() == line.split()
    assert max(map(len, wrapped(line, columns).splitlines())) <= columns


def test_steps_stand_under_their_headings():
    forecast = full_status().forecast
    steps = (Step("train.py:12", forecast.cost.estimates, "model.fit(data)"),)
    text = forecast_text("svd", replace(forecast, cost=replace(forecast.cost, steps=steps)))
    assert re.findall(r"(?m)^  step.*", text) == [
        "  steps    wall time  peak memory  line         statement",
        "  step     33m20s     4 GiB        train.py:12  model.fit(data)",
    ]


def test_bash_completes_commands_options_workloads_and_files(site):
    config = f"--config {site.config_path}"
    completed = {
        "whitebox wha\t": "whitebox what-if",
        "whitebox check ni\t": "whitebox check nightly",
        "whitebox check nightly --sto\tat\t": "whitebox check nightly --stop-on at_risk",
        "whitebox status --history wee\t": r"whitebox status --history weekly\ knn",
        "whitebox runs shop:\t": "whitebox runs shop:als",
        "whitebox runs --config missing.yaml ni\t": "whitebox runs --config missing.yaml ni",
        f"whitebox refit {config} ni\t": f"whitebox refit {config} nightly",
        "whitebox estimate ratings.c\t--algorithm surprise.KNNBasi\t": (
            "whitebox estimate ratings.csv --algorithm surprise.KNNBasic"
        ),
        "whitebox retrain nightly -- cat runs.\t": "whitebox retrain nightly -- cat runs.csv",
    }
    # Each line is completed, and then turned into a comment, which the history keeps.
    typed = "".join(f"{keys}\x01#\n" for keys in completed)
    start = site.folder / "bashrc"
    start.write_text(f'cd {site.folder}; PS1="ready> "; eval "$(whitebox completion bash)"')
    on_terminal(
        ["bash", "--noprofile", "--rcfile", start, "-i"],
        200,
        f"{typed}exit\n",
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        WHITEBOX_CONFIG=str(site.config_path),
        HISTFILE=str(site.folder / "history"),
        INPUTRC="/dev/null",
    )
    lines = (site.folder / "history").read_text().splitlines()[:-1]
    assert [line.strip("# ") for line in lines] == list(completed.values())
