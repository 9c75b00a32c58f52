"""The one kind of error that users see."""

MISSING_TOPN = "needs the topn extra: pip install 'whitebox-daemon[topn]'"


class WhiteboxError(Exception):
    """A fault that the user can mend. Its text is one line naming the key, file or line."""
