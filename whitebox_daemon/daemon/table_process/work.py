"""What a table's process can do with its table."""

import time
from contextlib import ExitStack
from pathlib import Path

from whitebox_daemon.execution import environment, obstacles
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, Sampler, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload


class TableWork:
    """Its public methods are the requests that the daemon can make."""

    def __init__(self, scratch: Path, resources: ExitStack) -> None:
        self._scratch = scratch
        self._resources = resources
        self._sampler: Sampler | None = None
        self._samples = resources.enter_context(ExitStack())

    def open(
        self, settings: TableSettings, cache_dir: Path | None, secret_variables: list[str]
    ) -> bool:
        environment.withhold(secret_variables)
        self._table = self._resources.enter_context(
            open_table(settings, cache_dir, sampling=bool(cache_dir))
        )
        self._resources.push(self._samples)
        return self._table.exported

    def change_token(self) -> str:
        return self._table.change_token()

    def stored_bytes(self) -> int | None:
        return self._table.stored_bytes()

    def scan(self) -> Shape:
        self._samples.close()
        self._sampler = None
        self._shape = self._table.scan()
        return self._shape

    def backfill(self) -> tuple[DatedShape, ...]:
        return self._table.backfill()

    def subsets(self) -> Subsets:
        return self._table.subsets()

    def gather(
        self, workload: Workload, settings: obstacles.GuardSettings, state_dir: Path, seconds: float
    ) -> Evidence | str:
        """A round of trials on the table as last scanned, or the reason that it was interrupted."""
        from whitebox_daemon.evidence.gather import gather_evidence
        from whitebox_daemon.methods.runner import Interrupted

        deadline = time.monotonic() + seconds

        def interrupted() -> str | None:
            if time.monotonic() > deadline:
                return "the daily budget for trials is spent"
            return obstacles.obstacle(settings, state_dir, time.time())

        if self._sampler is None:
            self._sampler = self._samples.enter_context(self._table.sampler(self._scratch))
        try:
            return gather_evidence(
                workload,
                self._shape,
                self._sampler,
                self._scratch,
                interrupted=interrupted,
            )
        except Interrupted as reason:
            return str(reason)
