"""What a lake format's library must offer, and what is told of its errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from whitebox_daemon.tables.lake.folders import Lake
from whitebox_daemon.values.errors import WhiteboxError

BATCH_ROWS = 1 << 16
ONE_FILE_BYTES = 1 << 50
"""A size of file that no sample reaches, so that its writer doesn't split it."""

# A library's message may quote a row, or a partition's value in a path. These parts quote neither.
_UNSUPPORTED = re.compile(
    r"Unsupported table features required: \[[\w, ]*\]"
    r"|support table version [\d, and]+\. Found: \d+|does not yet support equality deletes"
)
_MISSING = re.compile(r"No such file|os error 2\b|not found: |does not exist")
_FORBIDDEN = re.compile(r"Permission denied|access denied")


class Version(Protocol):
    """A table as of one commit, whatever is committed later."""

    schema: pa.Schema
    own_names: list[str]
    """Of its columns, less those that the format adds."""
    file_sizes: list[int]

    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """The current rows, in memory that doesn't grow with them."""

    def write_sample(self, rows: pa.Table, folder: Path) -> None:
        """One Parquet file at the top of the folder, and its log."""


def beyond_library(lake: Lake, cause: str) -> WhiteboxError:
    return WhiteboxError(
        f"{lake.folder}: the {lake.format.library} library can't read this {lake.format.name} "
        f"table ({cause}); read it by its name, with `spark` and `table`"
    )


@contextmanager
def explained(lake: Lake) -> Iterator[None]:
    try:
        yield
    except WhiteboxError:
        raise
    except BaseException as error:
        # A panic in Rust is no Exception.
        if not (isinstance(error, Exception) or type(error).__name__ == "PanicException"):
            raise
        raise _without_values(lake, error) from None


def _without_values(lake: Lake, error: BaseException) -> WhiteboxError:
    if found := _UNSUPPORTED.search(str(error)):
        return beyond_library(lake, found[0].replace("support table", "it supports table"))
    if _FORBIDDEN.search(str(error)):
        return WhiteboxError(f"{lake.folder}: this user may not read all of the table's files")
    if _MISSING.search(str(error)):
        return WhiteboxError(
            f"{lake.folder}: a file that the table's log names is missing; "
            "restore it, or give the table's whole folder"
        )
    return beyond_library(lake, f"{type(error).__name__}: it is damaged, or of a newer kind")
