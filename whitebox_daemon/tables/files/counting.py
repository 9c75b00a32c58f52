"""Adding batches to a tally, on the threads that parse them, within the table's limits."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from whitebox_daemon.tables.files.batches import in_order
from whitebox_daemon.tables.files.format import Job
from whitebox_daemon.tables.files.row_cache import RowCache
from whitebox_daemon.tables.rejects import refuse_if_too_many
from whitebox_daemon.tables.rows import Rows
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.tally import Tally
from whitebox_daemon.values.errors import WhiteboxError

_HOPELESS_ROWS = 100_000
"""With this many more rejected rows than ratings, the rest of the table is not waited for."""


class _Outcome(NamedTuple):
    """What must be taken in order. Unlike a batch, it doesn't hold on to a block's bytes."""

    lines: int
    ratings: int
    rejected: int
    first_rejected: tuple[int, str] | None
    rows: Rows | None


@dataclass
class Counting:
    tally: Tally
    settings: TableSettings
    row_cache: RowCache | None = None
    lines: int = 0
    """How many have been read."""

    def add(self, jobs: Iterable[Job], path: Path, unit: str) -> None:
        """`unit` comes before the number of a rejected line. The tally is left to be settled."""
        tally = self.tally
        for outcome in in_order(partial(self._counted, job) for job in jobs):
            tally.ratings += outcome.ratings
            tally.rejected_rows += outcome.rejected
            if outcome.first_rejected and not tally.first_rejected:
                line, reason = outcome.first_rejected
                tally.first_rejected = f"{unit} {self.lines + line + 1}: {reason}"
            self.lines += outcome.lines
            if self.row_cache and outcome.rows is not None:
                self.row_cache.add(outcome.rows)
            self._hold_to_limits(path)

    def _counted(self, job: Job) -> _Outcome:
        batch = job()
        checked = batch.checked
        self.tally.users.count(checked.accepted["user"])
        self.tally.items.count(checked.accepted["item"])
        rows = checked.rows if self.row_cache and self.row_cache.is_whole else None
        return _Outcome(batch.lines, len(checked), checked.rejected, checked.first_rejected, rows)

    def _hold_to_limits(self, path: Path) -> None:
        tally, settings = self.tally, self.settings
        if tally.users.exceeds(settings.max_ids) or tally.items.exceeds(settings.max_ids):
            raise WhiteboxError(
                f"{path}: more than {settings.max_ids:,} different users or items; "
                "check `columns`, or raise `max_ids`"
            )
        if tally.rejected_rows > _HOPELESS_ROWS + tally.ratings:
            refuse_if_too_many(
                tally.ratings,
                tally.rejected_rows,
                tally.first_rejected,
                settings.max_rejected_share,
            )
