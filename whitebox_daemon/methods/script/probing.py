"""Puts the probe on a job's path for a trial, and reads what it noted."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from whitebox_daemon import probe
from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.execution.failures.source_file import LIBRARY_FOLDER
from whitebox_daemon.probe import ledger

_PACKAGE = "_whitebox_probe"
_LARGEST_LEDGER_BYTES = 64 << 20
_SITE = re.compile(r".*?/(?:site|dist)-packages(?=/|$)")
_PATH_FILE = "import sys; exec(open({start!r}).read(), {{}})\n"
_HOOK = """\
import sys, time
started = time.monotonic()
if sys.version_info >= (3, 8) and sys.implementation.name == "cpython":
    sys.path.insert(0, {library!r})
    try:
        from {package}.hooks import install
        install({ledger!r}, {level!r}, {seconds!r}, started)
    except Exception:
        pass  # The job then runs whole.
    sys.path.remove({library!r})
"""
_OWN_SITECUSTOMIZE = """
# The job's Python may have a module of this name too.
sys.path[:] = [each for each in sys.path if each != {folder!r}]
ours = sys.modules.pop(__name__)
try:
    import sitecustomize
except ImportError:
    sys.modules[__name__] = ours
"""


class Notes(NamedTuple):
    cuts: Sequence[ledger.Cut] = ()
    readings: Sequence[ledger.StepReading] = ()
    has_epochs: bool = False


class Probe:
    """Made by `open_probe`. Nothing of it is installed: the job finds it through PYTHONPATH."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._ledger, self._hook = folder, folder / "ledger", folder / "hook"
        # Under this name, its frames count as a library's in a traceback.
        self._library = folder / "site-packages"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(probe.__file__).parent, self._library / _PACKAGE, ignore=ignored)
        self._hook.mkdir()
        self._layer, self._start = folder / "layer", folder / "start.py"
        self._layer.mkdir()
        (self._layer / "whitebox.pth").write_text(_PATH_FILE.format(start=str(self._start)))
        self.additions: dict[Path, Path] = {}
        """Folders of libraries in which the trial, and nothing else, also finds our .pth file."""

    def prepare(self, env: Mapping[str, str], level: int, measure_seconds: float) -> dict[str, str]:
        """For one run. Returns what to add to the workload's environment."""
        self._ledger.write_bytes(b"")
        source = _HOOK.format(
            library=str(self._library),
            package=_PACKAGE,
            ledger=str(self._ledger),
            level=level,
            seconds=measure_seconds,
        )
        self._start.write_text(source)
        source += _OWN_SITECUSTOMIZE.format(folder=str(self._hook))
        shutil.rmtree(self._hook / "__pycache__", ignore_errors=True)
        (self._hook / "sitecustomize.py").write_text(source)
        paths = [str(self._hook), trial_environment(env).get("PYTHONPATH")]
        return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def reach_further(self, read: Collection[str], cuts: Sequence[ledger.Cut]) -> None:
        """Code that ran without the probe shows a launcher that sets PYTHONPATH itself."""
        probed = {Path(cut.file).name for cut in cuts}
        code = (
            Path(path) for path in read if path.endswith(".py") and not LIBRARY_FOLDER.match(path)
        )
        if any(each.name not in probed and self.folder not in each.parents for each in code):
            folders = {Path(found[0]).resolve() for path in read if (found := _SITE.match(path))}
            for folder in folders - {self._library}:
                if folder.is_dir():
                    self.additions[folder] = self._layer

    def read(self) -> Notes:
        with self._ledger.open("rb") as file:
            content = file.read(_LARGEST_LEDGER_BYTES)
        return Notes(*ledger.decode(content), ledger.HAS_EPOCHS in content)


@contextlib.contextmanager
def open_probe(scratch: Path) -> Iterator[Probe]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        yield Probe(Path(folder).resolve())
