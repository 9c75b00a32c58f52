"""Loops are cut only where that is safe. The passes sleep, so their true time is known."""

import pytest

from tests.support.probed import probed
from whitebox_daemon.probe.ledger import EPOCHS

CUT = {
    "epochs": ("for epoch in range(1000): sleep(0.03)", 30),
    "a called epoch": ("def train(n): sleep(0.03)\nfor n in range(1, 1001): train(n)", 30),
    "a while loop": ("n = 0\nwhile n < 1000 and n != -1:\n  sleep(0.03)\n  n += 1", 30),
    "a progress bar": ("from tqdm import trange\nfor _ in trange(1000): sleep(0.03)", 30),
    "every tenth": (
        "for n in range(1000):\n  sleep(0.03)\n  if (n + 1) % 10 == 0: sleep(0.3)",
        60,
    ),
    "every tenth, elsewhere": (
        "def end(n):\n  if n % 10 == 0: sleep(0.3)\nfor n in range(1000):\n  sleep(0.03); end(n)",
        60,
    ),
    "every tenth, counted first": (
        "n = 0\nwhile n < 1000:\n  n += 1\n  sleep(0.03)\n  if n % 10 == 0: sleep(0.3)",
        60,
    ),
    "after a warm-up": ("for n in range(1000):\n  sleep(0.12 if n >= 500 else 0.03)", 75),
    "batches from a generator": (
        "def batches():\n  for n in range(0, 20_000, 2): yield n\n"
        "for batch in batches(): sleep(0.003)",
        30,
    ),
    "nested": ("for fold in range(20):\n  for n in range(100): sleep(0.03)", 60),
    "busiest users first": (
        "scores = []\nfor n in list(range(4000)):\n  sleep(0.01 if n < 400 else 0.004)\n"
        "  scores.append(n)\nprint(sum(scores) / len(scores))",
        18.4,
    ),
    "a list of losses": (
        "losses = []\nfor n in range(1000):\n  sleep(0.03)\n  losses.append(1.0)\n"
        "list(zip(range(1000), losses, strict=True))",
        30,
    ),
}


@pytest.mark.parametrize("name", CUT)
def test_the_time_that_is_cut_is_charged(tmp_path, name):
    source, seconds = CUT[name]
    result = probed(tmp_path, f"from time import sleep\n{source}")
    # Other load only ever lengthens a sleep.
    assert 0.75 * seconds < result.skipped < 1.5 * seconds
    assert not any(cut.may_stop_early for cut in result.cuts) or name == "a while loop"


WHOLE = {
    "a lookup": "for n in range(600):\n  sleep(0.001)\n  made[n] = n",
    "a filter": "kept = []\nfor n in range(600):\n  sleep(0.001)\n  kept.append(n)\nmade = kept",
    "a lookup elsewhere": (
        "def note(n): made[n] = bytes(2000)\nfor n in range(600):\n  sleep(0.001)\n  note(n)"
    ),
    "a generator's rows": (
        "def rows():\n  for n in range(600):\n    sleep(0.001)\n    yield n\nmade = list(rows())"
    ),
    "chunks": "for n in range(24):\n  sleep(0.025)\n  made[n] = b'x' * (1 << 20)",
    "settings": "for n in [1, 2, 3, 4, 5, 6]:\n  sleep(0.1)\n  made[n] = n",
    "a retry": "n = 0\nwhile n < 20:\n  sleep(0.025)\n  made[n] = n\n  if n < 0: n = 0\n  n += 1",
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_loop_that_builds_data_stays_whole(tmp_path, name):
    result = probed(tmp_path, f"from time import sleep\nmade = {{}}\n{WHOLE[name]}")
    assert not result.cuts


def test_a_loop_that_can_stop_early_is_charged_as_a_ceiling(tmp_path):
    source = """
        import time
        for epoch in range(500):
            time.sleep(0.03)
            if time.time() < 0:
                break
    """
    (cut,) = probed(tmp_path, source).cuts
    assert cut.may_stop_early and cut.seconds > 14


def test_at_the_lower_level_only_whole_epochs_are_cut(tmp_path):
    source = "import time\nfor user in list(range(100)): time.sleep(0.005)"
    assert probed(tmp_path, source).cuts and not probed(tmp_path, source, level=EPOCHS).cuts


WORK = """
import multiprocessing, subprocess, sys, time
def work(fold):
    for epoch in range(1000):
        time.sleep(0.03)
if __name__ == "__main__":
"""


@pytest.mark.parametrize(
    ("start", "seconds"),
    [
        ("multiprocessing.get_context('fork').Pool(2).map(work, range(4), 1)", 60),
        ("multiprocessing.get_context('spawn').Pool(2).map(work, range(4), 1)", 60),
        ("import joblib; joblib.Parallel(2)(joblib.delayed(work)(n) for n in range(4))", 60),
        (
            "for n in range(10): subprocess.run([sys.executable, '-c', 'import train; train.work(0)'])",  # noqa: E501
            300,
        ),
    ],
)
def test_skipped_time_comes_back_from_other_processes(tmp_path, start, seconds):
    assert 0.9 * seconds < probed(tmp_path, f"{WORK}    {start}").skipped < 1.6 * seconds
