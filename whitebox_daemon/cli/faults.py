"""How a command reports an exception, without any value from a table."""

import sys

from whitebox_daemon.values.errors import fault_text


def print_fault(error: BaseException) -> None:
    """Where it was raised, and what kind it is."""
    import traceback

    traceback.print_tb(error.__traceback__)
    print(f"whitebox: unexpected error: {fault_text(error)}", file=sys.stderr)
