"""Real scripts, in the sandbox."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.monitoring import program
from tests.support.receiver import Receiver
from tests.support.scripts import GIB, MIB, real_round, script_workload
from tests.support.site import WHITEBOX, Site
from whitebox_daemon.forecast.verdict import judge
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.runner import Interrupted
from whitebox_daemon.values.resources import MEMORY, TIME
from whitebox_daemon.values.workload import Script, TrialLimits

READING = """
import csv, os, sys
rows = list(csv.DictReader(open(sys.argv[1])))
users, items = ({row[name] for row in rows} for name in ("user", "item"))
"""
LIMITS = TrialLimits(budget_seconds=600, memory_cap_bytes=160 * MIB)


@pytest.fixture(autouse=True)
def _bubblewrap():
    program("bwrap")


def saved(folder, frame):
    frame.to_csv(folder / "ratings.csv", index=False)
    return folder / "ratings.csv"


@pytest.fixture
def small(tmp_path):
    return saved(tmp_path, generate_ratings(600, 400, 12_000))


def tried(source, table, **settings):
    workload = script_workload(table.parent / "own", source, **settings)
    return real_round(workload, table, table.parent / "scratch")


def test_a_dense_frame_is_put_down_to_users_x_items(tmp_path):
    """LightFM 586, at its real width and height."""
    table = saved(tmp_path, generate_ratings(162_541, 59_047, 700_000))
    source = READING + "frame = b'1' * (8 * len(users) * len(items))"
    evidence, cost = tried(source, table, trials=dataclasses.replace(LIMITS, budget_seconds=None))
    assert "grows with users x items" in cost.reason
    assert cost.reason.startswith("train.py:5, frame = '***' * ")
    assert cost.of(MEMORY).expected == pytest.approx(71.5 * GIB, rel=0.1)
    assert cost.of(MEMORY).high >= 71.5 * GIB
    assert judge(cost, {MEMORY: 64 * GIB}) == "over"
    assert {trial.outcome for trial in evidence.trials if trial.ran_on == "sample"} == {"done"}


def test_scoring_every_pair_is_found_behind_a_training_that_fits(tmp_path):
    """Surprise 368: training is linear, and then all 134,632 x 4,629 pairs are scored."""
    table = saved(tmp_path, generate_ratings(134_632, 4629, 600_000))
    source = READING + "scores = [(user, item, 3.5) for user in users for item in items]"
    _, cost = tried(source, table, trials=dataclasses.replace(LIMITS, budget_seconds=None))
    assert cost.reason.startswith("train.py:5, scores = ")
    pair_bytes = -(-sys.getsizeof((1, 2, 3)) // 16) * 16 + 8  # Objects take multiples of 16.
    assert "grows with users x items" in cost.reason
    assert cost.of(MEMORY).expected == pytest.approx(134_632 * 4629 * pair_bytes, rel=0.1)


@pytest.mark.parametrize("stride", [2, 100])
def test_memory_follows_the_largest_raw_id(tmp_path, stride):
    """implicit 165. With the wider stride, no sample of the largest ids fits the cap."""
    frame = generate_ratings(3000, 4000, 60_000)
    frame["item"] *= stride
    source = READING + "factors = b'1' * (2048 * max(map(int, items)))"
    _, cost = tried(source, saved(tmp_path, frame), trials=LIMITS)
    assert cost.of(MEMORY).expected == pytest.approx(2048 * 4000 * stride + 35 * MIB, rel=0.25)
    assert cost.of(MEMORY).high > 2048 * 4000 * stride
    assert stride == 2 or "grows with the largest item id" in cost.reason


def test_trials_neither_publish_nor_post_and_see_the_tables_own_form(tmp_path):
    frame = generate_ratings(600, 400, 12_000).rename(columns={"user": "userId"})
    frame.to_csv(table := tmp_path / "ratings.tsv", sep="\t", index=False)
    with Receiver() as receiver:
        source = f"""
            import contextlib, os, sys, urllib.request
            header, *rows = open(sys.argv[1])
            assert header == "userId\\titem\\trating\\ttimestamp\\n"
            assert set(rows) <= set(open({str(table)!r}))
            assert (os.environ["WHITEBOX_TRIAL"], os.environ["RATINGS"]) == ("1", sys.argv[1])
            open("model", "w").write("new"), open(sys.argv[1] + ".cache", "w")
            with contextlib.suppress(OSError):
                urllib.request.urlopen({receiver.url!r}, b"1")
        """
        evidence, cost = tried(source, table, env={"RATINGS": "{ratings}"})
        assert not receiver.posts
    assert evidence.error is None
    assert judge(cost, {TIME: 600, MEMORY: GIB}) == "fits"
    assert os.listdir(tmp_path / "own") == ["train.py"]  # noqa: PTH208
    assert not [path for path in (tmp_path / "scratch").rglob("*") if path.is_file()]


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_script_that_reads_the_real_table_instead_is_unknown(small, sandbox):
    _, cost = tried(f"open({str(small)!r}).read()", small, sandbox=sandbox)
    assert "ignores its sample" in cost.reason
    assert judge(cost, {TIME: 600, MEMORY: GIB}) == "unknown"


def test_a_command_without_the_placeholder_never_runs_unconfined(small):
    workload = script_workload(small.parent, "open('ran', 'w')")
    workload = dataclasses.replace(workload, script=Script((sys.executable, "train.py"), False))
    _, cost = real_round(workload, small, small.parent / "scratch")
    assert "turn the sandbox on" in cost.reason
    assert not (small.parent / "ran").exists()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (
            "raise ValueError('unknown user ' + min(users))",
            "ValueError: unknown user ... (at train.py:5)",
        ),
        ("{}[min(users)]", "KeyError (at train.py:5)"),
        ("rows[0]['stars']", "KeyError: 'stars'"),
        ("import missing_library", "No module named 'missing_library'"),
        ("os.abort()", "Aborted"),
        ("raise ConnectionError('no registry')", "skip that step when WHITEBOX_TRIAL=1"),
    ],
)
def test_a_failing_script_is_unknown_with_its_error_and_no_id(tmp_path, source, reason):
    frame = generate_ratings(600, 400, 12_000)
    letters = str.maketrans("0123456789", "abcdefghij")
    frame["user"] = "private" + frame["user"].astype(str).str.translate(letters)
    evidence, cost = tried(READING + source, saved(tmp_path, frame))
    assert reason in cost.reason
    assert "private" not in repr(evidence)
    assert judge(cost, {TIME: 600, MEMORY: GIB}) == "unknown"


def test_a_script_that_only_a_tiny_sample_trips_is_still_forecast(small):
    evidence, cost = tried(READING + "assert len(rows) > 1500", small)
    assert evidence.error is None
    assert judge(cost, {TIME: 600, MEMORY: GIB}) == "fits"


def test_a_script_that_fails_on_more_data_is_unknown(small):
    _, cost = tried(READING + "assert len(rows) < 6000, 'overflow'", small)
    assert "overflow" in cost.reason
    assert cost.of(MEMORY) is None


def test_a_hanging_script_is_a_lower_bound(small):
    limits = TrialLimits(budget_seconds=1.5)
    evidence, cost = tried("import time; time.sleep(600)", small, trials=limits)
    assert [trial.outcome for trial in evidence.trials] == ["timed_out"]
    assert judge(cost, {TIME: 0.005}) == "over"
    assert judge(cost, {TIME: 3600}) == "unknown"


def test_a_script_gives_way(small):
    source = "import time; open('ran', 'w'); time.sleep(600)"
    workload = script_workload(small.parent, source, sandbox=False)
    ran = small.parent / "ran"
    with pytest.raises(Interrupted, match="a retrain"):
        real_round(
            workload,
            small,
            small.parent / "scratch",
            interrupted=lambda: ran.exists() and "a retrain",
        )


def test_several_fits_multiply_time_and_not_memory(small):
    workload = script_workload(small.parent, READING)
    evidence, one = real_round(workload, small, small.parent / "scratch")
    ten = predict(dataclasses.replace(workload, fits=10), evidence.table_shape, evidence)
    assert (ten.of(TIME), ten.of(MEMORY)) == (one.of(TIME).scaled(10), one.of(MEMORY))


def test_estimate_reaches_a_script(small):
    script_workload(small.parent, READING)
    words = ["estimate", small, "--max-memory", "1GiB", "--json", "--"]
    command = [*WHITEBOX, *words, sys.executable, "train.py", "{ratings}"]
    done = subprocess.run(command, cwd=small.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["verdict"] == "fits"


def estimated(table, source, *options, launcher=()):
    script_workload(table.parent, "import os, sys; open(sys.argv[1]).read()\n" + source)
    words = ["estimate", table, *options, "--json", "--", sys.executable, "-S", "train.py"]
    command = [*launcher, *WHITEBOX, *words, "{ratings}"]
    done = subprocess.run(command, cwd=table.parent, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_a_checkpoint_larger_than_the_quota_is_written_to_disk_and_fits(on_disk):
    source = f"""
