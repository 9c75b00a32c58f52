"""The supervisor's side of watching a script: which system calls it hears of, and what it keeps."""

import fcntl
import os
import re
import select
import socket
import time
from contextlib import suppress

from whitebox_daemon.execution.supervisor.file_calls import FileCalls
from whitebox_daemon.execution.supervisor.main import read_proc
from whitebox_daemon.execution.supervisor.seccomp import Filter, Rule
from whitebox_daemon.execution.supervisor.sockets import socket_rules

_CANT_RUN = 126
_GET_OWNING_NAMESPACE = 0xB701
# Less is lost in the noise of a process's own memory.
_NOTABLE_BYTES = 256 << 10


def _busy_seconds() -> float:
    """Time on a processor, and in line for one."""
    return sum(map(int, read_proc("self/schedstat").split()[:2])) / 1e9


def _peak_bytes(process: int | str) -> int:
    found = re.search(rb"VmHWM:\s+(\d+)", read_proc(f"{process}/status"))
    return int(found[1]) * 1024 if found else 0


class Oversight:
    """Takes the fields of `process.Supervision`, the line to the daemon and a socket to its meter.

    A descriptor sent there is memory for it to count. A byte without one asks for a reading now,
    while the trial waits to free something.
    """

    def __init__(
        self,
        line: int,
        meter: int,
        sandboxed: bool,
        memory_folders: list[str],
        lookups: bool,
        table: str | None,
    ) -> None:
        self._line = line
        self._meter = socket.socket(fileno=os.dup(meter))
        self._sandboxed, self._memory_folders = sandboxed, memory_folders
        self._files = FileCalls(sandboxed, table, self._begin, self._before_change)
        self._tmpfs: list[int] = []
        self._metered_bytes = self._largest_bytes = 0
        self._has_memfds = self._has_segments = False
        self._filter: Filter | None = None
        self._fault: Exception | None = None
        self._busy_seconds = self._metering_seconds = 0.0
        rules: list[Rule] = [
            *self._files.rules(lookups),
            ("memfd_create", self._note_memfd, []),
            ("exit_group", self._before_exit, []),
        ]
        if sandboxed:
            rules += [*socket_rules(), ("shmget", self._show_segments, [])]
        try:
            self._filter = Filter(rules, confines=sandboxed)
        except (OSError, AttributeError) as error:
            self._fault = error

    def enter(self) -> None:
        """In the trial's first process. Only the sandbox can't do without a filter."""
        try:
            if self._filter:
                self._filter.enter()
        except (OSError, AttributeError) as error:
            self._fault = error
        if self._fault and self._sandboxed:
            needs = "can't filter sockets; it takes libseccomp 2.5, Linux 5.5"
            with suppress(OSError):
                os.write(2, f"{needs}: {self._fault}".encode())
            os._exit(_CANT_RUN)

    def listen(self) -> Filter | None:
        heard = self._filter and self._filter.listen()
        self._busy_seconds = _busy_seconds()
        return self._filter if heard else None

    def report(self) -> dict[str, object]:
        """The fields of `process.Seen`."""
        self._meter.close()
        held_seconds = _busy_seconds() - self._busy_seconds + self._metering_seconds
        return {**self._files.paths(), "held_seconds": held_seconds}

    def largest_bytes(self, reported_bytes: int) -> int:
        """The kernel starts a child's peak at our own size, which would hide a small job's."""
        is_ours = self._largest_bytes and reported_bytes <= _peak_bytes("self")
        return self._largest_bytes if is_ours else reported_bytes

    def _begin(self, thread: int) -> None:
        if self._sandboxed:
            # Unmounting an overlay flushes its whole disk. While we hold the mounts that is no part
            # of the trial's time, and what the trial wrote can be deleted first.
            os.open(f"/proc/{thread}/ns/mnt", os.O_RDONLY)
            for folder in self._memory_folders:
                self._tmpfs.append(os.open(f"/proc/{thread}/root{folder}", os.O_PATH))
                socket.send_fds(self._meter, [b"."], self._tmpfs[-1:])

    def _before_change(self) -> None:
        spaces = map(os.statvfs, self._tmpfs)
        used_bytes = sum((each.f_blocks - each.f_bfree) * each.f_frsize for each in spaces)
        if used_bytes > self._metered_bytes + _NOTABLE_BYTES:
            self._metered_bytes = used_bytes
            self._have_metered()

    def _note_memfd(self, thread: int, arguments: list[int]) -> int:
        self._has_memfds = True
        return 0

    def _before_exit(self, thread: int, arguments: list[int]) -> int:
        self._largest_bytes = max(self._largest_bytes, _peak_bytes(thread))
        if self._has_memfds:
            self._have_metered()
        self._before_change()
        return 0

    def _have_metered(self) -> None:
        started = time.monotonic()
        with suppress(OSError):
            self._meter.send(b".")
            # The daemon closes its line instead when the trial is to be killed.
            events = select.poll()
            for source in (self._meter, self._line):
                events.register(source, select.POLLIN)
            if self._meter.fileno() in dict(events.poll()):
                self._meter.recv(1)
        self._metering_seconds += time.monotonic() - started

    def _show_segments(self, thread: int, arguments: list[int]) -> int:
        """System V segments are listed only to a process in their namespace."""
        if not self._has_segments:
            self._has_segments = True
            if visitor := os.fork():
                os.waitpid(visitor, 0)
                return 0
            try:
                namespace = os.open(f"/proc/{thread}/ns/ipc", os.O_RDONLY)
                with suppress(OSError):  # Root's sandbox has no user namespace of its own.
                    os.setns(fcntl.ioctl(namespace, _GET_OWNING_NAMESPACE), os.CLONE_NEWUSER)
                os.setns(namespace, os.CLONE_NEWIPC)
                socket.send_fds(self._meter, [b"."], [os.open("/proc/sysvipc/shm", os.O_RDONLY)])
            finally:
                os._exit(0)
        return 0
