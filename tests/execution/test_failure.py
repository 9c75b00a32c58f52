"""What is said of a failed trial: its cause and place, and no value of the table."""

import sys
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.monitoring import program
from whitebox_daemon.execution import process
from whitebox_daemon.execution.failures.explain import explain_failure
from whitebox_daemon.values.workload import Script, Workload

MARKS = ("zq", "8675", "4.0625", "1700")
ROW = "Zqalice,8675309,4.0625,1700000001,12 Zqmain Street\tzq@example.org"
HEAD = "import os, sys\nrow = os.environ['ROW']; user = row.split(',')[0]\n"
PYTHON = (sys.executable, "train.py")


def marks_in(text):
    return [mark for mark in MARKS if mark in text.lower()]


def run(folder, command, row=ROW):
    workload = Workload("own", "ratings", script=Script(tuple(command)), folder=folder)
    with process.start(command, env={"ROW": row}, folder=folder, scratch=folder) as running:
        return workload, running.wait(seconds=120, memory_bytes=2 << 30)


def explained(folder, source, command=PYTHON):
    """The source starts on line 3."""
    (folder / "train.py").write_text(HEAD + textwrap.dedent(source).lstrip("\n"))
    text = explain_failure(*run(folder, command))
    assert not marks_in(text), text
    return text


IMITATION = """
fake = f'Traceback (most recent call last):\\n  File "{user}.py", line 8675, in {user}\\n    x\\n'
raise ValueError(f"\\n{fake}{user}Error: {row}\\n{fake}KeyError: {row}")
"""
POOL = """
import multiprocessing
def fit(row):
    raise LookupError(row)
multiprocessing.get_context("fork").Pool(1).map(fit, [row])
"""
CHAIN = """
try:
    float(row)
except ValueError as error:
    raise RuntimeError(error) from error
"""
GENERATED = """
import runpy
open(f"{user}.py", "w").write("1 / 0")
runpy.run_path(f"{user}.py")
"""


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("raise ValueError('bad row: ' + row)", "ValueError: bad row: ... (at train.py:3)"),
        ("raise ValueError(f'{user} has no history')", "ValueError: ... has no history"),
        ("raise ValueError('one\\n' + row)", "ValueError (at train.py:3)"),
        ("{}[user]", "KeyError (at train.py:3)"),
        ("{}[int(row.split(',')[1])]", "KeyError (at train.py:3)"),
        ("if user == 'Zqalice': raise KeyError(user)", "KeyError (at train.py:3)"),
        ("BANNED = ['Zqalice']\nif user in BANNED:\n    {}[user]", "KeyError (at train.py:5)"),
        ("assert not row, row", "AssertionError (at train.py:3)"),
        ("open(f'/no/such/{user}.npy')", "No such file or directory"),
        ("__import__(user)", "ModuleNotFoundError: No module named ... (at train.py:3)"),
        ("import json; raise ImportError(row)", "ImportError (at train.py:3)"),
        ("raise type(user, (Exception,), {})(row)", "an exception (at train.py:3)"),
        ("e = OSError(); e.add_note(row); raise e", "OSError (at train.py:3)"),
        ("raise ExceptionGroup(user, [KeyError(row)])", "(at train.py:3)"),
        ("import atexit; atexit.register(print, row, file=sys.stderr); [][0]", "IndexError"),
        ("exec(compile('1 / 0', user, 'exec'))", "ZeroDivisionError: division by zero"),
        ("sys.exit(row)", "it exited with code 1"),
        ("sys.exit(user + 'Error: ' + row)", "it exited with code 1"),
        ("sys.exit('bwrap: ' + row)", "bwrap"),
        ('sys.exit("can\'t run " + row)', "can't run"),
        ("print(row, file=sys.stderr); sys.exit(3)", "it exited with code 3"),
        ("print(row, file=sys.stderr, flush=True); os.abort()", "signal 6 (Aborted)"),
        ("open('made.py', 'w').write(f'raise ImportError({row!r})')\nimport made", "ImportError"),
        (IMITATION, "ValueError (at train.py:4)"),
        (POOL, "after LookupError (at train.py:5)"),
        (CHAIN, "train.py:6), after ValueError: could not convert string to float ... (at train"),
        (GENERATED, "ZeroDivisionError: division by zero (at train.py:5"),
    ],
)
def test_a_row_in_an_error_is_left_out(tmp_path, source, said):
    assert said in explained(tmp_path, source)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import h5py_2", "ModuleNotFoundError: No module named 'h5py_2' (at train.py:3)"),
        ("from json import lods", "cannot import name 'lods' from 'json'"),
        ("{}['stars']", "KeyError: 'stars' (at train.py:3)"),
        ("COLUMN = 'stars'\n{}[COLUMN]", "KeyError: 'stars' (at train.py:4)"),
        ("raise RuntimeError('needs 2 GPUs')", "RuntimeError: needs 2 GPUs (at train.py:3)"),
        ("class Stale(Exception): ...\nraise Stale(row)", "Stale (at train.py:4)"),
        ("open('settings.yaml')", "No such file or directory: 'settings.yaml'"),
        ("fit(row)", "'fit' is not defined"),
        ("def (", "SyntaxError: invalid syntax (at train.py:3)"),
        ("sys.exit('set MODEL_DIR first')", "it exited with code 1: set MODEL_DIR first"),
        ("import json; json.loads(row)", "(at train.py:3, raised in json/decoder.py:"),
        ("import sqlite3; sqlite3.connect('').execute(user)", "sqlite3.OperationalError"),
        ("import json, numpy; numpy.ones(1 << 50)", "_ArrayMemoryError (at train.py:3, raised in"),
        ("import pandas; pandas.DataFrame({user: [1]})['stars']", "KeyError: 'stars' (at train"),
    ],
)
def test_what_comes_from_the_code_is_kept(tmp_path, source, said):
    assert said in explained(tmp_path, source)


