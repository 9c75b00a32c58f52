"""Runs a user's script where it sees its files, changes none of them, and reaches nobody."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from whitebox_daemon.trials import process
from whitebox_daemon.trials.environment import trial_environment
from whitebox_daemon.trials.shadow import Shadow
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.workload import Workload

_ISOLATION = (
    *("--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts"),
    *("--die-with-parent", "--new-session"),
    *("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"),
)
# Root keeps what lets it use other users' files, and loses what would let it remount them.
_ROOT = (
    *("--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"),
    *("--cap-add", "CAP_FOWNER", "--cap-add", "CAP_CHOWN"),
)
_GRAPHICS_CARDS = ("nvidia*", "dri", "kfd", "dxg")
_PROBE_SECONDS = 30.0


def script_folder(workload: Workload) -> Path:
    return workload.folder or Path.cwd()


def _mount_points() -> list[Path]:
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    escaped = (line.split()[4] for line in lines)
    names = (re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), each) for each in escaped)
    return [Path(os.fsdecode(name)) for name in names]


def _existing(folders: Sequence[Path | str]) -> list[Path]:
    """Outermost first, without the root and without those that we can't look into."""
    real = {Path(os.path.realpath(folder)) for folder in folders}
    # With its slash, a path to anything but a folder fails the test.
    return sorted(
        each for each in real if each.parents and os.access(f"{each}/", os.R_OK | os.X_OK)
    )


def script_files(workload: Workload) -> list[Path]:
    """The files that its command names, but for a compiled program."""
    assert workload.script
    folder = script_folder(workload)
    program, *words = workload.script.command
    files = [folder / word for word in words if os.path.isfile(folder / word)]  # noqa: PTH113
    with contextlib.suppress(OSError), (folder / program).open("rb") as file:
        if file.read(2) == b"#!":
            files.append(folder / program)
    return files


def _own_folders(workload: Workload) -> list[Path]:
    """Where it starts, where its files are, and where it is said to write."""
    assert workload.script
    outputs = [
        # A script makes its output folder on its first run.
        next(each for each in (output, *output.parents) if os.path.exists(each))  # noqa: PTH110
        for output in workload.script.output_folders
    ]
    homes = (each.resolve().parent for each in script_files(workload))
    return _existing([script_folder(workload), *homes, *outputs])


