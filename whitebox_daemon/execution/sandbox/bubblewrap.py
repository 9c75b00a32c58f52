"""Runs a user's script where it sees its files, changes none of them, and reaches nobody."""

import contextlib
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from whitebox_daemon.execution import process
from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.execution.mounts import Mounts
from whitebox_daemon.execution.sandbox import trial_disk
from whitebox_daemon.execution.sandbox.masks import View, mask
from whitebox_daemon.execution.sandbox.writable_copies import WritableCopies
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.workload import Workload

_ISOLATION = (
    *("--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts"),
    *("--die-with-parent", "--new-session"),
    *("--ro-bind", "/", "/"),
)
_KERNEL_FOLDERS = (Path("/proc"), Path("/sys"), Path("/dev"))
_SHARED_MEMORY = Path("/dev/shm")
_LOCAL_FILE_SYSTEMS = re.compile(r"ext\d|xfs|btrfs|zfs|f2fs|bcachefs|overlay|tmpfs")
_REFUSED_WRITE = re.compile(r"read-only|readonly|permission denied", re.IGNORECASE)
_HOSTS_VIEW = View()
# Root keeps what lets it use other users' files, and loses what would let it remount them.
_ROOT = (
    *("--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"),
    *("--cap-add", "CAP_FOWNER", "--cap-add", "CAP_CHOWN"),
)
_GRAPHICS_CARDS = ("nvidia*", "dri", "kfd", "dxg")
_GONE = re.compile(r"\Abwrap: Can't find source path (.*)")
_PROBE_SECONDS = 30.0


def script_folder(workload: Workload) -> Path:
    return workload.folder or Path.cwd()


def _existing(folders: Iterable[Path | str]) -> list[Path]:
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


def _top_folders(mounts: Mounts, folder: Path = Path("/"), depth: int = 2) -> Iterator[Path]:
    """Few folders that hold nearly every local file. Other machines' may be slow to answer."""
    with contextlib.suppress(OSError):
        for entry in folder.iterdir():
            if entry in _KERNEL_FOLDERS or not _LOCAL_FILE_SYSTEMS.fullmatch(mounts.kind(entry)):
                continue
            if any(entry in point.parents for point in mounts.points):
                yield from _top_folders(mounts, entry, depth - 1) if depth > 1 else ()
            elif not entry.is_symlink():
                yield entry


class _Layout:
    """Where one trial's writes go: under `disk`, but to memory where the retrain's would too."""

    def __init__(
        self, mounts: Mounts, disk: Path | None, view: View, place_outside: Callable[[Path], Path]
    ) -> None:
        self._mounts, self._disk = mounts, disk
        self._view, self._place_outside = view, place_outside
        self._numbers = itertools.count()
        self._overlays_in_memory: list[Path] = []
        self._rebuilt_in_memory: list[Path] = []

    @property
    def memory_folders(self) -> tuple[str, ...]:
        # Bubblewrap keeps all its temporary overlays on one tmpfs.
        return tuple(map(str, self._overlays_in_memory[:1] + self._rebuilt_in_memory))

    def overlay_root(self) -> list[str | Path]:
        """One overlay, in which files can be renamed anywhere. Only root can make it."""
        root = Path("/")
        words = self._overlay(root, None, in_memory=False)
        points = set(self._mounts.points) - {root}
        for point in sorted(each for each in points if points.isdisjoint(each.parents)):
            words += ["--ro-bind-try", point, point]
        return words

    def _overlay(self, folder: Path, layer: Path | None, in_memory: bool) -> list[str | Path]:
        layers = [folder, layer, mask(self._view, folder, self._place_outside)]
        sources: list[str | Path] = []
        for each in layers:
            sources += ["--overlay-src", each] if each and each.is_dir() else []
        if self._disk and not in_memory:
            return [*sources, "--overlay", self._new(self._disk), self._new(self._disk), folder]
        self._overlays_in_memory.append(folder)
        return [*sources, "--tmp-overlay", folder]

    def overlay(self, folder: Path, layer: Path | None, in_memory: bool) -> list[str | Path]:
        """`layer` holds our stand-ins for what is in `folder`."""
        if not any(folder in each.parents for each in self._mounts.points):
            return self._overlay(folder, layer, in_memory)
        # An overlay can't span mounts, so this folder is put together entry by entry.
        words: list[str | Path]
        if self._disk and not in_memory:
            words = ["--bind", self._new(self._disk), folder]
        else:
            words = ["--tmpfs", folder]
            self._rebuilt_in_memory.append(folder)
        for entry in sorted(set(folder.iterdir()).difference(self._view.hidden)):
            if entry.is_symlink():
                words += ["--symlink", entry.readlink(), entry]
            elif entry.is_dir() and entry not in self._mounts.points and _existing([entry]):
                words += self.overlay(entry, layer and layer / entry.name, in_memory)
            else:
                words += ["--ro-bind-try", entry, entry]
        return words

    def _new(self, disk: Path) -> Path:
        folder = disk / str(next(self._numbers))
        folder.mkdir()
        return folder


