"""How a job gets its table: as a path that we fill in, or by itself."""

from pathlib import Path

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.workload import Workload

PLACEHOLDER = "{ratings}"
GIVE_IT_A_SAMPLE = f"have it read a file from the path in {PLACEHOLDER}"


def takes_sample(workload: Workload) -> bool:
    assert workload.script
    return any(PLACEHOLDER in word for word in (*workload.script.command, *workload.env.values()))


def check_access(workload: Workload, table: Path | None) -> None:
    """Raises WhiteboxError if no sample can reach the job. `table` is None on a server."""
    assert workload.script
    if takes_sample(workload):
        return
    if table is None:
        raise WhiteboxError(
            f"the job's table is on a server, which a trial can't reach; {GIVE_IT_A_SAMPLE}, "
            "or leave out the command to have the workload forecast from its recorded runs"
        )
    if not workload.script.sandbox:
        raise WhiteboxError(
            "without the sandbox, the job would read the real table and publish its model; "
            f"turn the sandbox on, or {GIVE_IT_A_SAMPLE}"
        )