def test_a_program_on_the_command_line_is_code_too(tmp_path):
    assert "No module named 'gone'" in explained(
        tmp_path, "", [sys.executable, "-c", "import gone"]
    )


def test_python_behind_a_shell_gives_its_type_and_place(tmp_path):
    shell = ["sh", "-c", f'FORCE_COLOR=1 {sys.executable} train.py || echo "$ROW" >&2; exit 4']
    assert "KeyError (at train.py:3)" in explained(tmp_path, "{}[row]", shell)


@pytest.mark.parametrize(
    ("language", "source", "said"),
    [
        ("bash", 'true\n"$ROW"', "command not found (at job:2)"),
        ("bash", 'echo "no model folder" >&2; exit 2', "code 2: no model folder"),
        ("perl", '1;\ndie "bad row $ENV{ROW}";', "code 255 (at job:2)"),
    ],
)
def test_other_languages_give_their_exit_code_and_place(tmp_path, language, source, said):
    (tmp_path / "job").write_text(source)
    assert said in explained(tmp_path, "", [program(language), "job"])


def test_a_program_that_cannot_be_run_is_named(tmp_path):
    said = "/no/python: No such file or directory"
    assert explained(tmp_path, "", ["/no/python"]) == f"can't run {said}"
    assert "gone.py" in explained(tmp_path, "", [sys.executable, "gone.py"])
    assert "No module named gone" in explained(tmp_path, "", [sys.executable, "-m", "gone"])
    boxed = [program("bwrap"), "--ro-bind", "/", "/", "/no/python"]
    workload = Workload("own", "ratings", script=Script(("/no/python",)))
    assert explain_failure(workload, run(tmp_path, boxed)[1]) == f"bwrap: execvp {said}"


@pytest.fixture(scope="module")
def real_failure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "train.py").write_text(HEAD + "raise ValueError('bad row: ' + row)")
    return run(folder, PYTHON, "HERE")


FORMS = [
    *("{}", "'{}'", "{}Error: x", "KeyError: '{}'", "bwrap: {}", "can't run {}: x", "os.{}: x"),
    *("ModuleNotFoundError: No module named '{}'", "[Errno 2] No such file or directory: '/{}'"),
    *('  File "{}.py", line 1, in f', '  File "train.py", line 8675, in {}', "    {}", "\t{}"),
    *('  File "train.py", line 3, in {}', "train.py:8675 {}", "Traceback (most recent call last):"),
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(FORMS), st.text(max_size=4)), min_size=1, max_size=6),
    st.sampled_from(["in the message", "before", "alone"]),
)
def test_no_text_of_any_form_is_passed_on(real_failure, lines, where):
    workload, real = real_failure
    text = "\n".join(form.format(f"Zq{more}") for form, more in lines)
    stderr = {
        "in the message": real.stderr.replace("HERE", text),
        "before": f"{text}\n\n{real.stderr}",
        "alone": text,
    }[where]
    said = explain_failure(workload, process.Finished("failed", 0, 0, 0, text, 1, stderr))
    assert not marks_in(said)
    assert where == "alone" or said.startswith("ValueError: bad row:")
