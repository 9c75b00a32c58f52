"""Finds lake tables among files that only the cluster may see. No executor is needed.

Each glob here also matches something that is there, since Spark logs one that doesn't as an error.
"""

import glob
import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING
from urllib.parse import unquote

from whitebox_daemon.tables.lake.folders import FORMATS, Format, may_be_of_a_lake, read_as_files

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

LAKE_SCAN = re.compile(r"^Location: \w*(Delta|Tahoe|Hoodie)", re.MULTILINE)
"""In a query's plan, the sign that a lake format's connector has chosen the files."""

_MARKERS = [f"{each.log}/{each.marker}" for each in FORMATS]
_URI = re.compile(r"(\w[\w+.-]*:(?://[^/]*)?)?/*(.*)", re.DOTALL)
_PARTITION = re.compile(r"\w+=")
_FORBIDDEN = re.compile("AccessDenied|AccessControl|Permission denied")


def plan_of(spark: SparkSession, select: str) -> str:
    # EXPLAIN would give the query's error as its answer.
    _ = spark.sql(select).schema
    return "\n".join(line for (line,) in spark.sql(f"EXPLAIN FORMATTED {select}").collect())


def format_on_cluster(spark: SparkSession, location: str) -> Format | None:
    """Of the lake table whose folder this is."""
    if glob.has_magic(location) or "{" in location:
        return None
    folder = location.rstrip("/")
    logs = _logs(spark, f"{folder}{{,{','.join(f'/{marker}' for marker in _MARKERS)}}}")
    name = _URI.findall(folder)[0][1].rpartition("/")[2]
    return next((found for table, found in logs if table.endswith(f"/{name}")), None)


def refuse_plain_reads_of_lakes(spark: SparkSession, select: str) -> None:
    if LAKE_SCAN.search(plan_of(spark, select)):
        return
    paths: dict[str, list[str]] = {}
    for file in filter(may_be_of_a_lake, spark.sql(select).inputFiles()):
        origin, path = _URI.findall(unquote(file))[0]
        paths.setdefault(origin, []).append(path)
    for origin, files in paths.items():
        above = _above(files)
        for table, found in _logs_in(spark, origin, above, files[0]):
            if _URI.findall(table)[0][1] in above:
                raise read_as_files(table, found)


def _above(files: list[str]) -> set[str]:
    """The folders that may be their table's."""
    return {
        "/".join(steps[:depth])
        for steps in {tuple(file.split("/")[:-1]) for file in files}
        for depth, step in enumerate(steps, 1)
        if not _PARTITION.match(step)
    }


def _logs_in(
    spark: SparkSession, origin: str, folders: set[str], file: str
) -> list[tuple[str, Format]]:
    while folders:
        wanted = [f"{_loosely(folder)}/{marker}" for folder in folders for marker in _MARKERS]
        try:
            return _logs(spark, f"{origin}/{{{','.join([_loosely(file), *wanted])}}}")
        except Exception as error:
            if not _FORBIDDEN.search(str(error)):
                raise
        # The cluster may read the table, but not all that lies above it.
        top = min(folder.count("/") for folder in folders)
        folders = {folder for folder in folders if folder.count("/") > top}
    return []


def _loosely(path: str) -> str:
    """A glob for this path, and perhaps others. Within braces, Hadoop forgets what was escaped."""
    return re.sub(r"[*?\[\]{},\\:]", "?", path)


def _logs(spark: SparkSession, pattern: str) -> list[tuple[str, Format]]:
    """The tables whose logs are among the files that the glob matches."""
    files = spark.read.load(pattern, "binaryFile", recursiveFileLookup="true").inputFiles()
    return [
        (found[1], each)
        for each in FORMATS
        for file in map(unquote, files)
        if (found := re.fullmatch(f"(.*)/{re.escape(each.log)}/([^/]+)", file))
        and fnmatchcase(found[2], each.marker)
    ]
