import contextlib
import os
import pty
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from tests.support.memory import HOLDERS, START_METHODS, WORKERS
from tests.support.monitoring import eventually, program
from tests.support.scripts import MIB
from tests.support.site import WHITEBOX, Site, is_alive
from whitebox_daemon.execution.obstacles import retrain_is_running
from whitebox_daemon.history.reader import reading
from whitebox_daemon.values.resources import CPU, MEMORY, TIME

COUNTING = """
    import os, signal, sys, time
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, lambda number, frame: os.write(1, b"%d\\n" % number))
    signal.signal(signal.SIGUSR2, lambda *_: sys.exit(0))
    print("ready", flush=True)
    while True:
        time.sleep(0.01)
"""


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def python(source):
    return [sys.executable, "-S", "-c", textwrap.dedent(source)]


def runs(site):
    with reading(site.state) as history:
        return history.real_runs("nightly")


@contextlib.contextmanager
def retraining(site, command, launcher=(), **options):
    words = [*launcher, *WHITEBOX, "retrain", "nightly", "--config", site.config_path, "--"]
    # A shell's background job ignores SIGINT, and one under nohup SIGHUP. Children inherit that.
    with subprocess.Popen(
        ["env", "--default-signal", *words, *command],
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=not launcher,
        **options,
    ) as wrapper:
        try:
            assert wrapper.stdout.readline() == "ready\n"
            yield wrapper
        finally:
            wrapper.kill()


def test_input_output_arguments_environment_and_exit_code_pass_through(site):
    script = 'cat; echo "$@" "$PGPASSWORD" "${WHITEBOX_TRIAL-real}"; echo warning >&2; exit 7'
    done = site.command(
        *("retrain", "nightly", "--", "sh", "-c", script, "sh", "--", "--config", "--help"),
        input="fed\n",
        env=os.environ | {"PGPASSWORD": "made-up"},
    )
    assert (done.returncode, done.stdout) == (7, "fed\n-- --config --help made-up real\n")
    assert done.stderr.startswith("warning\nwhitebox: recorded nightly: failed")
    assert [run.outcome for run in runs(site)] == ["failed"]


def test_the_whole_tree_is_recorded_beside_the_forecast_made_before(site):
    site.once()
    before = site.status()
    source = """
        import os, time
        shared = b"1" * (60 << 20)
        read, write = os.pipe()
        children = [os.fork() or None]
        if children[0]:
            children.append(os.fork() or None)
        own = b"1" * (50 << 20)
        while time.process_time() < 0.3:
            pass
        os.close(write), os.read(read, 1)
        time.sleep(1.5)
        if all(children):
            os.wait(), os.wait()
    """
    assert site.command("retrain", "nightly", "--", *python(source)).returncode == 0
    (run,) = runs(site)
    assert run.outcome == "succeeded"
    assert run.used.get(MEMORY) == pytest.approx((60 + 3 * 50 + 10) * MIB, rel=0.05)
    assert run.used.get(CPU) >= 0.9
    assert run.used.get(TIME) >= 1.8
    assert run.predicted.get(MEMORY).expected == pytest.approx(before["memory_bytes"]["expected"])
    assert run.shape.ratings == before["table"]["ratings"]


def test_our_own_memory_is_not_counted(site):
    site.command("retrain", "nightly", "--", "sleep", "0.5")
    assert runs(site)[0].used[MEMORY] < 8 * MIB


@pytest.mark.parametrize(
    ("command", "code", "outcome"),
    [
        (["sh", "-c", "kill -KILL $$"], 137, {"killed", "out_of_memory"}),
        (["sh", "-c", "kill -SEGV $$"], 139, {"failed"}),
        (["timeout", "0.05", "sleep", "600"], 124, {"timed_out"}),
        (["/missing/train"], 127, {"failed"}),
    ],
)
def test_each_ending_has_a_shells_code_and_its_outcome(site, command, code, outcome):
    assert site.command("retrain", "nightly", "--", *command, cwd=site.folder).returncode == code
    assert runs(site)[0].outcome in outcome


@pytest.mark.parametrize("holder", HOLDERS)
def test_memory_outside_the_heap_is_recorded_once(site, in_memory, holder):
    command = [*python(HOLDERS[holder]), "120", in_memory, "0.3"]
    assert site.command("retrain", "nightly", "--", *command).returncode == 0
    assert 120 * MIB < runs(site)[0].used[MEMORY] < 160 * MIB


def test_a_quick_write_over_last_nights_tmpfs_file_is_recorded(site, in_memory):
    for _ in range(2):
        site.command(
            "retrain", "nightly", "--", "sh", "-c", f"head -c 99M /dev/zero >{in_memory}/a"
        )
    assert [99 * MIB < run.used.get(MEMORY) < 130 * MIB for run in runs(site)] == [True, True]


