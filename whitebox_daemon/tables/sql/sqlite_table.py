"""A table in an SQLite file. It is on this machine, so its rows are counted here, like a file's.

The counts rank the ids, so a sample then takes one pass. Reading is imported on first use, so that
watching a table stays light.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from whitebox_daemon.tables.sql.database_table import DatabaseTable
from whitebox_daemon.tables.sql.sqlite import Sqlite
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, SampleSpec, Shape

if TYPE_CHECKING:
    from whitebox_daemon.tables.files.format import Extra, Job
    from whitebox_daemon.tables.rows import Rows
    from whitebox_daemon.tables.sql.sqlite_blocks import Blocks
    from whitebox_daemon.tables.tally import Tally


class SqliteTable(DatabaseTable[Sqlite]):
    _tally: Tally
    _counted_signs: object = None
    """The file's signs of change from just before `_tally` was counted."""

    def backfill(self, points: int = 48) -> tuple[DatedShape, ...]:
        from whitebox_daemon.tables.files.backfill import backfill

        def earlier_shapes(blocks: Blocks) -> tuple[DatedShape, ...]:
            batches = partial(self._ranked, blocks, SampleSpec())
            return backfill(batches, self.shape, points, self._settings.time_format)

        return self._once_counted("timestamp", earlier_shapes) if self._is_dated() else ()

    def subsets(self) -> Subsets:
        from whitebox_daemon.tables.files.subsets import count_subsets

        def counted(blocks: Blocks) -> Subsets:
            if not self.shape.ratings:
                return Subsets(self.shape)
            batches, time_format = (
                partial(self._ranked, blocks, SampleSpec()),
                self._settings.time_format,
            )
            return count_subsets(batches, self._tally, self.shape, is_dated, time_format)

        is_dated = self._is_dated()
        return self._once_counted("timestamp", counted)

    def fetch[Result](self, spec: SampleSpec, use: Callable[[Iterable[Rows]], Result]) -> Result:
        extra: Extra = "native" if spec.native else None
        return self._once_counted(extra, lambda blocks: use(self._ranked(blocks, spec)))

    def _count(self) -> Shape:
        self._counted_signs = None
        return self._once_counted(None, lambda blocks: self.shape)

    def _is_dated(self) -> bool:
        relation = self._relation or self._engine.connected(self._prepared)
        return relation.chosen.timestamp is not None

    def _once_counted[Result](self, extra: Extra, use: Callable[[Blocks], Result]) -> Result:
        """`use` gets the very rows that were counted. If they may differ, they are counted anew."""
        from whitebox_daemon.tables.sql.sqlite_blocks import Blocks

        def work(recount: bool) -> Result:
            blocks = Blocks(self._engine, self._prepared(), extra)
            # A query can give another answer each time.
            if recount or blocks.is_copy:
                self._counted_signs = None
                self._recount(blocks)
            return use(blocks)

        signs = self._engine.signs_of_change()
        is_current = signs == self._counted_signs
        result = self._engine.connected(partial(work, not is_current))
        if is_current and signs != self._engine.signs_of_change():
            result = self._engine.connected(partial(work, True))
        self._counted_signs = signs
        return result

    def _recount(self, blocks: Blocks) -> None:
        from whitebox_daemon.tables.files.counting import Counting
        from whitebox_daemon.tables.tally import Tally

        path, tally = self._settings.local_path, Tally()
        assert path
        Counting(tally, self._settings).add(blocks.counting_jobs(), path, "row")
        tally.settle()
        self._tally = tally
        self._shape = tally.shape()

    def _ranked(self, blocks: Blocks, spec: SampleSpec) -> Iterator[Rows]:
        from whitebox_daemon.tables.files.batches import in_order
        from whitebox_daemon.tables.sampling.selection import candidates

        def taken(job: Job) -> Rows:
            return candidates(self._tally.ranked(job().checked.rows), spec, self.shape)

        return in_order(partial(taken, job) for job in blocks.jobs())
