"""The small parent of one trial, which outlives the daemon just long enough to kill the trial.

It adopts every orphan of the trial, so no fork, new session or double fork escapes it. When its
socket to the daemon closes, as it does even on kill -9, it kills them all. Being small, it also
keeps the daemon's own peak out of the trial's `ru_maxrss`, which a child inherits.

It runs under `python -I -S`, and imports nothing that takes long.
"""

import ctypes
import marshal
import os
import resource
import select
import signal
import time

TYPE_CHECKING = False  # Importing `typing` would take longer than all the rest.
if TYPE_CHECKING:
    from whitebox_daemon.execution.supervisor.watched_calls import Oversight

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_prctl = ctypes.CDLL(None).prctl


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def threads(pid: int) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/task")  # noqa: PTH208
    except OSError:
        return []


def children(pid: int) -> list[int]:
    """Each thread has its own. A process that has just ended has none."""
    lists = (read_proc(f"{pid}/task/{thread}/children") for thread in threads(pid))
    return [int(child) for each in lists for child in each.split()]


def read_proc(name: str) -> bytes:
    """Empty once the process has ended."""
    try:
        with open(f"/proc/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError:
        return b""


def become(command: list[str], env: dict[str, str], folder: str | None = None) -> None:
    """Turn a fresh fork into `command`, which dies with its parent. Exits as a shell would."""
    code = 126
    try:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if folder:
            os.chdir(folder)
        os.execvpe(command[0], command, env)
    except (OSError, ValueError) as error:
        code += isinstance(error, FileNotFoundError)
        what = f"in {folder}" if folder and not os.path.isdir(folder) else command[0]  # noqa: PTH112
        os.write(2, os.fsencode(f"can't run {what}: {getattr(error, 'strerror', error)}\n"))
    finally:
        os._exit(code)


def _start(command: list[str], env: dict[str, str], folder: str, watch: Oversight | None) -> int:
    pid = os.fork()
    if pid == 0:
        os.setsid()
        # A core file would hold the sample.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            with open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
                score.write("1000")
        finally:
            if watch:
                watch.enter()
            become(command, env, folder)
    return pid


def _wait(trial: int, line: int, signals: int, watch: Oversight | None) -> int | None:
    """The trial's exit code, or None when it is to be killed."""
    events = select.poll()
    calls = watch.listen() if watch else None
    for source in (line, signals, *([calls.listener] if calls else [])):
        events.register(source, select.POLLIN)
    while line not in (ready := dict(events.poll())):
        if calls and calls.listener in ready:
            if ready[calls.listener] & select.POLLIN:
                calls.answer()
            elif ready[calls.listener] & select.POLLHUP:
                events.unregister(calls.listener)
        if signals in ready:
            if set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                return None
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == trial:
                    return os.waitstatus_to_exitcode(ended[1])
    return None


def _kill_all() -> None:
    """Only our own children's ids can't be reused under us; theirs become ours as they die."""
    while pids := children(os.getpid()):
        for pid in pids:
            # A whole group dies at once, however fast it forks.
            for kill, target in ((os.killpg, os.getpgid(pid)), (os.kill, pid)):
                try:
                    if target != os.getpid():
                        kill(target, signal.SIGKILL)
                except OSError:
                    continue
        for pid in pids:
            os.waitpid(pid, 0)


def main(line: int, meter: int) -> None:
    os.set_inheritable(line, False)
    os.set_inheritable(meter, False)
    adopt_orphans()
    signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    with open(line, "rb", closefd=False) as request:
        command, env, folder, oversight = marshal.load(request)
    watch = None
    if oversight:
        from whitebox_daemon.execution.supervisor.watched_calls import Oversight

        watch = Oversight(line, meter, **oversight)
    started = time.monotonic()
    trial = _start(command, env, folder, watch)
    os.close(0)
    try:
        code = _wait(trial, line, signals, watch)
        wall_seconds = time.monotonic() - started
        seen = watch.report() if watch else {}
    finally:
        _kill_all()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    largest_bytes = usage.ru_maxrss * 1024
    if watch:
        largest_bytes = watch.largest_bytes(largest_bytes)
    report = (code, wall_seconds, usage.ru_utime + usage.ru_stime, largest_bytes, seen)
    try:
        with open(line, "wb") as answer:
            marshal.dump(report, answer)
        # Our counters hold the trial's last writes, and the daemon has yet to read them.
        os.read(meter, 1)
        os.close(meter)
    finally:
        os._exit(0)
