import os
import subprocess
import sys

SHOW = """from whitebox_daemon.tables.scratch import scratch_folder
with scratch_folder() as folder: print(folder)"""


def test_samples_and_copies_stay_out_of_a_tmpdir_in_memory():
    environment = os.environ | {"TMPDIR": "/dev/shm"}
    folder = subprocess.check_output([sys.executable, "-c", SHOW], env=environment, text=True)
    assert "whitebox-" in folder
    assert not folder.startswith("/dev/shm")
