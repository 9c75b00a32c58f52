"""What an SQL engine must offer."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.dialect import Column, Dialect, Spelling
from whitebox_daemon.values.errors import WhiteboxError

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_ROWS = 1 << 17
# Reading more rows than this at every poll would be a burden on the server.
_MOST_HASHED_ROWS = 5_000_000


class Engine[Speech: Spelling = Dialect](ABC):
    """Its methods raise WhiteboxError, with no password and no value of a row in the text."""

    dialect: Speech
    name: str

    def __init__(self, settings: TableSettings) -> None:
        self.settings = settings

    @abstractmethod
    def connected[Result](self, work: Callable[[], Result]) -> Result:
        """Run `work`, which may call the methods below and may have to be run again."""

    @abstractmethod
    def columns(self, relation: str) -> list[Column]: ...

    @abstractmethod
    def tuples(self, sql: str) -> Iterator[Sequence[Sequence[Any]]]:
        """The answer, some rows at a time."""

    @abstractmethod
    def signs_of_change(self) -> object:
        """Called outside `connected`. Its repr changes when the ratings may have."""

    def stored_bytes(self) -> int | None:
        """Called outside `connected`. The size of the tables behind the ratings, if known."""
        return None

    def close(self) -> None:  # noqa: B027 - most engines hold no connection between scans
        """Release anything that stays open between calls of `connected`."""

    def rows(self, sql: str) -> list[Sequence[Any]]:
        return [row for some in self.tuples(sql) for row in some]

    def signs_in_rows(self, relation: str, row_hash: str) -> object:
        """For a source that keeps no record of its changes.

        In a large one, a change that keeps the number of rows is noticed within the hour.
        """
        [(count,)] = self.rows(f"SELECT COUNT(*) FROM {relation} AS source")
        if count > _MOST_HASHED_ROWS:
            return count, this_hour()
        return count, self.rows(f"SELECT SUM({row_hash}) FROM {relation} AS source")

    def arrays(self, sql: str) -> Iterator[list[pa.Array]]:
        """The answer to a query whose columns are all text, some rows at a time."""
        from whitebox_daemon.tables.arrays import coded

        for some in self.tuples(sql):
            yield [coded(column) for column in zip(*some, strict=True)]

    def relation(self) -> str:
        """What follows FROM."""
        if self.settings.query:
            return subquery(self.settings.query)
        name = self.settings.table or ""
        steps = re.findall(r'"((?:[^"]|"")+)"|`([^`]+)`|([^.]+)', name)
        as_typed = [quoted.replace('""', '"') or ticked or bare for quoted, ticked, bare in steps]
        folded = [
            quoted.replace('""', '"') or ticked or bare.lower() for quoted, ticked, bare in steps
        ]
        spellings = [".".join(map(self.dialect.quote, way)) for way in (as_typed, [name], folded)]
        errors = []
        for spelling in dict.fromkeys(spellings):
            try:
                self.columns(spelling)
            except WhiteboxError as error:
                errors.append(error)
            else:
                return spelling
        raise errors[0]


def timed_out(engine_name: str, settings: TableSettings) -> WhiteboxError:
    return WhiteboxError(
        f"{engine_name}: a query ran past its {settings.timeout_seconds:g}s; raise `timeout`"
    )


def subquery(query: str) -> str:
    """Only a single SELECT can stand here. The line break ends a comment."""
    return "(" + re.sub(r";\s*(--[^\n']*)?\s*$", "", query) + "\n)"


def this_hour() -> int:
    """The answer to a query, such as the last 90 days, can change when no row does."""
    return int(time.time() // 3600)
