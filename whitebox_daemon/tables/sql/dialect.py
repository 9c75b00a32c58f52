"""The few expressions that engines spell differently, and those built from them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from whitebox_daemon.tables.columns import MAX_ID_BYTES
from whitebox_daemon.tables.contents import GROUPED_NUMBER, NUMBER

Kind = Literal["integer", "real", "boolean", "uuid", "binary", "time", "text"]
ISO_DATE = r"\d{4}-[01]\d-[0-3]\d(?:[ T]\d\d:\d\d[\d:.+Z -]*)?"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    """`text` also stands for every type that is best read through its text."""


class Spelling(ABC):
    """What it takes to read an engine's rows."""

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    @abstractmethod
    def text(self, column: Column) -> str: ...


class Dialect(Spelling):
    """What it takes to have an engine count them."""

    text_type = "TEXT"
    real_type = "DOUBLE PRECISION"
    computed_once = ""
    """Ends a subquery whose columns would otherwise be computed again at each use."""
    position = "ROW_NUMBER() OVER ()"
    """Rises in the order in which rows are stored."""
    numbers_rows = True
    """Whether `position` counts from 1, without gaps."""

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Whether the whole text matches."""

    @abstractmethod
    def hex(self, binary: str) -> str: ...

    @abstractmethod
    def epoch(self, time: str) -> str:
        """Seconds since 1970 of a time, or of a text that matches ISO_DATE."""

    def text(self, column: Column) -> str:
        name = self.quote(column.name)
        if column.kind == "binary":
            return self.hex(name)
        value = f"CAST({name} AS INTEGER)" if column.kind == "boolean" else name
        return f"CAST({value} AS {self.text_type})"

    def id(self, column: Column) -> str:
        """Equal where the ids are, and their text when cast to text."""
        name = self.quote(column.name)
        if column.kind in ("integer", "uuid"):
            return name
        if column.kind == "real":
            whole = f"CAST(CAST({name} AS BIGINT) AS {self.text_type})"
            return (
                f"CASE WHEN ABS({name}) >= 9e18 THEN {self.text(column)} "
                f"WHEN {name} = FLOOR({name}) THEN {whole} ELSE {self.text(column)} END"
            )
        return f"TRIM({self.text(column)})"

    def is_id(self, column: Column) -> str:
        if column.kind in ("text", "binary"):
            return f"LENGTH({self.id(column)}) BETWEEN 1 AND {MAX_ID_BYTES}"
        return self.is_rating(column) if column.kind == "real" else self._is_set(column)

    def is_rating(self, column: Column) -> str:
        if column.kind in ("integer", "boolean"):
            return self._is_set(column)
        if column.kind == "real":
            # NaN sorts above infinity.
            return f"ABS({self.quote(column.name)}) < CAST(1e38 AS {self.real_type})"
        return self.matches(f"TRIM({self.text(column)})", f"{NUMBER}|{GROUPED_NUMBER}")

    def time(self, column: Column) -> str:
        """A number in any unit, or NULL."""
        name = self.quote(column.name)
        if column.kind == "time":
            return self.epoch(name)
        if column.kind in ("integer", "real"):
            return f"CAST({name} AS {self.real_type})"
        text = self.text(column)
        is_number = self.matches(text, r"\d{1,19}(?:\.\d+)?")
        return (
            f"CASE WHEN {is_number} THEN CAST({text} AS {self.real_type}) "
            f"WHEN {self.matches(text, ISO_DATE)} THEN {self.epoch(text)} END"
        )

    def _is_set(self, column: Column) -> str:
        return f"{self.quote(column.name)} IS NOT NULL"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
