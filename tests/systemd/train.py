"""The guest's own training script. In a trial, it fails unless the sandbox does its job."""

import os
import socket
import sys
import time
from pathlib import Path

with Path(sys.argv[1]).open() as table:
    rows = [line.split(",") for line in table]
Path("model.txt").write_text(str(len(rows)))

if os.environ.get("WHITEBOX_TRIAL"):
    with socket.socket() as client:
        assert client.connect_ex(("127.0.0.1", 9000)), "a trial reached the test's webhook"
    assert not os.access("/run/credentials/whitebox.service/whitebox_hook", os.R_OK), "saw a secret"

if "--hold" in sys.argv:
    held = b"x" * (200 * 2**20)
    Path("/proc/self/comm").write_text("holding")
    time.sleep(3600)
