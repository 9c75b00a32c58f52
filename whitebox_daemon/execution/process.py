"""Launch one trial, hold it to its limits, and kill it with all its children."""

import contextlib
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import whitebox_daemon
from whitebox_daemon.execution.environment import trial_environment
from whitebox_daemon.execution.failures.stderr_tail import shortened
from whitebox_daemon.execution.memory.host import available_bytes, total_bytes
from whitebox_daemon.execution.memory.process_tree import TreeMeter
from whitebox_daemon.values.trial import Outcome
from whitebox_daemon.values.units import format_duration, format_size

__all__ = ["Finished", "Running", "Supervision", "available_bytes", "start"]

MAX_PROCESSES = 1000
_SAMPLE_SECONDS = 0.02
_ASK_SECONDS = 0.1
_FASTEST_BYTES_PER_SECOND = 8 << 30
_KILL_SECONDS = 3.0
# A trial that is killed from outside with less of its cap, or of the machine, wasn't the cause.
_NEAR_THE_CAP, _MUCH_OF_THE_MACHINE = 0.9, 0.5
_SUPERVISOR = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from whitebox_daemon.execution.supervisor.main import main; main(*map(int, sys.argv[2:]))"
)
_INSTALLED_IN = str(Path(whitebox_daemon.__file__).parent.parent)

type _Report = tuple[int | None, float, float, int, dict[str, Any]]


@dataclass(frozen=True)
class Supervision:
    """What the supervisor does about a script's system calls. It always notes the files opened."""

    sandboxed: bool = False
    """The command is bubblewrap's, and is to be kept from the host's sockets."""
    memory_folders: tuple[str, ...] = ()
    """One folder on each tmpfs of the sandbox's own."""
    lookups: bool = False
    """Also note paths that are only looked up. There are many more of those."""
    table: str | None = None
    """A path or a glob that the trial may not change."""


@dataclass(frozen=True)
class Seen:
    """Absolute paths, spelt as the trial spelt them. They needn't exist."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    looked_up: set[str] = field(default_factory=set)
    made: set[str] = field(default_factory=set)
    """Folders that it asked to have made."""
    mapped: set[str] = field(default_factory=set)
    """Files that it mapped into memory, by their real paths."""
    in_order: list[str] = field(default_factory=list)
    """Every path, by when it was last used."""
    held_seconds: float = 0.0
    """How long the trial was held up by being watched."""


@dataclass(frozen=True)
class Finished:
    outcome: Outcome
    wall_seconds: float
    """From the command's launch to its end, without our own overhead."""
    cpu_seconds: float
    peak_bytes: int
    error: str | None = None
    """Why it was killed, or how it ended. Never any of its own words, which may quote the table."""
    exit_code: int | None = None
    """Negative for a signal, and None when we killed it."""
    stderr: str = ""
    """Its end, with the last tracebacks from their start."""
    waited_seconds: float = 0.0
    """The longest that one of its processes stood in line for a processor."""
    seen: Seen = field(default_factory=Seen)


