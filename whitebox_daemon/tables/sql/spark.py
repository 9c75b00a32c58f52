"""Spark, through a master or through Spark Connect."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from uuid import uuid4

from whitebox_daemon.tables.files.parts import list_parts
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.tables.sql.dialect import Column, Dialect, Kind
from whitebox_daemon.tables.sql.engine import BATCH_ROWS, Engine, timed_out
from whitebox_daemon.values.errors import WhiteboxError

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession

_KINDS: dict[Kind, tuple[str, ...]] = {
    "integer": ("byte", "short", "integer", "long"),
    "real": ("float", "double", "decimal"),
    "boolean": ("boolean",),
    "binary": ("binary",),
    "time": ("date", "timestamp", "timestamp_ntz"),
}
_KIND_BY_TYPE = {name: kind for kind, names in _KINDS.items() for name in names}
_FORMAT_BY_ENDING = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".orc": "orc"}
_RETRIES = 3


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
        self._owns_session = False
        self._tag = f"whitebox_{uuid4().hex}"

    def signs_of_change(self) -> object:
        if path := self.settings.spark_local_path:
            return list_parts(path)
        relation = self.relation()
        frame = self._guarded(lambda spark: spark.sql(f"SELECT * FROM {relation} AS source"))
        # Writers name their parts afresh, but a file replaced by hand keeps its name.
        files = self._guarded(lambda _: sorted(frame.inputFiles()))
        return files, self._guarded(lambda _: frame.count()) if len(files) <= 1 else None

    def connected[Result](self, work: Callable[[], Result]) -> Result:
        return work()

    def relation(self) -> str:
        if self.settings.spark_location:
            self._guarded(lambda spark: self._loaded(spark).createOrReplaceTempView(self._tag))
            return self._tag
        relation = super().relation()
        if self.settings.table:
            self._guarded(lambda spark: spark.catalog.refreshTable(relation))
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
        if self._session and self._owns_session:
            with suppress(WhiteboxError):
                self._guarded(lambda spark: spark.stop())
        self._session = None

    def _loaded(self, spark: SparkSession) -> DataFrame:
        settings, location = self.settings, self.settings.spark_location or ""
        form = _FORMAT_BY_ENDING.get(Path(location.removesuffix(".gz")).suffix)
        options: dict[str, str] = {}
        if path := settings.spark_local_path:
            location = str(path.absolute())
            if form != "orc":
                from whitebox_daemon.tables.sql.spark_files import spark_format

                form, options = spark_format(path, settings)
        elif form == "csv":
            separator = settings.separator or ("\t" if ".tsv" in location else ",")
            options = {"sep": separator, "header": str(settings.header is not False), "escape": '"'}
        return spark.read.load(location, form or "parquet", **options)

    def _guarded[Result](self, call: Callable[[SparkSession], Result]) -> Result:
        """On a thread, because Spark has no time-out and waits for lost executors for ever."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                spark = self._session = self._session or self._started()
                spark.addTag(self._tag)
                outcome.set_result(call(spark))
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

    def _started(self) -> SparkSession:
        from pyspark.logger import PySparkLogger
        from pyspark.sql import SparkSession

        # Spark's own logs quote the values that a query fails on.
        PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
        warnings.filterwarnings("ignore", module="pyspark")
        address, password = self.settings.spark or "", self.settings.password
        if address.startswith("sc://"):
            from pyspark.sql.connect.client.retries import DefaultPolicy
            from pyspark.sql.connect.session import SparkSession as Remote

            if password:
                address += f"{'' if '/' in address[5:] else '/'};token={password.reveal()}"
            # The usual builder marks the environment, which a script's trials would inherit.
            spark = Remote.Builder().appName("whitebox").remote(address).create()
            spark.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
            self._owns_session = True
            return cast(SparkSession, spark)
        self._owns_session = SparkSession.getActiveSession() is None
        quiet = {"ui.enabled": "false", "ui.showConsoleProgress": "false", "log.level": "OFF"}
        builder = SparkSession.Builder().appName("whitebox").master(address)
        for name, value in quiet.items():
            builder = builder.config(f"spark.{name}", value)
        return builder.getOrCreate()


def _without_values(error: Exception) -> str:
    """Errors found before a query runs name tables and columns. Later ones may quote a row."""
    from pyspark.errors import AnalysisException, PySparkException

    if isinstance(error, AnalysisException):
        return str(error).strip().partition("\n")[0][:300]
    condition = error.getCondition() if isinstance(error, PySparkException) else None
    return (
        f"{condition or type(error).__name__}; "
        "check that the cluster is up and that the query runs there"
    )
