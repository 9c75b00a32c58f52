"""Keeps a sandboxed trial from the host's sockets, while it may still use its own.

A network namespace leaves Unix sockets in the file system open to it. Forbidding them all would
break `multiprocessing.Manager` and PyTorch's loaders, and masking known ones misses any that a
container shares or that appear later. So the warden is asked about every `connect`, through
seccomp, and allows a path only if the trial itself listens there.
"""

import ctypes
import errno
import os
import socket
import struct

_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_GREATER, _EQUAL, _MASKED_EQUAL = 6, 4, 7
_KEEP_SPECULATION = 7
_CONTINUE = 1
_TYPE_MASK = 0xF
_COMPARISON = struct.Struct("IiQQ")
_REQUEST = struct.Struct("QI4x16x8xQQ")  # id, thread, and the address and length given to connect
_RESPONSE = struct.Struct("QqiI")
_LONGEST_ADDRESS = 110

Comparison = tuple[int, int, int, int]


def _rules() -> list[tuple[int, str, list[Comparison]]]:
    refuse = _ERRNO | errno.EACCES
    own_families = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
    # Some other families, such as a virtual machine's line to its host, have no namespaces.
    families: list[Comparison] = [(0, _GREATER, max(own_families), 0)]
    families += [
        (0, _EQUAL, each, 0) for each in range(max(own_families)) if each not in own_families
    ]
    return [
        (_NOTIFY, "connect", []),
        (_ERRNO | errno.ENOSYS, "io_uring_setup", []),
        *((_ERRNO | errno.EAFNOSUPPORT, "socket", [family]) for family in families),
        # A datagram goes to any path without a `connect`. On Unix sockets, raw means datagram.
        *(
            (refuse, call, [(0, _EQUAL, socket.AF_UNIX, 0), (1, _MASKED_EQUAL, _TYPE_MASK, kind)])
            for call in ("socket", "socketpair")
            for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW)
        ),
    ]


class SocketGate:
    """Filters this process and all that it starts. Call `answer` when it is readable."""

    def __init__(self) -> None:
        self._library = library = ctypes.CDLL("libseccomp.so.2")
        library.seccomp_init.restype = ctypes.c_void_p
        rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))
        # Older kernels slow a filtered process down, which a trial would then measure.
        library.seccomp_attr_set(rules, _KEEP_SPECULATION, 1)
        for action, call, comparisons in _rules():
            number = library.seccomp_syscall_resolve_name(call.encode())
            packed = b"".join(_COMPARISON.pack(*each) for each in comparisons)
            _check(library.seccomp_rule_add_array(rules, action, number, len(comparisons), packed))
        _check(library.seccomp_load(rules))
        self._listener = _check(library.seccomp_notify_fd(rules))

    def fileno(self) -> int:
        return self._listener

    def answer(self) -> None:
        request = ctypes.create_string_buffer(1024)
        if self._library.seccomp_notify_receive(self._listener, request) < 0:
            return  # The caller died, or a signal made it try again.
        call, thread, address, length = _REQUEST.unpack_from(request)
        verdict = (0, _CONTINUE) if _is_own(thread, address, length) else (-errno.ECONNREFUSED, 0)
        self._library.seccomp_notify_respond(self._listener, _RESPONSE.pack(call, 0, *verdict))


def _check(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def _is_own(thread: int, address: int, length: int) -> bool:
    try:
        with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
            target = os.pread(memory.fileno(), min(length, _LONGEST_ADDRESS), address)
        path = target[2:].partition(b"\0")[0]
        # Internet addresses and abstract names lead nowhere outside the trial's network namespace.
        if target[:2] != struct.pack("H", socket.AF_UNIX) or not path:
            return True
        with open(f"/proc/{thread}/net/unix", "rb") as bound:  # noqa: PTH123
            return any(line.split(None, 7)[7:] == [path + b"\n"] for line in bound)
    except OSError, OverflowError:
        return False
