"""The one kind of error that users see."""

MISSING_TOPN = "needs the topn extra: pip install 'whitebox-daemon[topn]'"


class WhiteboxError(Exception):
    """A fault that the user can mend. Its text is one line naming the key, file or line."""


def fault_text(error: BaseException) -> str:
    """A library's message may quote a row or a password, and the path of a table's part may hold
    an id. So only Whitebox's messages, and a failed import's, are shown.
    """
    if isinstance(error, WhiteboxError | ImportError):
        return str(error)
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
