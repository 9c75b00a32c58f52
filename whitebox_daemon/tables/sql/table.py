"""A table behind an SQL engine. Only shapes and samples leave the server."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from whitebox_daemon.tables.columns import choose_columns
from whitebox_daemon.tables.earlier_shapes import Stretches, dated_shapes
from whitebox_daemon.tables.rejects import refuse_if_too_many
from whitebox_daemon.tables.sql.engine import Engine, subquery, this_hour
from whitebox_daemon.tables.sql.queries import SIDES, Queries
from whitebox_daemon.tables.sql.subsets import added_by_side, count_subsets
from whitebox_daemon.tables.table import Reading, Table
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.subsets import Subsets
from whitebox_daemon.values.table import DatedShape, SampleSpec, Shape

if TYPE_CHECKING:
    from whitebox_daemon.tables.rows import Rows

_EXAMPLE_ROWS = 20
# A longer answer to `change_query` is cut short, so it can't be the only sign of change.
_MOST_CHANGE_ROWS = 1000


class SqlTable(Table):
    exported = True

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._settings = engine.settings
        self._queries: Queries | None = None
        self._shape: Shape | None = None

    def change_token(self) -> str:
        signs: list[object] = [self._settings.query and this_hour()]
        answer = self._change_query_answer()
        if answer is None or len(answer) > _MOST_CHANGE_ROWS:
            signs.append(self._engine.signs_of_change())
        return hashlib.sha256(ascii([answer, signs]).encode()).hexdigest()[:32]

    def stored_bytes(self) -> int | None:
        return self._engine.stored_bytes()

    def reading(self) -> Reading:
        queries = self._queries or self._engine.connected(self._prepared)
        # A table whose `change_query` fails would never be counted.
        self._change_query_answer()
        return Reading(self._engine.name, queries.chosen.described())

    def scan(self) -> Shape:
        self._queries = None
        shape = self._shape = self._engine.connected(self._counted)
        share = self._settings.max_rejected_share
        refuse_if_too_many(shape.ratings, shape.rejected_rows, shape.first_rejected, share)
        return shape

    @property
    def shape(self) -> Shape:
        return self._shape or self.scan()

    def backfill(self, points: int = 48) -> tuple[DatedShape, ...]:
        shape = self.shape
        return self._engine.connected(lambda: self._past(shape, points))

    def subsets(self) -> Subsets:
        shape, engine = self.shape, self._engine
        return engine.connected(lambda: count_subsets(engine, self._prepared(), shape))

    def fetch[Result](self, spec: SampleSpec, use: Callable[[Iterable[Rows]], Result]) -> Result:
        shape = self.shape
        return self._engine.connected(lambda: use(self._ranked(spec, shape)))

    def write(self, batches: Iterable[Rows], folder: Path, native: bool) -> Path:
        from whitebox_daemon.tables.sampling.sampler import write_clean, write_csv

        if not native:
            return write_clean(batches, folder)
        columns = (rows.extras["native"].flatten() for rows in batches)
        return write_csv(self._prepared().chosen.names, columns, folder / "ratings.csv")

    def close(self) -> None:
        self._engine.close()

    def _source(self) -> SqlTable:
        return self

    def _change_query_answer(self) -> Sequence[object] | None:
        if not (own := self._settings.change_query):
            return None
        sql = f"SELECT * FROM {subquery(own)} AS signs LIMIT {_MOST_CHANGE_ROWS + 1}"
        return self._engine.connected(lambda: self._engine.rows(sql))

    def _prepared(self) -> Queries:
        if self._queries is None:
            engine = self._engine
            relation = engine.relation()
            columns = engine.columns(relation)
            names = [column.name for column in columns]
            if len(set(names)) < len(names):
                raise WhiteboxError("query: two columns have one name; rename one with AS")
            spelt = ", ".join(map(engine.dialect.text, columns))
            first = engine.rows(f"SELECT {spelt} FROM {relation} AS source LIMIT {_EXAMPLE_ROWS}")
            examples = [[value or "" for value in row] for row in first]
            chosen = choose_columns(names, examples, self._settings.columns)
            self._queries = Queries(engine.dialect, relation, columns, chosen)
        return self._queries

    def _counted(self) -> Shape:
        queries = self._prepared()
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
        queries = self._prepared()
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

        engine, queries = self._engine, self._prepared()
        ranks = {side: engine.by_id(side, queries.ranks(side)) for side in SIDES}
        return map(ranked_rows, engine.arrays(queries.sample(spec, shape, ranks)))