def test_a_neighbours_shared_memory_is_not_recorded(site, in_memory):
    (in_memory / "earlier").write_bytes(bytes(100 * MIB))
    source = f"""
        import mmap, time
        file = open("{in_memory}/earlier", "r+b")
        mapped = mmap.mmap(file.fileno(), 0)
        mapped[::4096]
        print("ready", flush=True), input(), time.sleep(0.3)
    """
    with retraining(site, python(source), stdin=subprocess.PIPE) as wrapper:
        (in_memory / "meanwhile").write_bytes(bytes(100 * MIB))
        wrapper.communicate("go on\n")
    assert runs(site)[0].used[MEMORY] < 30 * MIB


@pytest.mark.parametrize("method", START_METHODS)
def test_workers_are_summed_however_they_are_started(site, method):
    (site.folder / "train.py").write_text(WORKERS)
    command = [sys.executable, site.folder / "train.py", method]
    assert site.command("retrain", "nightly", "--", *command).returncode == 0
    assert 180 * MIB < runs(site)[0].used[MEMORY] < 280 * MIB


@pytest.mark.parametrize(
    ("ending", "counted", "outcome"),
    [
        ("exit 1", 1, "failed"),
        ("kill -KILL $$", 1, "out_of_memory"),
        ("kill -KILL $$", 0, "killed"),
    ],
)
def test_the_oom_killer_is_blamed_only_for_its_own_kind_of_death(site, ending, counted, outcome):
    """The kernel's counter is a file of ours here, and no cgroup is in sight."""
    counter = site.folder / "vmstat"
    counter.write_text("oom_kill 0\n")
    mocked = [
        "--dev-bind",
        "/",
        "/",
        "--bind",
        counter,
        "/proc/vmstat",
        "--tmpfs",
        "/sys/fs/cgroup",
    ]
    words = [*WHITEBOX, "retrain", "nightly", "--config", site.config_path, "--", "sh", "-c"]
    script = f"echo oom_kill {counted} > {counter}; {ending}"
    subprocess.run([program("bwrap"), *mocked, *words, script])
    assert runs(site)[0].outcome == outcome


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_each_signal_arrives_once_whether_sent_to_us_or_to_the_job(site, kill):
    with retraining(site, python(COUNTING)) as wrapper:
        eventually(lambda: len(psutil.Process(wrapper.pid).children()) == 2)
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGTERM):
            helpers = psutil.Process(wrapper.pid).children()
            kill(wrapper.pid, number)
            assert wrapper.stdout.readline() == f"{number}\n"
            if kill is os.killpg:
                eventually(lambda: set(psutil.Process(wrapper.pid).children()) - set(helpers))  # noqa: B023
        wrapper.send_signal(signal.SIGUSR2)
        assert (wrapper.stdout.read(), wrapper.wait()) == ("", 0)
    # It left politely, but only because it was told to.
    assert runs(site)[0].outcome == "killed"


def test_we_die_of_the_signal_that_ends_the_retrain_after_recording_it(site):
    with retraining(site, ["sh", "-c", "echo ready; exec sleep 600"]) as wrapper:
        assert retrain_is_running(site.state)
        wrapper.terminate()
        assert wrapper.wait() == -signal.SIGTERM
    assert runs(site)[0].outcome == "killed"
    assert not retrain_is_running(site.state)


def test_ctrl_c_on_a_terminal_is_no_kill(site):
    keyboard, terminal = pty.openpty()
    command = ["sh", "-c", "echo ready; read line; echo $line; exec sleep 600"]
    with retraining(site, command, ["setsid", "--ctty"], stdin=terminal) as wrapper:
        os.write(keyboard, b"typed\n")
        assert wrapper.stdout.readline() == "typed\n"
        os.write(keyboard, b"\x03")
        assert wrapper.wait() == -signal.SIGINT
    os.close(keyboard), os.close(terminal)
    assert runs(site)[0].outcome == "failed"


def test_kill_9_reaches_the_retrain_and_frees_the_trials(site):
    with retraining(site, ["sh", "-c", "echo ready; exec sleep 600"]) as wrapper:
        family = psutil.Process(wrapper.pid).children()
    eventually(lambda: not any(map(is_alive, family)) and not retrain_is_running(site.state))


@pytest.mark.parametrize("fault", ["config", "workload", "folder", "database", "late"])
def test_a_failure_to_record_never_fails_the_retrain(site, fault):
    script = "echo trained"
    if fault == "config":
        site.config_path.write_text("tables: [")
    elif fault == "workload":
        site.configure(workloads={})
    elif fault == "folder":
        site.state.touch()
    elif fault == "database":
        site.state.mkdir()
        site.database.write_text("not a database" * 100)
    else:
        script += "; rm -r state; touch state"
    done = site.command("retrain", "nightly", "--", "sh", "-c", script, cwd=site.folder)
    assert (done.returncode, done.stdout) == (0, "trained\n")
    assert done.stderr.startswith("whitebox: this retrain is not recorded: ")
    assert done.stderr.count("\n") == 1


def test_a_missing_command_is_bad_usage(site):
    done = site.command("retrain", "nightly")
    assert (done.returncode, "-- python train.py" in done.stderr) == (2, True)