class Sandbox:
    """Made by `open_sandbox`."""

    def __init__(self, workload: Workload, scratch: Path, stack: contextlib.ExitStack) -> None:
        program = shutil.which("bwrap")
        if not program:
            raise _refusal("bubblewrap isn't installed (apt install bubblewrap)")
        self._program, self._workload, self._scratch = program, workload, scratch
        self._mount_points = _mount_points()
        environment = trial_environment(workload.env)
        own = _own_folders(workload)
        self._shadows = {} if os.geteuid() == 0 else _shadows(own, scratch, stack)
        temporary = ["/tmp", "/var/tmp", "/dev/shm", environment.get("TMPDIR") or "/tmp"]
        # Libraries keep caches at home, and Surprise makes a folder there as it is imported.
        self._home = _existing([environment.get("HOME") or os.path.expanduser("~")])  # noqa: PTH111
        self._folders: list[Path | str] = [*own, *temporary]
        probe = self._probe()
        if probe.error and self._home:
            # Not every file system can lie under an overlay, and a script may do without this one.
            self._home = []
            probe = self._probe()
        if probe.error:
            raise _refusal(_explain(probe.error))
        self.overhead_seconds = max(probe.wall_seconds - probe.waited_seconds, 0.0)

    def wrap(self, command: Sequence[str], sample: Path | None = None) -> list[str]:
        """Start the result under a `sandboxed` watch."""
        words: list[str | Path] = [self._program, *_ISOLATION, *(() if os.geteuid() else _ROOT)]
        for device in (each for name in _GRAPHICS_CARDS for each in Path("/dev").glob(name)):
            words += ["--dev-bind", device, device]
        covered: list[Path] = []
        # Scripts keep what they derive from a table beside it.
        for folder in _existing(
            [*self._folders, *self._home, *([sample.parent] if sample else [])]
        ):
            # A file can't be renamed from one mount to another, so use as few as will do.
            if folder in self._shadows or not any(self._reaches(each, folder) for each in covered):
                words += self._overlay(folder, self._shadows.get(folder), folder)
                covered.append(folder)
        for secrets in _existing([os.environ.get("CREDENTIALS_DIRECTORY") or "/"]):
            words += ["--tmpfs", secrets]
        if sample:
            # Not through an overlay, which would hide from us whether the script opens it.
            words += ["--ro-bind", sample.resolve(), sample.resolve()]
        if not self._home:
            words += ["--setenv", "HOME", "/tmp"]
        return [*map(str, words), "--chdir", str(script_folder(self._workload)), "--", *command]

    def take_in(self, stderr: str) -> bool:
        """After a failed trial: True if a file that it names can be written over next time."""
        return sum(shadow.take_in(stderr) for shadow in self._shadows.values()) > 0

    def _reaches(self, outer: Path, inner: Path) -> bool:
        between = (each for each in self._mount_points if outer in each.parents)
        return outer in inner.parents and not any(map(inner.is_relative_to, between))

    def _overlay(self, folder: Path, shadow: Shadow | None, top: Path) -> list[str | Path]:
        if not any(folder in each.parents for each in self._mount_points):
            layers = [folder]
            if shadow and (layer := shadow.layer / folder.relative_to(top)).is_dir():
                layers.append(layer)
            sources = [word for each in layers for word in ("--overlay-src", each)]
            return [*sources, "--tmp-overlay", folder]
        # An overlay can't span mounts, so this folder is put together entry by entry.
        words: list[str | Path] = ["--tmpfs", folder]
        for entry in folder.iterdir():
            if entry.is_symlink():
                words += ["--symlink", entry.readlink(), entry]
            elif entry.is_dir() and entry not in self._mount_points and _existing([entry]):
                words += self._overlay(entry, shadow, top)
            else:
                words += ["--ro-bind-try", entry, entry]
        return words

    def _probe(self) -> process.Finished:
        command = self.wrap(["/bin/sh", "-c", ":"])
        with process.start(
            command, env={}, folder=None, scratch=self._scratch, watch=process.Watch(sandboxed=True)
        ) as running:
            return running.wait(seconds=_PROBE_SECONDS, memory_bytes=process.available_bytes())


def _shadows(own: list[Path], scratch: Path, stack: contextlib.ExitStack) -> dict[Path, Shadow]:
    shadows = {}
    for folder in own:
        # The kernel refuses a layer that lies inside another.
        places = [scratch.resolve(), *_existing([tempfile.gettempdir(), "/var/tmp"])]
        if place := next((each for each in places if not each.is_relative_to(folder)), None):
            layer = stack.enter_context(tempfile.TemporaryDirectory(prefix="layer-", dir=place))
            shadow = Shadow(folder, Path(layer))
            if not shadow.is_needless:
                shadows[folder] = shadow
    return shadows


def _explain(error: str) -> str:
    if "Unknown option" in error:
        return "this bubblewrap has no overlays; install 0.11 or later (in Debian 12's updates)"
    if "namespace" in error or "uid map" in error:
        return f"this user may not make namespaces here ({error})"
    return error


def _refusal(reason: str) -> WhiteboxError:
    return WhiteboxError(
        f"the script wasn't tried, because it can't be sandboxed: {reason}; "
        "mend that, or turn the sandbox off if a trial of it can do no harm"
    )


@contextlib.contextmanager
def open_sandbox(workload: Workload, scratch: Path) -> Iterator[Sandbox | None]:
    """None where it is turned off. Raises WhiteboxError, with the reason, where it can't be had."""
    assert workload.script
    with contextlib.ExitStack() as stack:
        yield Sandbox(workload, scratch, stack) if workload.script.sandbox else None
