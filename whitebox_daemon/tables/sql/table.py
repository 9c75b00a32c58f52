"""A table on a server, which counts it. Only shapes and samples leave the server."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from whitebox_daemon.tables.earlier_shapes import Stretches, dated_shapes
from whitebox_daemon.tables.sql.database_table import DatabaseTable
from whitebox_daemon.tables.sql.engine import Engine
from whitebox_daemon.tables.sql.queries import Queries
from whitebox_daemon.tables.sql.subsets import added_by_side, count_subsets
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, SampleSpec, Shape

if TYPE_CHECKING:
    from whitebox_daemon.tables.rows import Rows


class SqlTable(DatabaseTable[Engine]):
    def backfill(self, points: int = 48) -> tuple[DatedShape, ...]:
        shape = self.shape
        return self._engine.connected(lambda: self._past(shape, points))

    def subsets(self) -> Subsets:
        shape, engine = self.shape, self._engine
        return engine.connected(lambda: count_subsets(engine, self._queries(), shape))

    def fetch[Result](self, spec: SampleSpec, use: Callable[[Iterable[Rows]], Result]) -> Result:
        shape = self.shape
        return self._engine.connected(lambda: use(self._ranked(spec, shape)))

    def _count(self) -> Shape:
        return self._engine.connected(self._counted)

    def _queries(self) -> Queries:
        relation = self._prepared()
        return Queries(self._engine.dialect, relation.sql, relation.columns, relation.chosen)

    def _counted(self) -> Shape:
        queries = self._queries()
        sides = {side: [n or 0 for n in row] for side, *row in self._engine.rows(queries.shape())}
        stored, users, ratings, user_squares, top_degree, user_bytes, *top_user = sides["user"]
        _, items, _, item_squares, _, item_bytes, *top_item = sides["item"]
        top_ids = [
            int(top) if ratings and not texts else None for top, texts in (top_user, top_item)
        ]
        return Shape(
            users=int(users),
            items=int(items),
            ratings=int(ratings),
            user_degree_squares=float(user_squares),
            item_degree_squares=float(item_squares),
            rejected_rows=int(stored - ratings),
            first_rejected=self._first_rejected(queries) if stored > ratings else None,
            largest_user_id=top_ids[0],
            largest_item_id=top_ids[1],
            id_bytes=int(user_bytes + item_bytes) / max(int(ratings), 1),
            largest_user_degree=int(top_degree),
        )

    def _first_rejected(self, queries: Queries) -> str | None:
        for place, fault in self._engine.rows(queries.first_rejected()):
            return (
                f"row {place}: {fault}" if self._engine.dialect.numbers_rows else f"a row: {fault}"
            )
        return None

    def _past(self, shape: Shape, points: int) -> tuple[DatedShape, ...]:
        queries = self._queries()
        if queries.chosen.timestamp is None:
            return ()
        [(first, last)] = self._engine.rows(queries.span())
        if first == last:
            return ()
        stretches = Stretches(float(first), float(last), points)
        added = added_by_side(self._engine.rows(queries.added(stretches)), points)
        return dated_shapes(shape, stretches, added["user"], added["item"])

    def _ranked(self, spec: SampleSpec, shape: Shape) -> Iterator[Rows]:
        from whitebox_daemon.tables.sql.samples import ranked_rows

        return map(ranked_rows, self._engine.arrays(self._queries().sample(spec, shape)))
