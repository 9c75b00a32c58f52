"""What tables in databases share: their signs of change, their columns and their samples' files."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from whitebox_daemon.tables.columns import Chosen, choose_columns
from whitebox_daemon.tables.rejects import refuse_if_too_many
from whitebox_daemon.tables.sql.dialect import Column
from whitebox_daemon.tables.sql.engine import Engine, subquery, this_hour
from whitebox_daemon.tables.table import Reading, Table
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec, Shape

if TYPE_CHECKING:
    from whitebox_daemon.tables.rows import Rows

_EXAMPLE_ROWS = 20
# A longer answer to `change_query` is cut short, so it can't be the only sign of change.
_MOST_CHANGE_ROWS = 1000


@dataclass(frozen=True)
class Relation:
    sql: str
    """What follows FROM."""
    columns: list[Column]
    chosen: Chosen


class DatabaseTable[Own: Engine[Any]](Table):
    exported = True

    def __init__(self, engine: Own) -> None:
        self._engine = engine
        self._settings = engine.settings
        self._relation: Relation | None = None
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
        relation = self._relation or self._engine.connected(self._prepared)
        # A table whose `change_query` fails would never be counted.
        self._change_query_answer()
        return Reading(self._engine.name, relation.chosen.described())

    def scan(self) -> Shape:
        self._relation = None
        shape = self._shape = self._count()
        share = self._settings.max_rejected_share
        refuse_if_too_many(shape.ratings, shape.rejected_rows, shape.first_rejected, share)
        return shape

    @property
    def shape(self) -> Shape:
        return self._shape or self.scan()

    @abstractmethod
    def fetch[Result](
        self, spec: SampleSpec, use: Callable[[Iterable[Rows]], Result]
    ) -> Result: ...

    def write(self, batches: Iterable[Rows], folder: Path, native: bool) -> Path:
        from whitebox_daemon.tables.sampling.sampler import write_clean, write_csv

        if not native:
            return write_clean(batches, folder)
        columns = (rows.extras["native"].flatten() for rows in batches)
        return write_csv(self._prepared().chosen.names, columns, folder / "ratings.csv")

    def close(self) -> None:
        self._engine.close()

    def _source(self) -> Self:
        return self

    def _change_query_answer(self) -> Sequence[object] | None:
        if not (own := self._settings.change_query):
            return None
        sql = f"SELECT * FROM {subquery(own)} AS signs LIMIT {_MOST_CHANGE_ROWS + 1}"
        return self._engine.connected(lambda: self._engine.rows(sql))

    def _prepared(self) -> Relation:
        if self._relation is None:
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
            self._relation = Relation(relation, columns, chosen)
        return self._relation

    @abstractmethod
    def _count(self) -> Shape: ...
