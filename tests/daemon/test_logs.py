import subprocess
import sys

FAULT = """
import logging
from whitebox_daemon.daemon.logs import start_log
start_log()
try:
    int("-".join(["ann", "smith"]))
except ValueError:
    logging.getLogger("whitebox_daemon").exception("can't forecast")
"""


def test_a_logged_exception_has_its_place_and_type_but_not_its_message():
    log = subprocess.run([sys.executable, "-c", FAULT], capture_output=True, text=True).stderr
    assert "line 6" in log and "ValueError" in log and "ann-smith" not in log
