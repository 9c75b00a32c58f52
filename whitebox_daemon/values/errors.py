"""The one kind of error that users see."""


class WhiteboxError(Exception):
    """A fault that the user can mend. Its text is one line naming the key, file or line."""
