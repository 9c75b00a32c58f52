"""The programs that `whitebox profile` is raced against, and the tables that they race on.

The peers have the easier job. They are told the format and the types, and they read only the two
id columns, so they check no rating. Each is the quickest of the ways that were tried.
"""

import gzip
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import adbc_driver_sqlite.dbapi
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.datasets import CACHE
from whitebox_daemon.generated import generate_ratings

_DUCKDB = """
import json, duckdb
connection = duckdb.connect(config=dict(autoinstall_known_extensions=False))
connection.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
{prepare}
print(json.dumps(connection.execute({sql!r}).fetchall()))
"""
_SUMS = "count(*), sum(n), sum(n * n)"
_ONE_PASS = f"""SELECT {_SUMS} FROM (
    SELECT grouping(user) AS side, count(*) AS n FROM {{0}} GROUP BY GROUPING SETS (user, item)
) GROUP BY side ORDER BY side"""
_PASS_A_COLUMN = f"""SELECT {_SUMS} FROM (
    SELECT 0 AS side, count(*) AS n FROM {{0}} GROUP BY user
    UNION ALL SELECT 1, count(*) FROM {{0}} GROUP BY item
) GROUP BY side ORDER BY side"""
# DuckDB downloads its SQLite extension. Without that, Arrow's SQLite driver streams the rows in.
_FROM_SQLITE = """
try:
    connection.execute("LOAD sqlite")
    ratings = connection.sql("FROM sqlite_scan({path!r}, 'ratings')")
except duckdb.IOException:
    import adbc_driver_sqlite.dbapi
    cursor = adbc_driver_sqlite.dbapi.connect({path!r}, autocommit=True).cursor()
    cursor.adbc_statement.set_options(**{{"adbc.sqlite.query.batch_rows": "65536"}})
    ratings = cursor.execute("SELECT user, item FROM ratings").fetch_record_batch()
"""
_POLARS = """
import json, polars as pl
ratings, n = {scan}, pl.col("len").cast(pl.Int64)
sums = dict(ids=pl.len(), ratings=n.sum(), squares=(n * n).sum())
sides = [ratings.group_by(side).len().select(**sums) for side in ("user", "item")]
print(json.dumps([side.row(0) for side in pl.collect_all(sides, engine="streaming")]))
"""
_TYPES = {"BIGINT": "Int64", "DOUBLE": "Float64", "VARCHAR": "String"}

_GROUPED = "FROM generated"
_SHUFFLED = "FROM generated ORDER BY hash(user, item)"
_TEXT_IDS = f"""SELECT * REPLACE (
    printf('customer-%012x', user) AS user, printf('B%09d', item) AS item) FROM ({_SHUFFLED})"""
# Long ids of both kinds, half stars, dates and a column of words, in the order of time.
_SHOP = """SELECT strftime(to_timestamp(timestamp), '%Y-%m-%d %H:%M:%S') AS date,
    upper(md5(user::VARCHAR)[:11 + user % 18]) AS user, (hash(item) >> 1)::BIGINT AS item,
    (rating - (user + item) % 2 / 2)::DOUBLE AS rating,
    ['web', 'phone app', 'shop'][1 + user % 3] AS channel FROM generated ORDER BY timestamp"""

_MOVIES = 138_493, 26_744, 20_000_000
_FEW = 943, 1_682, 100_000
_SPARSE = 2_000_000, 300_000, 10_000_000


@dataclass(frozen=True)
class Race:
    size: tuple[int, int, int]
    """Users, items and ratings."""
    query: str
    file: str

    def path(self) -> Path:
        """The table is written on first use."""
        path = CACHE / "races" / self.file
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            (partial := path.with_name("partial")).unlink(missing_ok=True)
            _WRITERS[path.suffix](self._rows(self.size), partial)
            partial.rename(path)
        return path

    def peers(self) -> dict[str, str]:
        """Each prints, for users and then items: how many, their ratings, and their squares."""
        path, rows = str(self.path()), self._rows(_FEW)
        types = dict(zip(rows.columns, map(str, rows.types), strict=True))
        schema = ", ".join(f"{name}=pl.{_TYPES[kind]}" for name, kind in types.items())
        prepare, plan = "", _ONE_PASS
        match self.path().suffix:
            case ".csv" | ".gz":
                source = f"read_csv({path!r}, header=true, auto_detect=false, columns={types})"
                scan = f"pl.scan_csv({path!r}, schema=dict({schema}))"
            case ".jsonl":
                source = f"read_ndjson({path!r}, columns={types})"
                scan = f"pl.scan_ndjson({path!r}, schema=dict({schema}))"
            case ".parquet":
                source, plan = f"read_parquet({path!r})", _PASS_A_COLUMN
                scan = f"pl.scan_parquet({path!r})"
            case _:
                source, prepare = "ratings", _FROM_SQLITE.format(path=path)
                query = "SELECT user, item FROM ratings"
                scan = f"pl.read_database_uri({query!r}, 'sqlite://{path}').lazy()"
        return {
            "DuckDB": _DUCKDB.format(prepare=prepare, sql=plan.format(source)),
            "Polars": _POLARS.format(scan=scan),
        }

    def _rows(self, size: tuple[int, int, int]) -> duckdb.DuckDBPyRelation:
        duckdb.register("generated", _generated(size))
        return duckdb.sql(self.query)


@cache
def _generated(size: tuple[int, int, int]) -> pa.Table:
    return pa.Table.from_pandas(generate_ratings(*size, seed=5))


def _write_gzip(rows: duckdb.DuckDBPyRelation, path: Path) -> None:
    rows.write_csv(str(plain := path.with_name("plain")))
    with plain.open("rb") as source, gzip.open(path, "wb", compresslevel=6) as packed:
        shutil.copyfileobj(source, packed)
    plain.unlink()


def _write_sqlite(rows: duckdb.DuckDBPyRelation, path: Path) -> None:
    with adbc_driver_sqlite.dbapi.connect(str(path)) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("ratings", rows.to_arrow_table())
        connection.commit()


_WRITERS: dict[str, Callable[[duckdb.DuckDBPyRelation, Path], object]] = {
    ".csv": lambda rows, path: rows.write_csv(str(path)),
    ".gz": _write_gzip,
    ".parquet": lambda rows, path: pq.write_table(rows.to_arrow_table(), path),
    ".jsonl": lambda rows, path: rows.query("rows", f"COPY rows TO '{path}' (FORMAT json)"),
    ".db": _write_sqlite,
}
_FORMATS = {
    "CSV": "csv",
    "gzip": "csv.gz",
    "Parquet": "parquet",
    "JSON Lines": "jsonl",
    "SQLite": "db",
}


def _in_every_format(size: tuple[int, int, int], query: str, stem: str) -> dict[str, Race]:
    return {name: Race(size, query, f"{stem}.{ending}") for name, ending in _FORMATS.items()}


RACES = {
    "csv": {
        "CSV, grouped by user": Race(_MOVIES, _GROUPED, "grouped.csv"),
        "CSV, text ids": Race(_MOVIES, _TEXT_IDS, "text.csv"),
    },
    "formats": _in_every_format(_MOVIES, _SHUFFLED, "shuffled")
    | {"Parquet, text ids": Race(_MOVIES, _TEXT_IDS, "text.parquet")},
    "small": _in_every_format(_FEW, _SHUFFLED, "small"),
    "shop": _in_every_format(_SPARSE, _SHOP, "shop"),
}
