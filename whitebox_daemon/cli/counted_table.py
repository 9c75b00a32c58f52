"""A counted table to run trials on, for the commands that keep no state."""

import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from whitebox_daemon.cli.render import progress_line
from whitebox_daemon.evidence.gather import gather_evidence
from whitebox_daemon.execution.environment import withhold
from whitebox_daemon.execution.obstacles import GuardSettings, obstacle
from whitebox_daemon.forecast.forecast import make_forecast
from whitebox_daemon.methods.runner import Interrupted
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.scratch import scratch_folder
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.table import Table
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.forecast import Forecast, Inputs
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, Sampler, Shape
from whitebox_daemon.values.trial import Evidence
from whitebox_daemon.values.workload import Workload


@dataclass(frozen=True)
class CountedTable:
    table: Table
    shape: Shape
    sampler: Sampler
    scratch: Path
    progress: Callable[[str], None]
    interrupted: Callable[[], str | None]

    def forecast(self, workload: Workload, evidence: Evidence, *, growth: bool = False) -> Forecast:
        """Growth and subsets take more passes over the table, so only when they have a use."""
        inputs = Inputs(workload, self.shape, evidence, exported=self.table.exported)
        result = make_forecast(inputs, time.time())
        is_short = result.verdict in ("at_risk", "over")
        if not (is_short or growth):
            return result
        inputs = replace(
            inputs, shapes=self.past_shapes, subsets=self.subsets if is_short else None
        )
        return make_forecast(inputs, time.time())

    @cached_property
    def past_shapes(self) -> tuple[DatedShape, ...]:
        """Growth is only an aid, so dates that can't be read don't cost the forecast."""
        try:
            return self.table.backfill()
        except WhiteboxError as error:
            print(f"whitebox: the table's growth is unknown: {error}", file=sys.stderr)
            return ()

    @cached_property
    def subsets(self) -> Subsets | None:
        """Without them there are still remedies, but fewer and more cautious ones."""
        self.progress("counting the newest ratings and the busiest users and items")
        try:
            return self.table.subsets()
        except WhiteboxError as error:
            print(f"whitebox: windows and minimum counts are unknown: {error}", file=sys.stderr)
            return None

    def run_trials(self, workload: Workload) -> Evidence:
        try:
            return gather_evidence(
                workload,
                self.shape,
                self.sampler,
                self.scratch,
                interrupted=self.interrupted,
                progress=lambda text: self.progress(f"{workload.name}: {text}"),
            )
        except Interrupted as reason:
            raise WhiteboxError(f"the trials had to stop: {reason}") from reason


@contextlib.contextmanager
def count_table(
    settings: TableSettings, guard: GuardSettings | None = None, state_dir: Path | None = None
) -> Iterator[CountedTable]:
    def interrupted() -> str | None:
        return obstacle(guard or GuardSettings(), state_dir, time.time())

    if settings.password and settings.password.env:
        withhold([settings.password.env])
    # When told to end, kill the trials and remove the samples first.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    with (
        progress_line() as progress,
        scratch_folder() as folder,
        open_table(settings) as table,
    ):
        progress("counting the table")
        shape = table.scan()
        with table.sampler(folder) as sampler:
            yield CountedTable(table, shape, sampler, folder, progress, interrupted)
