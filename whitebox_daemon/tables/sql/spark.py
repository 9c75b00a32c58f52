"""Spark, through a master or through Spark Connect."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from whitebox_daemon.tables.files.parts import list_parts
from whitebox_daemon.tables.lake.folders import lake_at
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.dialect import Column, Dialect, Kind
from whitebox_daemon.tables.sql.engine import BATCH_ROWS, Engine, timed_out
from whitebox_daemon.tables.sql.spark_changes import signs_in_files
from whitebox_daemon.values.errors import WhiteboxError

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession

    from whitebox_daemon.tables.sql.spark_sessions import Sessions

_KINDS: dict[Kind, tuple[str, ...]] = {
    "integer": ("byte", "short", "integer", "long"),
    "real": ("float", "double", "decimal"),
    "boolean": ("boolean",),
    "binary": ("binary",),
    "time": ("date", "timestamp", "timestamp_ntz"),
}
_KIND_BY_TYPE = {name: kind for kind, names in _KINDS.items() for name in names}
_FORMAT_BY_ENDING = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".orc": "orc"}
# These name what the settings or the query name. Any other error may quote a row, or a column's
# name that was read from one.
_QUOTE_NO_VALUE = (
    "PARSE_SYNTAX_ERROR",
    "PATH_NOT_FOUND",
    "SCHEMA_NOT_FOUND",
    "TABLE_OR_VIEW_NOT_FOUND",
    "UNRESOLVED_COLUMN",
    "UNRESOLVED_ROUTINE",
)


class _Dialect(Dialect):
    text_type = "STRING"
    real_type = "DOUBLE"
    position = "MONOTONICALLY_INCREASING_ID()"
    numbers_rows = False

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def matches(self, text: str, pattern: str) -> str:
        escaped = pattern.replace("\\", "\\\\").replace("'", "\\'")
        return f"({text} RLIKE '^(?:{escaped})$')"

    def hex(self, binary: str) -> str:
        return f"LOWER(HEX({binary}))"

    def epoch(self, time: str) -> str:
        return f"CAST(TRY_CAST({time} AS TIMESTAMP) AS DOUBLE)"


class Spark(Engine):
    name = "Spark"

    def __init__(self, settings: TableSettings) -> None:
        super().__init__(settings)
        self.dialect = _Dialect()
        if settings.spark_location:
            # Spark reads the largest files first.
            in_file = f"INPUT_FILE_BLOCK_START(), {self.dialect.position}"
            self.dialect.position = f"STRUCT(INPUT_FILE_NAME(), {in_file})"
        self._session: SparkSession | None = None
        self._sessions: Sessions | None = None
        self._tag = f"whitebox_{uuid4().hex}"

    def signs_of_change(self) -> object:
        if path := self.settings.spark_local_path:
            return list_parts(path)
        relation = self.relation()
        select = f"SELECT * FROM {relation} AS source"
        if signs := self._guarded(lambda spark: signs_in_files(spark, select)):
            return signs
        values = ", ".join(map(self.dialect.text, self.columns(relation)))
        return self.signs_in_rows(relation, f"CAST(HASH({values}) AS BIGINT)")

    def connected[Result](self, work: Callable[[], Result]) -> Result:
        return work()

    def relation(self) -> str:
        # Refreshing a table would also throw away what its other users have cached.
        self._session = None
        if self.settings.spark_location:
            self._guarded(lambda spark: self._loaded(spark).createOrReplaceTempView(self._tag))
            return self._tag
        return super().relation()

    def columns(self, relation: str) -> list[Column]:
        schema = self._guarded(
            lambda spark: spark.sql(f"SELECT * FROM {relation} AS source").schema
        )
        return [Column(f.name, _KIND_BY_TYPE.get(f.dataType.typeName(), "text")) for f in schema]

    def tuples(self, sql: str) -> Iterator[Sequence[Sequence[Any]]]:
        yield self._guarded(lambda spark: list(map(tuple, spark.sql(sql).collect())))

    def arrays(self, sql: str) -> Iterator[list[pa.Array]]:
        answer = self._guarded(lambda spark: spark.sql(sql).toArrow())
        for start in range(0, len(answer), BATCH_ROWS):
            yield [column.combine_chunks() for column in answer.slice(start, BATCH_ROWS).columns]

    def close(self) -> None:
        if sessions := self._sessions:
            with suppress(WhiteboxError):
                self._timed(sessions.close)
        self._session = self._sessions = None

    def _loaded(self, spark: SparkSession) -> DataFrame:
        settings, location = self.settings, self.settings.spark_location or ""
        form = _FORMAT_BY_ENDING.get(Path(location.removesuffix(".gz")).suffix)
        options: dict[str, str] = {}
        if path := settings.spark_local_path:
            location = str(path.absolute())
            list_parts(path)
            if lake := lake_at(path):
                return spark.read.load(location, lake.format.key)
            if form != "orc":
                from whitebox_daemon.tables.sql.spark_files import spark_format

                form, options = spark_format(path, settings)
        elif form == "csv":
            separator = settings.separator or ("\t" if ".tsv" in location else ",")
            options = {"sep": separator, "header": str(settings.header is not False), "escape": '"'}
        return spark.read.load(location, form or "parquet", **options)

    def _guarded[Result](self, call: Callable[[SparkSession], Result]) -> Result:
        def in_session() -> Result:
            from whitebox_daemon.tables.sql.spark_sessions import open_sessions

            self._sessions = self._sessions or open_sessions(self.settings)
            spark = self._session = self._session or self._sessions.fresh()
            spark.addTag(self._tag)
            return call(spark)

        return self._timed(in_session)

    def _timed[Result](self, call: Callable[[], Result]) -> Result:
        """On a thread, because Spark has no time-out and waits for lost executors for ever."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            return outcome.result(self.settings.timeout_seconds)
        except TimeoutError:
            with suppress(Exception):
                if self._session:
                    self._session.interruptTag(self._tag)
            raise timed_out(self.name, self.settings) from None
        except WhiteboxError:
            raise
        except Exception as error:
            raise WhiteboxError(f"{self.name}: {_without_values(error)}") from None


def _without_values(error: Exception) -> str:
    from pyspark.errors import PySparkException

    condition = error.getCondition() if isinstance(error, PySparkException) else None
    if condition and condition.startswith(_QUOTE_NO_VALUE):
        return str(error).strip().partition("\n")[0].partition(" Did you mean")[0][:300]
    return (
        f"{condition or type(error).__name__}; "
        "check that the cluster is up and that the query runs there"
    )