class Running:
    """Leaving the context kills whatever is left of the trial."""

    def __init__(
        self, request: bytes, stdin: bool, sandboxed: bool, excess: Callable[[], str | None]
    ) -> None:
        self._started = time.monotonic()
        self._excess = excess
        self._line, their_line = socket.socketpair()
        self._meter_line, their_meter_line = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with their_line, their_meter_line:
            lines = [their_line.fileno(), their_meter_line.fileno()]
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _SUPERVISOR, _INSTALLED_IN, *map(str, lines)],
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                bufsize=0,
                pass_fds=lines,
                env=trial_environment({}),
                start_new_session=True,
            )
        self._meter = TreeMeter(self._supervisor.pid, sandboxed)
        self._line.sendall(request)
        assert self._supervisor.stderr
        self._stderr = self._supervisor.stderr
        os.set_blocking(self._stderr.fileno(), False)
        self._tail = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._meter.shared.close()
        for file in (self._line, self._supervisor.stdin, self._stderr):
            if file:
                file.close()
        # A process stuck on a dead disk can't be killed yet; the supervisor waits for it.
        with self._meter_line, contextlib.suppress(OSError):
            self._meter_line.shutdown(socket.SHUT_WR)
            self._meter_line.settimeout(_KILL_SECONDS)
            while self._meter_line.recv(1):
                pass
        # All that is left for it is to unmount the sandbox, which waits for the disk.
        threading.Thread(target=self._supervisor.wait, daemon=True).start()

    def send(self, line: str) -> None:
        """Write one line to the trial's standard input. If it has died, `wait` says why."""
        assert self._supervisor.stdin
        with contextlib.suppress(BrokenPipeError):
            self._supervisor.stdin.write(f"{line}\n".encode())

    def wait(
        self,
        *,
        seconds: float,
        memory_bytes: int,
        interrupted: Callable[[], str | None] = lambda: None,
    ) -> Finished:
        """`seconds` count from this call."""
        stopped = self._watch(seconds, memory_bytes, interrupted)
        code, wall_seconds, cpu_seconds, largest_bytes, seen = self._report()
        self._drain()
        stderr = self._tail.decode(errors="replace")
        self._meter.sample(last=True)
        peak_bytes = self._meter.finish(largest_bytes)
        needed_much = peak_bytes >= min(
            _NEAR_THE_CAP * memory_bytes, _MUCH_OF_THE_MACHINE * total_bytes()
        )
        outcome, error = stopped if stopped and code is None else _judge(code, needed_much)
        return Finished(
            outcome,
            wall_seconds,
            max(cpu_seconds, self._meter.cpu_seconds),
            peak_bytes,
            error,
            code,
            stderr,
            self._meter.waited_seconds,
            Seen(**seen),
        )

    def _watch(
        self, seconds: float, memory_bytes: int, interrupted: Callable[[], str | None]
    ) -> tuple[Outcome, str] | None:
        """Why the trial must be killed, or None when it ended by itself."""
        ask_at = sample_at = time.monotonic()
        deadline = ask_at + seconds
        events = select.poll()
        events.register(self._line, select.POLLIN)
        events.register(self._stderr, select.POLLIN)
        events.register(self._meter_line, select.POLLIN)
        pause = 0.0
        while True:
            ready = dict(events.poll(pause * 1000))
            if self._meter_line.fileno() in ready and self._serve_supervisor():
                continue
            if self._line.fileno() in ready:
                return None
            if self._stderr.fileno() in ready and self._drain() == b"":
                events.unregister(self._stderr)
            now = time.monotonic()
            if now >= sample_at:
                sample_at = now + max(self._meter.sample(), self._period(memory_bytes))
            if self._meter.peak_bytes > memory_bytes:
                return "out_of_memory", f"it passed the memory cap of {format_size(memory_bytes)}"
            if len(self._meter.pids) > MAX_PROCESSES:
                return "failed", f"it started more than {MAX_PROCESSES} processes"
            if excess := self._excess():
                return "failed", excess
            if now >= deadline:
                return "timed_out", f"it was still running after {format_duration(seconds)}"
            if now >= ask_at:
                ask_at = now + _ASK_SECONDS
                if reason := interrupted():
                    return "interrupted", reason
            pause = min(sample_at, ask_at, deadline) - now

    def _period(self, memory_bytes: int) -> float:
        """A lone process keeps its own peak, so it needs watching only as it nears the cap."""
        if len(self._meter.pids) > 1 or self._meter.shared.total_bytes:
            return _SAMPLE_SECONDS
        reach_seconds = (memory_bytes - self._meter.peak_bytes) / _FASTEST_BYTES_PER_SECOND
        return min(max(reach_seconds, _SAMPLE_SECONDS), _ASK_SECONDS)

    def _serve_supervisor(self) -> bool:
        """Count the memory that it hands over, or take a reading. True if more may be waiting."""
        with contextlib.suppress(OSError):
            asked, descriptors, _, _ = socket.recv_fds(self._meter_line, 1, 1)
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
                self._meter.shared.adopt(descriptor)
                return True
            if asked:
                self._meter.sample()
                self._meter_line.send(b".")
        return False

    def _drain(self) -> bytes | None:
        """What there is of standard error now, and empty once it is closed."""
        if chunk := self._stderr.read(1 << 16):
            self._tail = shortened(self._tail + chunk)
        return chunk

    def _report(self) -> _Report:
        self._line.shutdown(socket.SHUT_WR)
        self._line.settimeout(_KILL_SECONDS)
        try:
            with self._line.makefile("rb") as answer:
                report: _Report = marshal.loads(answer.read())
        except EOFError, OSError:
            # The supervisor was itself killed, so what it last had is now ours to kill.
            for pid in self._meter.pids:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            return None, time.monotonic() - self._started, 0.0, 0, {}
        return report


def _judge(code: int | None, needed_much: bool) -> tuple[Outcome, str | None]:
    if code == 0:
        return "done", None
    if code is None:
        return "interrupted", "the trial was stopped from outside"
    # A shell or the sandbox reports its child's signal as 128 and the signal's number.
    number = -code if code < 0 else code - 128
    if number == signal.SIGKILL and not needed_much:
        return "interrupted", "the trial was killed from outside, far below its memory cap"
    if number == signal.SIGKILL:
        return "out_of_memory", "it was killed from outside, most likely for lack of memory"
    if code < 0 or number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL):
        return "failed", f"it died of signal {number} ({signal.strsignal(number)})"
    return "failed", f"it exited with code {code}"


def start(
    command: Sequence[str],
    *,
    env: Mapping[str, str],
    folder: Path | None,
    scratch: Path,
    stdin: bool = False,
    watch: Supervision | None = None,
    excess: Callable[[], str | None] = lambda: None,
) -> Running:
    """Run `command` in `folder`, or else in `scratch`. `env` is the workload's own additions.

    `excess` says when the trial has passed some other limit, and so has failed.
    """
    words, start_in = list(map(str, command)), str(folder or scratch)
    request = (words, trial_environment(env), start_in, asdict(watch) if watch else None)
    return Running(marshal.dumps(request), stdin, bool(watch and watch.sandboxed), excess)
