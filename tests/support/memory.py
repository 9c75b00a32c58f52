"""Jobs that hold memory in other ways than on one process's heap."""

import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest

_BEFORE = """
import ctypes, mmap, os, sys, time
mebibytes, folder, seconds = int(sys.argv[1]), sys.argv[2], float(sys.argv[3])
block = b"1" * (1 << 20)
def fill(file):
    for _ in range(mebibytes):
        file.write(block)
    file.flush()
def hold():
    time.sleep(seconds)
"""
HOLDERS = {
    name: _BEFORE + textwrap.dedent(source)
    for name, source in {
        "a file left in a tmpfs": """
            with open(folder + "/part", "wb") as file:
                fill(file)
            os.rename(folder + "/part", folder + "/whole")
        """,
        "many small files": """
            for number in range(mebibytes * 8):
                with open(f"{folder}/{number}", "wb") as file:
                    file.write(block[: 1 << 17])
        """,
        "a deleted file": """
            file = open(folder + "/gone", "wb")
            os.unlink(file.name), fill(file), hold()
        """,
        "a file that workers map": """
            file = open(folder + "/mapped", "w+b")
            file.truncate(mebibytes << 20)
            mapped = mmap.mmap(file.fileno(), 0)
            fill(mapped)
            child = os.fork()
            mapped[::4096], hold()
            child and os.wait()
        """,
        "a memfd": """
            file = open(ctypes.CDLL(None).memfd_create(b"features", 0), "wb")
            fill(file), hold()
        """,
        "an anonymous region that workers fill": """
            region = mmap.mmap(-1, mebibytes << 20)
            child = os.fork()
            region.seek(0 if child else mebibytes << 19)
            mebibytes //= 2
            fill(region), hold(), hold()
            child and os.wait()
        """,
        "System V segments": """
            libc = ctypes.CDLL(None)
            libc.shmat.restype = ctypes.c_void_p
            segments = [libc.shmget(0, 1 << 20, 0o600) for _ in range(mebibytes)]
            for segment in segments:
                address = libc.shmat(segment, None, 0)
                ctypes.memset(address, 1, 1 << 20), libc.shmdt(ctypes.c_void_p(address))
            hold()
            for segment in segments:
                libc.shmctl(segment, 0, None)
        """,
    }.items()
}
"""Each takes the MiB to hold, a folder in a tmpfs, and for how many seconds."""

START_METHODS = ["fork", "forkserver", "spawn"]
WORKERS = """
import multiprocessing, sys, time
def work(together, line):
    kept = b"1" * (60 << 20)
    together.wait(), time.sleep(0.7), line.send(len(kept))
if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    together, (ours, theirs) = context.Barrier(3), context.Pipe()
    for _ in range(3):
        context.Process(target=work, args=(together, theirs)).start()
    assert [ours.recv() for _ in range(3)] == [60 << 20] * 3
"""
"""Three workers hold 60 MiB each at once."""


@pytest.fixture
def in_memory():
    with tempfile.TemporaryDirectory(prefix="whitebox-test-", dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture
def on_disk(tmp_path):
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", tmp_path], text=True)
    place = "/var/tmp" if kind == "tmpfs\n" else tmp_path
    with tempfile.TemporaryDirectory(dir=place) as folder:
        yield Path(folder)
