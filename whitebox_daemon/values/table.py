"""Shapes and samples of a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from whitebox_daemon.values.errors import WhiteboxError

# A table's rows count as the same while their width stays within these factors, and a few bytes.
_WIDER_FACTOR = 1.2
_NARROWER_FACTOR = 2
_SPARE_BYTES = 4

Choice = Literal["even", "random", "busiest"]
Detail = str | int | bool | tuple[int | None, ...] | None
StorageKind = Literal[
    "delimited",
    "jsonlines",
    "parquet",
    "sheet",
    "pivot",
    "lists",
    "blocks",
    "matrix_market",
    "npz",
    "json",
]


@dataclass(frozen=True)
class Storage:
    """How a table's files hold its rows, which decides what loading them costs."""

    kind: StorageKind
    columns: int
    labels: tuple[int | str, int | str, int | str | None]
    """Of the user, item and rating: names in JSON and Parquet, and otherwise positions."""
    separator: str = ","
    skip_lines: int = 0
    encoding: str = "utf-8"
    packing: str | None = None
    row_bytes: float = 0.0
    """As stored, and so compressed where the files are."""
    part_share: float = 1.0
    """The largest file's share of the table's bytes."""
    details: tuple[tuple[str, Detail], ...] = ()
    """What else the layout's loader in a trial needs to know, by name."""

    @property
    def form(self) -> object:
        return (
            self.kind,
            self.columns,
            self.labels,
            self.separator,
            self.packing,
            self.part_share < 1,
        )

    def is_like(self, other: Storage) -> bool:
        least, most = other.row_bytes / _NARROWER_FACTOR, other.row_bytes * _WIDER_FACTOR
        as_wide = least - _SPARE_BYTES <= self.row_bytes <= most + _SPARE_BYTES
        return self.form == other.form and as_wide

    def is_no_lighter_than(self, other: Storage) -> bool:
        """Only a stored matrix loads more cheaply than plain delimited text of as many columns."""
        if self.form == other.form:
            return self.row_bytes + _SPARE_BYTES >= other.row_bytes
        is_plain = other.kind == "delimited" and len(other.separator) == 1 and not other.packing
        return (
            is_plain and self.kind not in ("npz", "matrix_market") and self.columns >= other.columns
        )


@dataclass(frozen=True)
class Shape:
    users: int
    items: int
    ratings: int
    user_degree_squares: float
    item_degree_squares: float
    rejected_rows: int = 0
    first_rejected: str | None = None
    """Where the first rejected row is and why, without its ids."""
    largest_user_id: int | None = None
    """None when some id isn't a whole number, so that pandas would keep the column as text."""
    largest_item_id: int | None = None
    id_bytes: float = 0.0
    """Mean length, over ratings, of the user id plus the item id as text."""
    largest_user_degree: int = 0
    storage: Storage | None = None
    """None for a database, for a sample, and in a shape that was stored without it."""

    @property
    def density(self) -> float:
        return self.ratings / (self.users * self.items) if self.ratings else 0.0

    @property
    def _text_ids(self) -> tuple[bool, bool]:
        return self.largest_user_id is None, self.largest_item_id is None

    def has_ids_like(self, other: Shape) -> bool:
        """Loading costs follow the ids' type, the length of text ids, and how rows are stored."""
        if self.storage and other.storage and not self.storage.is_like(other.storage):
            return False
        is_longer = any(self._text_ids) and self.id_bytes > other.id_bytes + _SPARE_BYTES
        return self._text_ids == other._text_ids and not is_longer

    def is_no_lighter_than(self, other: Shape) -> bool:
        """Whether a row takes at least as much to load as one of `other` does."""
        if self.storage and other.storage and not self.storage.is_no_lighter_than(other.storage):
            return False
        pairs = zip(self._text_ids, other._text_ids, strict=True)
        is_shorter = any(other._text_ids) and self.id_bytes + _SPARE_BYTES < other.id_bytes
        return all(mine >= theirs for mine, theirs in pairs) and not is_shorter


@dataclass(frozen=True)
class DatedShape:
    timestamp_seconds: float
    shape: Shape


@dataclass(frozen=True)
class SampleSpec:
    """Which ratings to take. Each user, item and rating has a seeded key in [0, 1), and a rating is
    taken when all three keys are below their shares. So samples of one seed and `choice` nest.
    """

    user_share: float = 1.0
    item_share: float = 1.0
    rating_share: float = 1.0
    choice: Choice = "even"
    """`even` spreads any share evenly along the degree ranking, which keeps the heavy tail.
    `busiest` takes the top of that ranking, which survives a minimum-count filter.
    """
    seed: int = 0
    native: bool = False
    """Keep the table's own columns and format. Otherwise the sample has the
    columns user, item and rating: as Parquet where the table is, and else as CSV with a header.
    """
    user_id_limit: int | None = None
    """Take no larger id. A script that indexes a matrix by raw ids costs the same on any share."""
    item_id_limit: int | None = None
    largest_ids: bool = False
    """Also take one rating each of the largest user id and item id, where ids are whole numbers."""


@dataclass(frozen=True)
class Sample:
    """A private file with the table's own ids, in the table's row order."""

    path: Path
    shape: Shape
    spec: SampleSpec
    row_bytes: float = 0.0
    """The mean size of a native sample's rows, unpacked."""


class UnevenParts(WhiteboxError):
    """The table's parts are laid out differently, so no sample can keep their format."""


class Sampler(Protocol):
    table_path: Path | None
    """The file, folder or glob that is sampled, where this machine has it."""

    def reserve(self, spec: SampleSpec) -> None:
        """Fetch these ratings once, so that samples nested in them need no pass over the table."""

    def draw(self, spec: SampleSpec) -> Sample: ...
