import os
import subprocess
import sys
import textwrap

import psutil
import pytest

from tests.support.monitoring import eventually
from tests.support.scripts import GIB, MIB
from tests.support.site import is_alive
from whitebox_daemon.execution import environment, process

# A child in a new session, and a grandchild whose parent is gone: both are out of a group's reach.
ESCAPING = """
    import os, time
    def stay():
        with open("pids", "a") as file:
            print(os.getpid(), file=file)
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            if os.fork():
                os._exit(0)
        stay()
        time.sleep(600)
    stay()
    while not os.path.exists("end"):
        time.sleep(0.01)
"""


def python(source):
    return [sys.executable, "-S", "-c", textwrap.dedent(source)]


def run(command, folder, *, env=None, **limits):
    with process.start(command, env=env or {}, folder=None, scratch=folder) as running:
        return running.wait(**{"seconds": 120, "memory_bytes": GIB, **limits})


def escaped(folder):
    pids = eventually(lambda: len(found := (folder / "pids").read_text().split()) == 3 and found)
    return [psutil.Process(int(pid)) for pid in pids]


def test_the_peak_is_the_trials_own_however_brief_and_however_large_we_are(tmp_path):
    ours = b"1" * (200 * MIB)
    finished = run(python("b'1' * (60 << 20)"), tmp_path)
    assert (finished.outcome, finished.error) == ("done", None)
    assert 60 * MIB < finished.peak_bytes < 80 * MIB < len(ours)


def test_a_tree_is_summed_with_shared_pages_counted_once(tmp_path):
    source = """
        import os, time
        shared = b"1" * (80 << 20)
        os.fork(), os.fork()
        own = b"1" * (25 << 20)
        time.sleep(600)
    """
    assert run(python(source), tmp_path, memory_bytes=170 * MIB).outcome == "out_of_memory"
    finished = run(python(source), tmp_path, memory_bytes=220 * MIB, seconds=2)
    assert finished.outcome == "timed_out"


def test_starting_programs_does_not_count_a_parents_memory_twice(tmp_path):
    source = """
        import subprocess
        kept = b"1" * (100 << 20)
        for _ in range(300):
            subprocess.run(["true"])
    """
    assert run(python(source), tmp_path).peak_bytes < 130 * MIB


def test_cpu_time_includes_orphans(tmp_path):
    source = """
        import os, time
        read, write = os.pipe()
        if os.fork() == 0:
            if os.fork() == 0:
                while time.process_time() < 0.3:
                    pass
            os._exit(0)
        os.close(write)
        os.read(read, 1)
    """
    assert run(python(source), tmp_path).cpu_seconds >= 0.3


@pytest.mark.parametrize("ending", ["done", "timed_out", "interrupted", "abandoned"])
def test_no_descendant_outlives_a_trial(tmp_path, ending):
    with process.start(python(ESCAPING), env={}, folder=tmp_path, scratch=tmp_path) as running:
        family = escaped(tmp_path)
        if ending == "done":
            (tmp_path / "end").touch()
        if ending != "abandoned":
            finished = running.wait(
                seconds=0.1 if ending == "timed_out" else 120,
                memory_bytes=GIB,
                interrupted=lambda: "a retrain is running" if ending == "interrupted" else None,
            )
            assert finished.outcome == ending
    eventually(lambda: not any(map(is_alive, family)))


