"""How a command reports an exception, without any value from a table.

A library's message may quote a row or a password, and the path of a table's part may hold an id,
as in user=ann/part-0.csv. So only Whitebox's messages, and a failed import's, are shown.
"""

import sys

from whitebox_daemon.values.errors import WhiteboxError


def fault_text(error: BaseException) -> str:
    if isinstance(error, WhiteboxError | ImportError):
        return str(error)
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__


def print_fault(error: BaseException) -> None:
    """Where it was raised, and what kind it is."""
    import traceback

    traceback.print_tb(error.__traceback__)
    print(f"whitebox: unexpected error: {fault_text(error)}", file=sys.stderr)
