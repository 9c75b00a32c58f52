"""Runs a real retrain as if nothing stood between it and its caller, and measures it."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from whitebox_daemon.execution.memory.host import oom_kills, total_bytes
from whitebox_daemon.execution.memory.process_tree import TreeMeter
from whitebox_daemon.execution.supervisor import main
from whitebox_daemon.values.forecast import RunOutcome
from whitebox_daemon.values.resources import CPU, MEMORY, TIME, Amounts

_ENDING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT}
_PASSED_ON = {*_ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU}
_AWAITED = {*_PASSED_ON, signal.SIGCHLD}
_SAMPLE_SECONDS = 0.05
# A short job is sampled more often: each pause is this share of its age, within these bounds.
_SAMPLE_SHARE, _FIRST_SAMPLE_SECONDS = 0.01, 0.005
_OOM_POLL_SECONDS = 1.0
# How long a job may take to end once it has lost a process.
_OOM_AFTERMATH_SECONDS = 60.0
_MOST_OF_THE_MEMORY = 0.75
_BROADCAST_SECONDS = 0.05
_TIMEOUT_COMMANDS_CODE = 124


@dataclass(frozen=True)
class Ended:
    exit_code: int
    """Negative for a signal."""
    outcome: RunOutcome
    used: Amounts
    received: frozenset[int]
    """The signals that we were sent meanwhile."""

    def mirror(self) -> int:
        """Die of a signal that reached the command through us, or else give a shell's code."""
        number = -self.exit_code
        if number in self.received:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
            signal.raise_signal(number)
        return self.exit_code if number <= 0 else 128 + number


class _Witness:
    """An idle process beside the command, which tells a signal to us alone from one to all.

    A terminal, systemd and Slurm signal every process of a job. Passing that on as well would
    break into the command's handler of the first, perhaps while it saves a checkpoint.
    """

    def __init__(self) -> None:
        # It inherits our mask, so signals stay pending on it, and it ends when our pipe closes.
        self._process: subprocess.Popen[bytes] | None
        try:
            self._process = subprocess.Popen(
                ["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            )
        except OSError:
            self._process = None
        self.pid = self._process.pid if self._process else 0

    def saw(self, number: int) -> bool:
        time.sleep(_BROADCAST_SECONDS)
        pending = re.search(rb"ShdPnd:\s*(\w+)", main.read_proc(f"{self.pid}/status"))
        return bool(pending and int(pending[1], 16) >> (number - 1) & 1)

    def close(self) -> None:
        if self._process:
            self._process.communicate()


class _OomKiller:
    """Whether the kernel has lately killed a process of our cgroup. It doesn't say which."""

    def __init__(self) -> None:
        self._readings = deque([(time.monotonic(), oom_kills())])

    def watch(self) -> None:
        now = time.monotonic()
        if now - self._readings[-1][0] >= _OOM_POLL_SECONDS:
            self._readings.append((now, oom_kills()))
        while len(self._readings) > 1 and now - self._readings[1][0] > _OOM_AFTERMATH_SECONDS:
            self._readings.popleft()

    def struck(self) -> bool:
        return oom_kills() > self._readings[0][1]


def _outcome(code: int, received: set[int], oom_killer_ran: bool, peak_bytes: int) -> RunOutcome:
    # A shell between us and the trainer reports its signal as 128 and the signal's number.
    signals = {-code if code < 0 else code - 128, *(received & _ENDING)}
    # The victim may have been a neighbour. It was ours if we died as its victims do, or else, as
    # when a pool loses a worker and raises an error, if the memory that ran out was mostly ours.
    if (
        code
        and oom_killer_ran
        and (signal.SIGKILL in signals or peak_bytes >= _MOST_OF_THE_MEMORY * total_bytes())
    ):
        return "out_of_memory"
    if code == _TIMEOUT_COMMANDS_CODE or signals & {signal.SIGXCPU, signal.SIGALRM}:
        return "timed_out"
    # Even with code 0: a trainer that stops politely when told to hasn't done all its work.
    if signals & {signal.SIGKILL, signal.SIGTERM}:
        return "killed"
    return "failed" if code or signal.SIGINT in signals else "succeeded"


class _Retrain:
    def __init__(self, command: Sequence[str]) -> None:
        main.adopt_orphans()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        self._meter = TreeMeter(os.getpid())
        self._received: set[int] = set()
        self._cpu_seconds, self._largest_bytes = 0.0, 0
        self._oom_killer = _OomKiller()
        self._started = time.monotonic()
        # Until its exec, which closes this pipe, the child's memory is a copy of ours.
        begun, beginning = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            main.become(list(command), dict(os.environ))
        os.close(beginning)
        self._witness = _Witness()
        os.read(begun, 1)
        os.close(begun)

    def wait(self) -> Ended:
        sample_at = time.monotonic() + _FIRST_SAMPLE_SECONDS
        while (code := self._reap()) is None:
            if (now := time.monotonic()) >= sample_at:
                sample_at = now + self._sample(now - self._started)
            arrived = signal.sigtimedwait(_AWAITED, sample_at - now)
            if arrived and arrived.si_signo in _PASSED_ON:
                self._pass_on(arrived.si_signo)
        wall_seconds = time.monotonic() - self._started
        self._sample(wall_seconds, last=True)
        self._witness.close()
        self._received |= signal.sigpending() & _PASSED_ON
        # The kernel starts a child's peak at the size of the fork that it came from.
        own_bytes = int(main.read_proc("self/statm").split()[1]) * resource.getpagesize()
        known = self._largest_bytes > own_bytes or not self._meter.peak_bytes
        peak_bytes = self._meter.finish(self._largest_bytes if known else 0)
        outcome = _outcome(code, self._received, self._oom_killer.struck(), peak_bytes)
        received = frozenset(self._received)
        cpu_seconds = max(self._cpu_seconds, self._meter.cpu_seconds)
        used = {TIME: wall_seconds, CPU: cpu_seconds, MEMORY: peak_bytes}
        return Ended(code, outcome, used, received)

    def _sample(self, age_seconds: float, last: bool = False) -> float:
        """Returns the pause until the next."""
        period = min(max(_SAMPLE_SHARE * age_seconds, _FIRST_SAMPLE_SECONDS), _SAMPLE_SECONDS)
        # The retrain dies with us, so a reading that fails is only skipped.
        with contextlib.suppress(Exception):
            self._oom_killer.watch()
            period = max(self._meter.sample(self._witness.pid, last), period)
        return period

    def _reap(self) -> int | None:
        while (ended := os.wait4(-1, os.WNOHANG))[0]:
            pid, status, usage = ended
            self._cpu_seconds += usage.ru_utime + usage.ru_stime
            self._largest_bytes = max(self._largest_bytes, usage.ru_maxrss * 1024)
            if pid == self._pid:
                return os.waitstatus_to_exitcode(status)
        return None

    def _pass_on(self, number: int) -> None:
        self._received.add(number)
        sent_to_all = self._witness.saw(number)
        if sent_to_all:
            self._witness.close()
            self._witness = _Witness()
        if not sent_to_all or os.getpgid(self._pid) != os.getpgrp():
            # It may have become another user, who gets its signals from elsewhere.
            with contextlib.suppress(PermissionError):
                os.kill(self._pid, number)


def run_measured(command: Sequence[str]) -> Ended:
    """Takes over this process's signals and children for good, so call it from a command only."""
    return _Retrain(command).wait()
