"""Why a trial didn't finish, in words that hold no value of the table."""

from whitebox_daemon.trials.process import Finished
from whitebox_daemon.trials.redaction import redact
from whitebox_daemon.values.workload import Workload

_HINTS = {
    ("Read-only file system",): "add that folder to its output folders",
    ("Connection refused", "Network is unreachable", "name resolution", "ConnectionError"): (
        "a trial can't reach any server, so skip that step when WHITEBOX_TRIAL=1"
    ),
}


def explain_failure(workload: Workload, finished: Finished) -> str | None:
    if finished.outcome != "failed" or str(finished.error)[:20] not in finished.stderr:
        return finished.error
    error = redact(str(finished.error), (), "")
    hints = [
        hint for signs, hint in _HINTS.items() if any(each in finished.stderr for each in signs)
    ]
    sandboxed = workload.script and workload.script.sandbox
    return f"{error} (in the sandbox: {hints[0]})" if hints and sandboxed else error
