"""Shapes and samples of a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol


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

    @property
    def density(self) -> float:
        return self.ratings / (self.users * self.items) if self.ratings else 0.0

    def has_ids_like(self, other: Shape) -> bool:
        """Loading costs follow the ids' type and, where they are text, their length."""
        mine = (self.largest_user_id is None, self.largest_item_id is None)
        theirs = (other.largest_user_id is None, other.largest_item_id is None)
        return mine == theirs and not (any(mine) and self.id_bytes > other.id_bytes + 4)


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
    choice: Literal["even", "random"] = "even"
    """`even` spreads any share evenly along the degree ranking, which keeps the heavy tail."""
    seed: int = 0
    native: bool = False
    """Keep the table's own columns and format, for a user's script. Otherwise the sample has the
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


class Sampler(Protocol):
    table_path: Path | None
    """The file, folder or glob that is sampled, where this machine has it."""

    def reserve(self, spec: SampleSpec) -> None:
        """Fetch these ratings once, so that samples nested in them need no pass over the table."""

    def draw(self, spec: SampleSpec) -> Sample: ...
