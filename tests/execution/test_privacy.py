"""No value of a table whose trials fail shows anywhere, through the real commands."""

import json
import subprocess
import sys
import urllib.request

from tests.support.estimates import estimate, saved
from tests.support.monitoring import program
from tests.support.receiver import Receiver
from tests.support.site import WHITEBOX, Site
from whitebox_daemon.generated import generate_ratings

PYTHON = (sys.executable, "train.py")


def marks_in(text):
    return [mark for mark in ("Zqzq", "4.0625", "1234567890") if mark in text]


def marked_ratings():
    frame = generate_ratings(60, 40, 600)
    letters = str.maketrans("0123456789", "abcdefghij")
    for side in ("user", "item"):
        frame[side] = "Zqzq" + frame[side].astype(str).str.translate(letters) + ", Zqzqson"
    return frame.assign(rating=4.0625, timestamp=1234567890, address="12 Zqzqmain Street")


def test_ids_that_surprises_own_reader_trips_over_stay_private(tmp_path):
    table = saved(tmp_path, marked_ratings().assign(item=lambda frame: frame["item"].str[:6]))
    result = estimate(table, "surprise.SVD", "--loader", "surprise", "--max-memory", "1GiB")
    assert not marks_in(result["reason"])
    assert "ValueError" in result["reason"] and "surprise/reader.py:" in result["reason"]
    assert "with pandas" in result["reason"]


FAILING = """import sys
rows = open(sys.argv[1]).readlines()
raise ValueError("bad row:\\t" + rows[1].strip())
"""


def test_estimate_prints_no_row(tmp_path):
    program("bwrap")
    (tmp_path / "train.py").write_text(FAILING)
    words = ["estimate", saved(tmp_path, marked_ratings()), "--report", "report.html", "--"]
    done = subprocess.run(
        [*WHITEBOX, *words, *PYTHON, "{ratings}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert not marks_in(done.stdout + done.stderr)
    assert not marks_in((tmp_path / "report.html").read_text())
    assert "ValueError" in done.stdout and "train.py:3" in done.stdout


def test_no_row_reaches_the_log_the_history_the_page_or_a_webhook(tmp_path):
    program("bwrap")
    site = Site(tmp_path, marked_ratings())
    (tmp_path / "train.py").write_text(FAILING)
    own = {"table": "ratings", "command": [*PYTHON, "{ratings}"], "quota": {"memory": "1GiB"}}
    site.configure(workloads={"nightly": own})
    # A real run over the quota raises an alert, which carries the forecast's reason.
    with Receiver() as receiver:
        site.notify(receiver)
        with site.daemon() as daemon:
            daemon.wait_for_log("failed")
            daemon.wait(lambda: "failed" in site.status()["reason"])
            killed = ["--memory", "2GiB", "--time", "1m", "--outcome", "out_of_memory"]
            assert site.command("record", "nightly", *killed).returncode == 0
            daemon.wait(lambda: receiver.posts)
            shown = [
                urllib.request.urlopen(daemon.url + page, timeout=60).read().decode()
                for page in ("", "status.json", "metrics")
            ]
            assert daemon.stop() == 0
    stored = b"".join(path.read_bytes() for path in site.state.glob("history.sqlite3*"))
    posted = json.dumps([post.document for post in receiver.posts])
    for text in (daemon.log, stored.decode("latin-1"), posted, *shown):
        assert not marks_in(text)
    assert "train.py:3" in daemon.log and b"train.py:3" in stored
