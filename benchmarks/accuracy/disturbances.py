"""Other processes that may mislead a trial."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

_HOG = """
import os, numpy as np
block, parent = np.ones(1 << 26), os.getppid()
places = np.random.default_rng(0).integers(0, len(block), 1 << 22)
print(flush=True)
while os.getppid() == parent:
    block += 1
    block.take(places)
"""


@contextlib.contextmanager
def memory_heavy_process() -> Iterator[None]:
    """It keeps one processor busy with sweeps and random reads of 512 MiB."""
    with subprocess.Popen([sys.executable, "-c", _HOG], stdout=subprocess.PIPE) as hog:
        try:
            hog.stdout.readline()
            yield
        finally:
            hog.kill()


def run_large_process(size_bytes: int) -> None:
    """It leaves this much memory warm."""
    subprocess.run(
        [sys.executable, "-c", f"import numpy; numpy.ones({size_bytes // 8})"], check=True
    )
