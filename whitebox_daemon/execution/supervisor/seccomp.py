"""Has the kernel ask the supervisor about some of a trial's system calls, before it makes them."""

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress

GREATER, EQUAL, MASKED_EQUAL = 6, 4, 7

_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_OTHER_ARCHITECTURES, _NO_NEW_PRIVILEGES, _KEEP_SPECULATION = 2, 3, 7
_RECEIVE, _RESPOND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE, _STAY_ON_ONE_CORE = 1, 1
_COMPARISON = struct.Struct("IiQQ")
_REQUEST = struct.Struct("QI4xi12x6Q")  # id, thread, call and its arguments
_RESPONSE = struct.Struct("QqiI")

type Comparison = tuple[int, int, int, int]
"""An argument's position, an operator and two operands."""
type Answer = Callable[[int, list[int]], int]
"""From a thread and its arguments to an error number, or 0 to let the call go on."""
type Rule = tuple[str, int | Answer, list[Comparison]]
"""A call, the error that it gets or who answers it, and when."""


def read_memory(thread: int, address: int, length: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, length, address)
    finally:
        os.close(memory)


def _check(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


class Filter:
    """Made before a fork. The child calls `enter`, and the parent `listen` and then `answer`."""

    def __init__(self, rules: Iterable[Rule], confines: bool) -> None:
        self._library = library = ctypes.CDLL("libseccomp.so.2")
        library.seccomp_init.restype = ctypes.c_void_p
        self._rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))
        # Older kernels slow a filtered process down, which a trial would then measure.
        library.seccomp_attr_set(self._rules, _KEEP_SPECULATION, 1)
        if not confines:
            library.seccomp_attr_set(self._rules, _OTHER_ARCHITECTURES, _ALLOW)
        self._answers: dict[int, Answer] = {}
        for call, verdict, comparisons in rules:
            number = library.seccomp_syscall_resolve_name(call.encode())
            if number < 0:
                continue  # This architecture has no such call.
            if isinstance(verdict, int):
                action = _ERRNO | verdict
            else:
                action, self._answers[number] = _NOTIFY, verdict
            packed = b"".join(_COMPARISON.pack(*each) for each in comparisons)
            count = len(comparisons)
            _check(library.seccomp_rule_add_array(self._rules, action, number, count, packed))
        self._ours, self._theirs = socket.socketpair()
        self.listener = -1

    def enter(self) -> None:
        """Filter this process and all that it starts."""
        # Root needn't give up setuid programs to load a filter, unless it lacks CAP_SYS_ADMIN.
        self._library.seccomp_attr_set(self._rules, _NO_NEW_PRIVILEGES, 0)
        if self._library.seccomp_load(self._rules) < 0:
            self._library.seccomp_attr_set(self._rules, _NO_NEW_PRIVILEGES, 1)
            _check(self._library.seccomp_load(self._rules))
        listener = _check(self._library.seccomp_notify_fd(self._rules))
        # Not `send_fds`, whose import of a module would wait for an answer that nobody can give.
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))
        self._theirs.sendmsg([b"."], [rights])

    def listen(self) -> bool:
        """False if the child couldn't enter."""
        self._theirs.close()
        with self._ours:
            received = socket.recv_fds(self._ours, 1, 1)[1]
        if received:
            self.listener = received[0]
            with suppress(OSError):  # Since Linux 6.6.
                fcntl.ioctl(self.listener, _SET_FLAGS, _STAY_ON_ONE_CORE)
        return bool(received)

    def answer(self) -> None:
        request = bytearray(_REQUEST.size)
        try:
            fcntl.ioctl(self.listener, _RECEIVE, request)
            call, thread, number, *arguments = _REQUEST.unpack(request)
            error = self._answers[number](thread, arguments)
            response = _RESPONSE.pack(call, 0, -error, 0 if error else _CONTINUE)
            fcntl.ioctl(self.listener, _RESPOND, response)
        except FileNotFoundError:
            return  # The caller died, or a signal made it try again.