def test_trials_die_with_a_daemon_that_is_killed(tmp_path):
    source = f"""
        from whitebox_daemon.execution import process
        with process.start({python(ESCAPING)!r}, env={{}}, folder=".", scratch=".") as running:
            running.wait(seconds=600, memory_bytes=1 << 30)
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(source)], cwd=tmp_path) as daemon:
        try:
            family = escaped(tmp_path)
        finally:
            daemon.kill()
    eventually(lambda: not any(map(is_alive, family)))


def test_a_trial_that_keeps_forking_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "MAX_PROCESSES", 20)
    command = ["sh", "-c", "for i in $(seq 60); do sleep 600 & echo $! >> pids; done; wait"]
    finished = run(command, tmp_path)
    assert (finished.outcome, finished.error) == ("failed", "it started more than 20 processes")
    eventually(lambda: not any(map(psutil.pid_exists, map(int, (tmp_path / "pids").open()))))


def test_a_flood_of_output_is_neither_kept_nor_blocked(tmp_path):
    source = """
        import os, sys
        for _ in range(50):
            os.write(1, b"o" * (1 << 20)), os.write(2, b"\\xff" * (1 << 20))
        sys.exit("\\nthe \\x1b[31mlast line")
    """
    finished = run(python(source), tmp_path)
    assert finished.stderr.endswith("\nthe \x1b[31mlast line\n")
    assert finished.error == "it exited with code 1"
    assert len(finished.stderr) < 10_000
    assert not list(tmp_path.iterdir())


def test_an_endless_flood_still_times_out(tmp_path):
    assert run(["sh", "-c", "yes >&2"], tmp_path, seconds=0.2).outcome == "timed_out"


@pytest.mark.parametrize(
    ("command", "outcome", "error"),
    [
        (["sh", "-c", "kill -SEGV $$"], "failed", "Segmentation fault"),
        (["sh", "-c", "kill -KILL $$"], "interrupted", "killed from outside, far below"),
        (["sh", "-c", "kill 0"], "failed", "Terminated"),
        (["sh", "-c", "exit 3"], "failed", "exited with code 3"),
        (["/missing/python"], "failed", "exited with code 127"),
        (["sh", "-c", "kill $PPID; sleep 600"], "interrupted", "stopped from outside"),
        (["sh", "-c", "kill -KILL $PPID; exec sleep 600"], "interrupted", "stopped from outside"),
    ],
)
def test_each_way_of_dying_is_named(tmp_path, command, outcome, error):
    finished = run(command, tmp_path)
    assert finished.outcome == outcome
    assert error in finished.error


def test_a_kill_from_outside_near_the_cap_is_put_down_to_memory(tmp_path):
    command = python("import os; kept = b'1' * (200 << 20); os.kill(os.getpid(), 9)")
    assert run(command, tmp_path, memory_bytes=220 * MIB).outcome == "out_of_memory"


def test_a_traceback_keeps_its_start_however_long_its_message(tmp_path):
    finished = run(
        python("import os; os.write(2, b'x' * 99_999); exec('raise KeyError(\"7\" * 999_999)')"),
        tmp_path,
    )
    assert 'Traceback (most recent call last):\n  File "<string>", line 1' in finished.stderr
    assert "\nKeyError: '777" in finished.stderr
    assert len(finished.stderr) < 100_000


def test_a_line_reaches_a_started_trial_and_is_no_fault_for_a_dead_one(tmp_path):
    for script, error in (
        ("read line; test $line = hello && exit 5", "code 5"),
        ("exit 4", "code 4"),
    ):
        with process.start(
            ["sh", "-c", script], env={}, folder=None, scratch=tmp_path, stdin=True
        ) as running:
            running.send("hello" if "read" in script else "x" * MIB)
            assert error in running.wait(seconds=120, memory_bytes=GIB).error


def test_a_trial_is_the_oom_killers_first_choice_and_leaves_no_core_file(tmp_path):
    finished = run(["sh", "-c", "cat /proc/self/oom_score_adj >&2; ulimit -c >&2"], tmp_path)
    assert finished.stderr.split() == ["1000", "0"]


def test_the_environment_is_ours_without_secrets_plus_the_workloads(tmp_path, monkeypatch):
    hidden = {
        **dict.fromkeys(["PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN", "MYSQL_PWD"], "x"),
        **dict.fromkeys(["NOTIFY_SOCKET", "CREDENTIALS_DIRECTORY", "WATCHDOG_USEC"], "x"),
        "DATABASE_URL": "postgresql://reco:hunter2@db/ratings",
        "NAMED_IN_THE_CONFIG": "x",
    }
    kept = {"OMP_NUM_THREADS": "3", "TOKENIZERS_PARALLELISM": "false", "PWD": str(tmp_path)}
    for name, value in (hidden | kept).items():
        monkeypatch.setenv(name, value)
    environment.withhold(["NAMED_IN_THE_CONFIG"])
    own = {"OWN_TOKEN": "given", "PYTHONHOME": "/breaks/our/own/interpreter"}
    run(["sh", "-c", "env -0 > env"], tmp_path, env=own)
    seen = dict(each.split("=", 1) for each in (tmp_path / "env").read_text().split("\0")[:-1])
    assert not seen.keys() & hidden.keys()
    assert (kept | own | {"WHITEBOX_TRIAL": "1"}).items() <= seen.items()


def test_trials_leave_no_files_open(tmp_path):
    before = psutil.Process(os.getpid()).num_fds()
    for _ in range(3):
        run(["true"], tmp_path)
    assert psutil.Process(os.getpid()).num_fds() <= before
