"""Hears which paths a trial reads, writes and looks up, whatever language it is written in."""

import ctypes
import errno
import os
from collections.abc import Callable
from fnmatch import fnmatchcase

from whitebox_daemon.execution.supervisor.seccomp import MASKED_EQUAL, Answer, Rule, read_memory

_WORKING_FOLDER = -100
_AT_EMPTY_PATH = 0x1000
_MAP_ANONYMOUS = 0x20
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_USUAL_PATH_BYTES, _LONGEST_PATH_BYTES = 256, 4096
# Of each kind. This bounds the supervisor's memory when a job has a file for each user.
_MOST_PATHS = 100_000

type Place = tuple[int | None, int]
"""Which arguments hold a folder's descriptor, if any does, and the path from there."""
_PLAIN: Place = (None, 0)
_AT: Place = (0, 1)
_CHANGES: dict[str, list[Place]] = {
    **{call: [_PLAIN] for call in ("creat", "truncate", "unlink")},
    "unlinkat": [_AT],
    "rename": [_PLAIN, (None, 1)],
    "renameat": [_AT, (2, 3)],
    "renameat2": [_AT, (2, 3)],
    "link": [(None, 1)],
    "linkat": [(2, 3)],
    "symlink": [(None, 1)],
    "symlinkat": [(1, 2)],
}
_LOOKUPS: dict[str, Place] = {
    **dict.fromkeys(("stat", "lstat", "access", "readlink", "chdir"), _PLAIN),
    **dict.fromkeys(("faccessat", "faccessat2", "readlinkat"), _AT),
}


def _path(thread: int, arguments: list[int], place: Place) -> str:
    folder, address = place[0], arguments[place[1]]
    text = read_memory(thread, address, _USUAL_PATH_BYTES)
    if b"\0" not in text:
        text = read_memory(thread, address, _LONGEST_PATH_BYTES)
    path = os.fsdecode(text.partition(b"\0")[0])
    if path.startswith("/"):
        return path
    number = _WORKING_FOLDER if folder is None else ctypes.c_int(arguments[folder]).value
    start = "cwd" if number == _WORKING_FOLDER else f"fd/{number}"
    return f"{os.readlink(f'/proc/{thread}/{start}')}/{path}".rstrip("/")


def is_in_table(path: str, table: str) -> bool:
    """Whether it is, or lies in, what the table's path or glob names."""
    parts, depth = path.split("/"), table.count("/") + 1
    named = path if "**" in table else "/".join(parts[:depth])
    return named == table or fnmatchcase(named, table)


def _lenient(hear: Answer) -> Answer:
    def answer(thread: int, arguments: list[int]) -> int:
        try:
            return hear(thread, arguments)
        except OSError, OverflowError:
            return 0  # The thread is gone, or the kernel will refuse its arguments too.

    return answer


class FileCalls:
    def __init__(
        self,
        sandboxed: bool,
        table: str | None,
        on_begin: Callable[[int], None],
        on_change: Callable[[], None],
    ) -> None:
        """`on_begin` gets the thread that is about to become the job, and `on_change` is called
        before a file is removed or replaced.
        """
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._looked_up: set[str] = set()
        self._made: set[str] = set()
        self._mapped: set[str] = set()
        self._in_order: dict[str, None] = {}
        self._table = table
        # What bubblewrap itself opens is no part of the job.
        self._launchers = int(sandboxed)
        self._has_begun = False
        self._on_begin, self._on_change = on_begin, on_change

    def paths(self) -> dict[str, object]:
        return {
            "read": self._read,
            "written": self._written,
            "looked_up": self._looked_up,
            "made": self._made,
            "mapped": self._mapped,
            "in_order": list(self._in_order),
        }

    def rules(self, lookups: bool) -> list[Rule]:
        rules: list[Rule] = [
            ("open", self._opens(_PLAIN), []),
            ("openat", self._opens(_AT), []),
            ("openat2", self._opens(_AT, flags_behind_pointer=True), []),
            ("execve", self._runs(_PLAIN), []),
            ("execveat", self._runs(_AT), []),
            ("mkdir", self._notes(self._made, _PLAIN), []),
            ("mkdirat", self._notes(self._made, _AT), []),
            ("mmap", _lenient(self._maps), [(3, MASKED_EQUAL, _MAP_ANONYMOUS, 0)]),
            *((call, self._changes(places), []) for call, places in _CHANGES.items()),
        ]
        if lookups:
            found = self._looked_up
            rules += [(call, self._notes(found, place), []) for call, place in _LOOKUPS.items()]
            # With that flag they ask about an open file.
            rules += [
                (call, self._notes(found, _AT), [(flags, MASKED_EQUAL, _AT_EMPTY_PATH, 0)])
                for call, flags in (("newfstatat", 3), ("statx", 2))
            ]
        return rules

    def _note(self, paths: set[str], path: str) -> None:
        if self._has_begun and len(paths) < _MOST_PATHS:
            paths.add(path)
            self._in_order.pop(path, None)
            self._in_order[path] = None

    def _reads(self, path: str) -> None:
        # What a job reads back is not what was there before it.
        if path not in self._written:
            self._note(self._read, path)

    def _maps(self, thread: int, arguments: list[int]) -> int:
        descriptor = ctypes.c_int(arguments[4]).value
        self._note(self._mapped, os.readlink(f"/proc/{thread}/fd/{descriptor}"))
        return 0

    def _change(self, path: str) -> int:
        if self._table and is_in_table(os.path.realpath(path), self._table):
            return errno.EROFS
        self._note(self._written, path)
        return 0

    def _opens(self, place: Place, flags_behind_pointer: bool = False) -> Answer:
        def hear(thread: int, arguments: list[int]) -> int:
            path, flags = _path(thread, arguments, place), arguments[place[1] + 1]
            if flags_behind_pointer:
                flags = ctypes.c_uint64.from_buffer_copy(read_memory(thread, flags, 8)).value
            # With both, it makes a file that has no name.
            if flags & _WRITING and not flags & os.O_DIRECTORY:
                if flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_EXCL):
                    self._reads(path)
                return self._change(path)
            self._reads(f"{path}/" if flags & os.O_DIRECTORY else path)
            return 0

        return _lenient(hear)

    def _runs(self, place: Place) -> Answer:
        def hear(thread: int, arguments: list[int]) -> int:
            if self._launchers:
                self._launchers -= 1
            elif not self._has_begun:
                self._has_begun = True
                self._on_begin(thread)
            self._note(self._read, _path(thread, arguments, place))
            return 0

        return _lenient(hear)

    def _changes(self, places: list[Place]) -> Answer:
        def hear(thread: int, arguments: list[int]) -> int:
            self._on_change()
            *source, target = (_path(thread, arguments, place) for place in places)
            # `mv` and `ln` first try the folder that a file is to go in as its new name.
            is_folder = os.path.isdir(target) and not os.path.islink(target)
            return max(map(self._change, source if is_folder else [*source, target]), default=0)

        return _lenient(hear)

    def _notes(self, paths: set[str], place: Place) -> Answer:
        def hear(thread: int, arguments: list[int]) -> int:
            self._note(paths, _path(thread, arguments, place))
            return 0

        return _lenient(hear)
