"""A private folder for samples and copies of a table, which are personal data."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# Its input ends when we do. A trial that is still dying may hold up the first try.
_SWEEPER = 'read -r _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }'


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Removed at the end, even if this process or its whole group is killed."""
    with (
        TemporaryDirectory(prefix="whitebox-") as folder,
        subprocess.Popen(
            ["/bin/sh", "-c", _SWEEPER, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        ),
    ):
        yield Path(folder)
