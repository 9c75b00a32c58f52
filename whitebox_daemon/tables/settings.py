"""Where a table lives and how to read it."""

import glob
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import unquote

from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.secret import Secret
from whitebox_daemon.values.setting import Option, Rule

Kind = Literal["files", "sqlite", "postgres", "spark"]
Side = Literal["users", "items"]

NO_COLUMN = "none"
SQLITE_ENDINGS = (".db", ".sqlite", ".sqlite3")
_SCHEMES: dict[str, Kind] = {"sqlite": "sqlite", "postgres": "postgres", "postgresql": "postgres"}
_SEPARATOR = re.compile(r'[^"\r\n]{1,8}')
_UNRATED = re.compile(rf"-?\d+(\.\d+)?|{NO_COLUMN}", re.ASCII)
_PASSWORD_IN_URL = re.compile(r"([\w+]+://[^/@:]*):([^/]+)(@[^@]*)")
_SECRET_IN_URL = re.compile(r"://[^/@:]*:.*@|[?&;](?:password|sslpassword|token)=", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """Each is a name, or a position counted from 1. `none` says that there is no such column."""

    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    timestamp: str | int | None = None

    def lack(self, role: str) -> bool:
        return str(getattr(self, role) or "").lower() == NO_COLUMN


@dataclass(frozen=True)
class TableSettings:
    path: Path | None = None
    """A file, a folder or a glob. With `table` or `query`, an SQLite file."""
    url: str | None = None
    spark: Annotated[
        str | None,
        Option("a Spark master or Connect address; TABLE is then a name, path or SELECT", "MASTER"),
    ] = None
    table: Annotated[str | None, Option("the database table that holds the ratings", "NAME")] = None
    """For Spark, also the path or URI of files."""
    query: Annotated[str | None, Option("a SELECT that gives the ratings", "SQL")] = None
    change_query: str | None = None
    """A cheap query whose answer changes whenever the ratings do."""
    columns: Columns = field(default_factory=Columns)
    poll_seconds: float = 60.0

    layout: Annotated[
        Literal["ratings", "pivot", "lists", "blocks"] | None,
        Option("how text or a sheet is laid out; `ratings` is one rating a row"),
    ] = None
    rows: Annotated[
        Side | None, Option("what the rows of a pivot table or matrix, lists or blocks stand for")
    ] = None
    unrated: Annotated[
        str | None,
        Option("the number that a pivot table has for not rated, or none", "NUMBER"),
        Rule(_UNRATED.fullmatch, "must be a number such as 0 or 99, or none"),
    ] = None
    sheet: Annotated[str | None, Option("a workbook's sheet, by name or position", "NAME")] = None
    separator: Annotated[
        str | None,
        Option("the text between fields; write `tab` for a tab"),
        Rule(_SEPARATOR.fullmatch, "must be 1 to 8 characters, with no quote or line end"),
    ] = None
    header: Annotated[bool | None, Option("whether the first row names the columns")] = None
    encoding: Annotated[str | None, Option("such as utf-8 or shift_jis", "NAME")] = None
    time_format: Annotated[str | None, Option("how dates are written, such as %d/%m/%Y")] = None
    max_rejected_share: Annotated[
        float,
        Option("the share of rows that may be unreadable"),
        Rule(lambda share: 0 <= share < 1, "must be at least 0 and below 1, such as 0.02"),
    ] = 0.02
    max_ids: Annotated[int, Option("the most users, or items, to count in files or SQLite")] = (
        50_000_000
    )

    password: Secret | None = None
    timeout_seconds: Annotated[float, Option("the time limit of each query")] = 600.0

    def __post_init__(self) -> None:
        if self.url and (self.path or self.spark):
            raise WhiteboxError("url can't go with path or spark; keep one of them")
        if not (self.path or self.url or self.spark):
            raise WhiteboxError("give the table's path, url or spark")
        if self.url and self.url.partition("://")[0].partition("+")[0] not in _SCHEMES:
            raise WhiteboxError("url must start with postgresql:// or sqlite:///")
        if self.url and not self.password and (found := _PASSWORD_IN_URL.fullmatch(self.url)):
            # From here on the address is safe to show and to store.
            object.__setattr__(self, "url", found[1] + found[3])
            object.__setattr__(self, "password", Secret(unquote(found[2])))
        if _SECRET_IN_URL.search(self.url or self.spark or ""):
            raise WhiteboxError(
                "the address holds a password, which logs would show; take it out, and "
                "give it as `password: {env: NAME}`, --password-env or --password-file"
            )
        named = [self.table, self.query, self.spark and self.path]
        if sum(map(bool, named)) > 1:
            raise WhiteboxError("give one of table and query (or, for Spark, path), not several")
        if not any(named) and self.kind in ("postgres", "spark"):
            raise WhiteboxError("give the table or the query that holds the ratings")

    @property
    def kind(self) -> Kind:
        if self.spark:
            return "spark"
        if self.url:
            return _SCHEMES[self.url.partition("://")[0].partition("+")[0]]
        is_database = self.table or self.query or str(self.path).lower().endswith(SQLITE_ENDINGS)
        return "sqlite" if is_database else "files"

    @property
    def local_path(self) -> Path | None:
        """The file, folder or glob that holds the table, if it is on this machine."""
        if self.kind == "spark":
            return self.spark_local_path
        if self.kind == "sqlite" and self.url:
            return Path(self.url.partition(":///")[2])
        return self.path

    @property
    def spark_location(self) -> str | None:
        """The path or URI of a table that Spark reads from files."""
        if self.path:
            return str(self.path)
        return self.table if re.search(r"/|\.(parquet|csv|orc|gz)$", self.table or "") else None

    @property
    def spark_local_path(self) -> Path | None:
        """The same, if this machine has those files too."""
        path = Path((self.spark_location or "").removeprefix("file://"))
        return path if self.spark_location and glob.glob(str(path)) else None  # noqa: PTH207
