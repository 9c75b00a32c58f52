"""The part of a trial's standard error that can say why it failed, however much there is."""

_TRACEBACK = b"Traceback (most recent call last):"
# An exception in a worker, or one raised while handling another, prints several.
_MOST_TRACEBACKS = 4
_START_BYTES, _END_BYTES = 32 << 10, 8 << 10


def shortened(stderr: bytes) -> bytes:
    """Keeps the end, and the start of each of the last tracebacks, where its frames are."""
    before, *tracebacks = stderr.rsplit(_TRACEBACK, _MOST_TRACEBACKS)
    return _TRACEBACK.join([before[-_END_BYTES:], *map(_without_middle, tracebacks)])


def _without_middle(text: bytes) -> bytes:
    if len(text) <= _START_BYTES + _END_BYTES:
        return text
    return text[:_START_BYTES] + text[-_END_BYTES:]
