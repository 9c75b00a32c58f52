"""A job under the probe behaves as it does without it."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.monitoring import other_python
from tests.support.probed import probed
from whitebox_daemon.probe import ledger

ABOUT_ITSELF = '''
"""A docstring."""
from __future__ import annotations
import sys, time
print(__doc__, __name__, __file__, __spec__ and __spec__.name, sys.argv, sys.path)
class Table:
    for size in range(3): pass
count, seen = 0.5, []
while count <= 3:
    count += 1
    seen.append(count)
for n, letter in enumerate("abc"):
    if "%s" % n == "1": break
else:
    n = None
print(Table.size, count, seen, n)
for epoch in range(EPOCHS): time.sleep(0.03)
'''


@pytest.mark.parametrize("command", [["train.py", "x"], ["-m", "train"], ["-c", "import train"]])
def test_however_it_is_started(tmp_path, command):
    result = probed(tmp_path, ABOUT_ITSELF.replace("EPOCHS", "300"), command=command)
    assert result.cuts and not (tmp_path / "__pycache__").exists()
    (tmp_path / "train.py").write_text(ABOUT_ITSELF.replace("EPOCHS", "0"))
    plain = subprocess.check_output([sys.executable, *command], cwd=tmp_path, text=True)
    assert result.output == plain.strip()


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.15"])
def test_under_other_pythons(tmp_path, version):
    result = probed(tmp_path, ABOUT_ITSELF.replace("EPOCHS", "300"), python=other_python(version))
    assert result.skipped > 8 and result.output.endswith("2 3.5 [1.5, 2.5, 3.5] 1")
    assert result.readings


def test_a_function_that_numba_compiles_is_left_alone(tmp_path):
    source = """
        import numba
        @numba.njit
        def total(count):
            found = 0
            for n in range(count):
                found += n
            return found
        print(total(5))
    """
    assert probed(tmp_path, source).output == "10"


def test_an_installed_framework_has_its_epochs_cut_and_no_other_loop(tmp_path, monkeypatch):
    library = tmp_path / "site-packages"
    library.mkdir()
    loop = "import time\ndef fit(count):\n  for {} in range(count): time.sleep(0.03)"
    (library / "trainer.py").write_text(loop.format("epoch_index"))
    (library / "solver.py").write_text(loop.format("attempt"))
    monkeypatch.setenv("PYTHONPATH", str(library))
    result = probed(tmp_path, "import solver, trainer\nsolver.fit(20)\ntrainer.fit(1000)")
    assert [cut.file for cut in result.cuts] == [str(library / "trainer.py")]
    assert 25 < result.skipped < 45


def test_the_jobs_own_sitecustomize_still_runs(tmp_path, monkeypatch):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("print('ours')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "own"))
    assert probed(tmp_path, "pass").output == "ours"


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 9), st.floats(0.1, 99)), min_size=1))
def test_workers_save_no_more_than_their_sum_and_no_less_than_their_mean(work):
    cuts = [
        ledger.Cut(f"/1/{lane}", 0, start, start + 1, seconds, 0, 0, 0, 0, 0, 1, 0, 1, "a b.py")
        for lane, start, seconds in work
    ]
    assert ledger.decode(b"".join(map(ledger.encode, cuts)) + b"Cut\t/1\t0")[0] == cuts
    total, lanes = sum(cut.seconds for cut in cuts), {cut.lane for cut in cuts}
    assert total / len(lanes) - 1e-6 <= ledger.skipped_seconds(cuts) <= total + 1e-6