class Sandbox:
    """Made by `open_sandbox`."""

    def __init__(self, workload: Workload, scratch: Path, stack: contextlib.ExitStack) -> None:
        program = shutil.which("bwrap")
        if not program:
            raise _refusal("bubblewrap isn't installed (apt install bubblewrap)")
        self._program, self._workload, self._scratch = program, workload, scratch
        self._mounts = Mounts()
        self._gone: set[str] = set()
        environment = trial_environment(workload.env)
        own = _own_folders(workload)
        self._stack = stack
        self._places = places = trial_disk.places(scratch, self._mounts)
        self._swept: dict[Path, Path] = {}
        self._copies = {} if os.geteuid() == 0 else _copies(own, places, stack)
        temporary = ["/tmp", "/var/tmp", "/dev/shm", environment.get("TMPDIR") or "/tmp"]
        self._folders: list[Path | str] = [*own, *temporary]
        # Libraries keep caches at home, and Surprise makes a folder there as it is imported.
        self._home = home = _existing([environment.get("HOME") or os.path.expanduser("~")])  # noqa: PTH111
        disks = [each for each in places if not self._mounts.in_memory(each)]
        # Not every file system can hold an overlay or lie under one, so fewer folders may have to
        # do. With no disk at all, what a trial writes counts towards its memory cap.
        widest = [*home, *_top_folders(self._mounts)]
        reaches = [(False, widest), (False, home), (False, [])]
        if os.geteuid() == 0:
            reaches.insert(0, (True, widest))
        for self._disk, (self._has_root, self._wider) in itertools.product([*disks, None], reaches):
            probe = self._probe()
            if probe.outcome == "done":
                self.overhead_seconds = max(probe.wall_seconds - probe.waited_seconds, 0.0)
                return
            if probe.outcome != "failed":
                break
        raise _refusal(_explain(probe.stderr.strip().rpartition("\n")[2] or str(probe.error)))

    @contextlib.contextmanager
    def start(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        sample: Path | None = None,
        lookups: bool = False,
        shared: Path | None = None,
        view: View = _HOSTS_VIEW,
    ) -> Iterator[process.Running]:
        """What the command writes in the folder `shared` is kept."""
        # The trial ends last, since its overlays are quicker to unmount once they are empty.
        with contextlib.ExitStack() as trial, contextlib.ExitStack() as writes:
            disk = self._disk and writes.enter_context(trial_disk.swept_folder(self._disk))
            layout = _Layout(self._mounts, disk, view, self._place_outside)
            words = self._words(layout, sample, view)
            words += ["--bind", str(shared), str(shared)] if shared else []
            yield trial.enter_context(
                process.start(
                    [*words, "--chdir", str(script_folder(self._workload)), "--", *command],
                    env=env,
                    folder=None,
                    scratch=self._scratch,
                    watch=process.Supervision(True, layout.memory_folders, lookups),
                    excess=trial_disk.Allowance(disk).excess if disk else lambda: None,
                )
            )

    def private_folder(self) -> Path:
        """On a disk if there is one, and removed when the sandbox is closed."""
        return Path(tempfile.mkdtemp(dir=self._swept_folder(self._places[0])))

    def take_in(self, stderr: str, seen: process.Seen) -> bool:
        """After a failed trial: True if another try may go better.

        A file that it names may be writable next time, or a folder may have gone as it started.
        """
        gone = set(_GONE.findall(stderr)) - self._gone
        self._gone |= gone
        opened = self._open_up(seen.written | seen.made, stderr)
        copied = sum(copies.take_in(stderr) for copies in self._copies.values())
        return bool(gone or opened or copied)

    def _open_up(self, written: set[str], stderr: str) -> bool:
        """Give an overlay of its own to each folder where a write was refused."""
        errors = "\n".join(filter(_REFUSED_WRITE.search, stderr.splitlines()))
        paths = (Path(os.path.realpath(path)) for path in written)
        refused = [path for path in paths if path.name in errors or "database" in errors]
        nearest = (next(filter(os.path.isdir, path.parents), path) for path in refused)
        folders = [
            folder
            for folder in _existing(nearest)
            if folder not in self._folders and not any(map(folder.is_relative_to, _KERNEL_FOLDERS))
        ]
        self._folders += folders
        if os.geteuid():
            self._copies |= _copies(folders, self._places, self._stack)
        return bool(folders)

    def _swept_folder(self, place: Path) -> Path:
        if place not in self._swept:
            self._swept[place] = self._stack.enter_context(trial_disk.swept_folder(place))
        return self._swept[place]

    def _place_outside(self, folder: Path) -> Path:
        """For a mask. The kernel refuses a layer inside another, or on another overlay."""
        for place in _existing([_SHARED_MEMORY]) + self._places:
            is_inside = place == folder or self._reaches(folder, place)
            if os.access(place, os.W_OK) and not is_inside:
                return self._swept_folder(place)
        raise _refusal(f"it needs a temporary folder outside {folder}, such as {_SHARED_MEMORY}")

    def _words(self, layout: _Layout, sample: Path | None, view: View) -> list[str]:
        words: list[str | Path] = [self._program, *_ISOLATION, *(() if os.geteuid() else _ROOT)]
        covered = [Path("/")] if self._has_root else []
        words += layout.overlay_root() if self._has_root else []
        words += ["--proc", "/proc", "--dev", "/dev"]
        for device in (each for name in _GRAPHICS_CARDS for each in Path("/dev").glob(name)):
            words += ["--dev-bind", device, device]
        # Scripts keep what they derive from a table beside it, where a sample may be in memory
        # and the table isn't.
        beside = _existing([sample.parent] if sample else [])
        for folder in _existing([*self._folders, *self._wider, *beside, *view.folders]):
            copies, in_memory = self._copies.get(folder), self._mounts.in_memory(folder)
            apart = copies or (in_memory and folder in beside)
            # A file can't be renamed from one mount to another, so use as few as will do.
            if apart or not any(self._reaches(each, folder) for each in covered):
                layer = copies.layer if copies else None
                words += layout.overlay(folder, layer, in_memory and folder not in beside)
                covered.append(folder)
        for folder, added in view.additions.items():
            words += ["--overlay-src", folder, "--overlay-src", added, "--tmp-overlay", folder]
        for secrets in _existing([os.environ.get("CREDENTIALS_DIRECTORY") or "/"]):
            words += ["--tmpfs", secrets, "--remount-ro", secrets]
        if sample:
            # Not through an overlay, which would hide from us whether the script reads it.
            words += ["--ro-bind", sample.resolve(), sample.resolve()]
        for real, stand_in in view.stand_ins.items():
            words += ["--bind", stand_in, real]
        if not (self._home and self._wider):
            words += ["--setenv", "HOME", "/tmp"]
        return [*map(str, words), "--remount-ro", "/dev"]

    def _reaches(self, outer: Path, inner: Path) -> bool:
        between = (each for each in self._mounts.points if outer in each.parents)
        return outer in inner.parents and not any(map(inner.is_relative_to, between))

    def _probe(self) -> process.Finished:
        with self.start(["/bin/sh", "-c", ":"], {}) as running:
            probe = running.wait(seconds=_PROBE_SECONDS, memory_bytes=process.available_bytes())
        again = probe.outcome == "failed" and self.take_in(probe.stderr, probe.seen)
        return self._probe() if again else probe


def _copies(
    own: list[Path], places: list[Path], stack: contextlib.ExitStack
) -> dict[Path, WritableCopies]:
    found = {}
    for folder in own:
        # The kernel refuses a lower layer that lies inside another.
        if place := next((each for each in places if not each.is_relative_to(folder)), None):
            copies = WritableCopies(folder, stack.enter_context(trial_disk.swept_folder(place)))
            if not copies.is_needless:
                found[folder] = copies
    return found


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