assert os.statvfs(".").f_blocks == {os.statvfs(on_disk).f_blocks}
with open("checkpoint", "wb") as file:
    for _ in range(80):
        file.write(bytes(1 << 20))
"""
    table = saved(on_disk, generate_ratings(600, 400, 12_000))
    forecast = estimated(table, source, "--max-memory", "60MiB")
    assert forecast["verdict"] == "fits", forecast["reason"]
    assert not (on_disk / "checkpoint").exists()


def test_what_a_script_leaves_in_shared_memory_is_over_the_quota(small, in_memory):
    source = f"""
with open("{in_memory}/features", "wb") as file:
    for _ in range(120):
        file.write(bytes(1 << 20))
"""
    assert estimated(small, source, "--max-memory", "80MiB")["verdict"] == "over"
    assert not list(in_memory.iterdir())


def test_a_script_takes_as_long_as_its_cpu_limit_makes_it(small, tmp_path):
    """The cgroup is a folder of ours, which grants a twentieth of a core."""
    (tmp_path / "cgroup").mkdir()
    (tmp_path / "cgroup/cpu.max").write_text("5000 100000\n")
    mounts = psutil.disk_partitions(all=True)
    points = [each.mountpoint for each in mounts if each.fstype.startswith("cgroup")]
    binds = [word for point in points for word in ("--bind", tmp_path / "cgroup", point)]
    source = "import time\nwhile time.process_time() < 0.1: pass"
    launcher = ["bwrap", "--dev-bind", "/", "/", *binds]
    forecast = estimated(small, source, "--no-sandbox", launcher=launcher)
    assert forecast["time_seconds"]["expected"] > 1.5


@pytest.fixture
def other_python(tmp_path):
    """A bare virtualenv of another Python version: $WHITEBOX_OTHER_PYTHON, or any that is found."""
    minors = [minor for minor in range(8, 16) if minor != sys.version_info.minor]
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = [
        os.environ.get("WHITEBOX_OTHER_PYTHON"),
        *(path for minor in minors for path in pyenv.glob(f"versions/3.{minor}.*/bin/python")),
        *(shutil.which(f"python3.{minor}") for minor in minors),
    ]
    base = program(*(str(each) for each in found if each), "a second Python version")
    subprocess.run([base, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    return tmp_path / "venv/bin/python"


def test_a_script_runs_in_a_second_virtualenv_with_nothing_of_ours(tmp_path, other_python):
    checks = f"""
import importlib.util
assert sys.version_info[:2] != {sys.version_info[:2]} and sys.prefix == {str(tmp_path / "venv")!r}
assert not importlib.util.find_spec("whitebox_daemon") and not importlib.util.find_spec("numpy")
"""
    (tmp_path / "train.py").write_text(READING + checks)
    site = Site(tmp_path)
    command = [str(other_python), "train.py", "{ratings}"]
    own = {"table": "ratings", "command": command, "quota": {"memory": "1GiB"}}
    site.configure(workloads={"nightly": own})
    site.once()
    status = site.status()
    assert status["verdict"] == "fits", status["reason"]
