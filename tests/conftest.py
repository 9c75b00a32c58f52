import signal

from hypothesis import settings

from tests.support.memory import in_memory, on_disk  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts a background job with these ignored, and nohup ignores SIGHUP. The commands that
# the tests start would inherit that, whereas a handler doesn't outlive exec.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda number, frame: None)
