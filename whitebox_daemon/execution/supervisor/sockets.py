"""Keeps a sandboxed trial from the host's sockets, while it may still use its own.

A network namespace leaves Unix sockets in the file system open to it. Forbidding them all would
break `multiprocessing.Manager` and PyTorch's loaders, and masking known ones misses any that a
container shares or that appear later. So the supervisor is asked about every `connect`, through
seccomp, and allows a path only if the trial itself listens there.
"""

import errno
import socket
import struct

from whitebox_daemon.execution.supervisor.seccomp import (
    EQUAL,
    GREATER,
    MASKED_EQUAL,
    Comparison,
    Rule,
    read_memory,
)

_TYPE_MASK = 0xF
_LONGEST_ADDRESS = 110


def socket_rules() -> list[Rule]:
    own_families = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
    # Some other families, such as a virtual machine's line to its host, have no namespaces.
    families: list[Comparison] = [(0, GREATER, max(own_families), 0)]
    families += [
        (0, EQUAL, each, 0) for each in range(max(own_families)) if each not in own_families
    ]
    unix: Comparison = (0, EQUAL, socket.AF_UNIX, 0)
    return [
        ("connect", _connect, []),
        ("io_uring_setup", errno.ENOSYS, []),
        *(("socket", errno.EAFNOSUPPORT, [family]) for family in families),
        # A datagram goes to any path without a `connect`. On Unix sockets, raw means datagram.
        *(
            (call, errno.EACCES, [unix, (1, MASKED_EQUAL, _TYPE_MASK, kind)])
            for call in ("socket", "socketpair")
            for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW)
        ),
    ]


def _connect(thread: int, arguments: list[int]) -> int:
    return 0 if _is_own(thread, *arguments[1:3]) else errno.ECONNREFUSED


def _is_own(thread: int, address: int, length: int) -> bool:
    try:
        target = read_memory(thread, address, min(length, _LONGEST_ADDRESS))
        path = target[2:].partition(b"\0")[0]
        # Internet addresses and abstract names lead nowhere outside the trial's network namespace.
        if target[:2] != struct.pack("H", socket.AF_UNIX) or not path:
            return True
        with open(f"/proc/{thread}/net/unix", "rb") as bound:  # noqa: PTH123
            return any(line.split(None, 7)[7:] == [path + b"\n"] for line in bound)
    except OSError, OverflowError:
        return False
