"""Spark, through a master or through Spark Connect."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from whitebox_daemon.tables.files.parts import list_parts
from whitebox_daemon.tables.lake.folders import FORMATS, lake_at
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.dialect import Column, Dialect, Kind
from whitebox_daemon.tables.sql.engine import BATCH_ROWS, Engine, timed_out
from whitebox_daemon.tables.sql.spark_changes import signs_in_files
from whitebox_daemon.tables.sql.spark_lakes import format_on_cluster, refuse_plain_reads_of_lakes
from whitebox_daemon.tables.sql.spark_master import require_master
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
_MASTER_CHECK_SECONDS = 5.0
"""How often a query that is still running has its master checked."""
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
_LAKE_SOURCE = re.compile(rf"data source: ({'|'.join(each.key for each in FORMATS)})\b")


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
            # The files can be seen from here, but without the cluster they can't be counted.
            if (self.settings.spark or "").startswith("sc://"):
                self._guarded(lambda spark: spark.conf.get("spark.sql.shuffle.partitions"))
            require_master(self.settings)
            return lake.signs_of_change() if (lake := lake_at(path)) else list_parts(path)
        relation = self._unchecked_relation()
        select = f"SELECT * FROM {relation} AS source"
        if signs := self._guarded(lambda spark: signs_in_files(spark, select)):
            return signs
        values = ", ".join(map(self.dialect.text, self.columns(relation)))
        return self.signs_in_rows(relation, f"CAST(HASH({values}) AS BIGINT)")

    def stored_bytes(self) -> int | None:
        path = self.settings.spark_local_path
        return sum(part.size for part in list_parts(path)) if path and not lake_at(path) else None

    def connected[Result](self, work: Callable[[], Result]) -> Result:
        return work()

    def relation(self) -> str:
        relation = self._unchecked_relation()
        if not self.settings.spark_local_path:
            select = f"SELECT * FROM {relation} AS source"
            self._guarded(lambda spark: refuse_plain_reads_of_lakes(spark, select))
        return relation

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

    def _unchecked_relation(self) -> str:
        # Refreshing a table would also throw away what its other users have cached.
        self._session = None
        if not self.settings.spark_location:
            return super().relation()
        if path := self.settings.spark_local_path:
            # A path that is refused needn't wait for Spark to start.
            list_parts(path)
        self._guarded(lambda spark: self._loaded(spark).createOrReplaceTempView(self._tag))
        return self._tag

    def _loaded(self, spark: SparkSession) -> DataFrame:
        settings, location = self.settings, self.settings.spark_location or ""
        form = _FORMAT_BY_ENDING.get(Path(location.removesuffix(".gz")).suffix)
        options: dict[str, str] = {}
        path = settings.spark_local_path
        if lake := lake_at(path):
            location, form = str(lake.folder.absolute()), lake.format.key
        elif path:
            location = str(path.absolute())
            if form != "orc":
                from whitebox_daemon.tables.sql.spark_files import spark_format

                form, options = spark_format(path, settings)
        elif form == "csv":
            separator = settings.separator or ("\t" if ".tsv" in location else ",")
            options = {"sep": separator, "header": str(settings.header is not False), "escape": '"'}
        elif found := format_on_cluster(spark, location):
            form = found.key
        return spark.read.load(location, form or "parquet", **options)

    def _guarded[Result](self, call: Callable[[SparkSession], Result]) -> Result:
        def in_session() -> Result:
            from whitebox_daemon.tables.sql.spark_sessions import open_sessions

            if self._sessions is None:
                require_master(self.settings)
                self._sessions = open_sessions(self.settings)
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
            self._wait_for(outcome)
        except WhiteboxError:
            with suppress(Exception):
                if self._session:
                    self._session.interruptTag(self._tag)
            raise
        try:
            return outcome.result()
        except WhiteboxError:
            raise
        except Exception as error:
            require_master(self.settings)
            raise WhiteboxError(f"{self.name}: {_without_values(error)}") from None

    def _wait_for(self, outcome: Future[Any]) -> None:
        seconds = self.settings.timeout_seconds
        deadline = time.monotonic() + seconds
        while wait([outcome], min(_MASTER_CHECK_SECONDS, deadline - time.monotonic())).not_done:
            require_master(self.settings)
            if time.monotonic() < deadline:
                continue
            if self._sessions and self._sessions.lacks_executors():
                raise WhiteboxError(
                    f"{self.name}: the cluster gave no executor in {seconds:g}s; check that it "
                    "has a worker with free cores and memory, or raise `timeout`"
                )
            raise timed_out(self.name, self.settings)


def _without_values(error: Exception) -> str:
    from pyspark.errors import PySparkException

    condition = error.getCondition() if isinstance(error, PySparkException) else None
    if condition and condition.startswith(_QUOTE_NO_VALUE):
        return str(error).strip().partition("\n")[0].partition(" Did you mean")[0][:300]
    if condition == "JAVA_GATEWAY_EXITED":
        return "it didn't start; check the address, and that Java 17 or later is installed"
    if condition == "DATA_SOURCE_NOT_FOUND" and (lake := _LAKE_SOURCE.search(str(error))):
        return (
            f"the cluster has no connector for {lake[1].title()} tables; add it there, "
            "or leave out `spark` if the table's folder is on this machine"
        )
    return (
        f"{condition or type(error).__name__}; "
        "check that the cluster is up and that the query runs there"
    )
