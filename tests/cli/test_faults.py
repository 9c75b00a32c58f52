"""An unexpected exception is reported without its message, which may quote a table."""

import errno
import subprocess
import sys

import pytest

from tests.support.site import Site
from whitebox_daemon.cli import main

VALUE = "ann@example.org"
ERRORS = {
    "ValueError": ValueError(f"could not convert string to float: {VALUE!r}"),
    "Input/output error": OSError(errno.EIO, "Input/output error", f"user={VALUE}/part-0.csv"),
}


@pytest.fixture(params=ERRORS)
def fail_in(request, monkeypatch):
    """Makes a function raise, and gives the words that should stand for the error."""

    def failing_library(*arguments, **options):
        raise ERRORS[request.param] from KeyError(VALUE)

    def patch(function):
        monkeypatch.setattr(f"whitebox_daemon.{function}", failing_library)
        return request.param

    return patch


@pytest.mark.parametrize(
    ("words", "function", "code"),
    [(["profile", "r.csv"], "cli.profile.open_table", 1), (["check", "w"], "config.load", 255)],
)
def test_a_crash_shows_its_kind_and_place_but_no_value(fail_in, capsys, words, function, code):
    kind = fail_in(function)
    assert main(words) == code
    out, err = capsys.readouterr()
    assert kind in err.splitlines()[-1] and "in failing_library" in err
    assert VALUE not in out + err


def test_a_retrain_that_is_not_recorded_shows_no_value(tmp_path):
    """In a process of its own, because `retrain` blocks its process's signals for good."""
    program = f"""
from whitebox_daemon.cli import main, retrain
retrain.record_real_run = lambda *arguments: float({VALUE!r})
main(["retrain", "nightly", "--config", {str(Site(tmp_path).config_path)!r}, "--", "true"])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr == "whitebox: this retrain is not recorded: ValueError\n"
