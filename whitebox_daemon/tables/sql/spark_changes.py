"""Signs of change for a Spark table, view or query that reads nothing but files."""

import re
from collections import Counter
from typing import TYPE_CHECKING
from urllib.parse import unquote

from whitebox_daemon.tables.sql.engine import this_hour
from whitebox_daemon.tables.sql.spark_lakes import LAKE_SCAN, plan_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SOURCE = re.compile(r"^\(\d+\) (\w*Scan\b.*|Range\b.*)", re.MULTILINE)
_FILE_SOURCE = re.compile(r"Scan (parquet|orc|csv|json|avro|text)\b")
# These are numbered afresh each time that a query is planned.
_NUMBERING = re.compile(r"#\d+|CTERelation(Def|Ref) \d+")


def signs_in_files(spark: SparkSession, select: str) -> object | None:
    """None if its rows may also come from elsewhere, such as JDBC or memory."""
    steps = plan_of(spark, select)
    sources = _SOURCE.findall(steps)
    # A lake table's rows can be deleted, or restored, with no change to its files.
    if LAKE_SCAN.search(steps):
        return None
    # `inputFiles` leaves out what only a subquery reads.
    if not (sources and all(map(_FILE_SOURCE.match, sources))) or "= Subqueries =" in steps:
        return None
    if not (files := sorted(spark.sql(select).inputFiles())):
        return None
    [(plans,)] = spark.sql(f"EXPLAIN EXTENDED {select}").collect()
    meaning = plans.partition("== Analyzed")[2].partition("== Optimized")[0]
    # A view's definition, and its answer, can change when no file does.
    view = "View (" in meaning and (_NUMBERING.sub("", meaning), this_hour())
    return files, _sizes_and_times(spark, files), view


def _sizes_and_times(spark: SparkSession, files: list[str]) -> object:
    """As the cluster sees them. Listing a folder is cheaper than asking after each of its files."""
    paths = [unquote(file).rpartition("/") for file in files]
    in_folder = Counter(folder for folder, _, _ in paths)
    places = {folder if in_folder[folder] > 1 else f"{folder}/{name}" for folder, _, name in paths}
    literal = [re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", place) for place in sorted(places)]
    listed = spark.read.load(literal, "binaryFile", recursiveFileLookup="true")
    names = {name for _, _, name in paths}
    return sorted(
        (path, size, modified)
        for path, size, modified in listed.selectExpr(
            "path", "length", "UNIX_MICROS(modificationTime)"
        ).collect()
        if not names.isdisjoint(spelt.rpartition("/")[2] for spelt in (path, unquote(path)))
    )
