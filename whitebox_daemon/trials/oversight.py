"""The warden's side of watching a script: which system calls it hears of, and what it keeps."""

import os
from contextlib import suppress

from whitebox_daemon.trials.file_calls import FileCalls
from whitebox_daemon.trials.seccomp import Filter
from whitebox_daemon.trials.sockets import socket_rules
from whitebox_daemon.trials.warden import read_proc

_CANT_RUN = 126


def _busy_seconds() -> float:
    """Time on a processor, and in line for one."""
    return sum(map(int, read_proc("self/schedstat").split()[:2])) / 1e9


class Oversight:
    """Takes the fields of `process.Watch`."""

    def __init__(self, sandboxed: bool, lookups: bool, table: str | None) -> None:
        self._sandboxed = sandboxed
        self._files = FileCalls(sandboxed, table)
        self._filter: Filter | None = None
        self._fault: Exception | None = None
        self._busy_seconds = 0.0
        rules = self._files.rules(lookups) + (socket_rules() if sandboxed else [])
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
        return {**self._files.paths(), "held_seconds": _busy_seconds() - self._busy_seconds}
