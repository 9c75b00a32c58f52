"""Spark's options for files that this machine can look into."""

from pathlib import Path

from whitebox_daemon.tables.files.delimited import Delimited
from whitebox_daemon.tables.files.jsonlines import JsonLines
from whitebox_daemon.tables.files.parquet import Parquet
from whitebox_daemon.tables.files.parts import list_parts, unreadable
from whitebox_daemon.tables.files.recognize import recognize
from whitebox_daemon.tables.settings import TableSettings
from whitebox_daemon.values.errors import WhiteboxError


def spark_format(path: Path, settings: TableSettings) -> tuple[str, dict[str, str]]:
    try:
        readies = (recognize(part, settings, None) for part in list_parts(path))
        found = next((ready.format for ready in readies if ready), None)
    except OSError as error:
        raise unreadable(path, error) from None
    if found is None or isinstance(found, Parquet):
        return "parquet", {}
    if isinstance(found, JsonLines):
        return "json", {}
    if not isinstance(found, Delimited):
        raise WhiteboxError(
            f"{path}: Spark reads only one rating a row, and this is {found.form}; "
            "leave out `spark`"
        )
    structure, text = found.structure, found.text
    if (
        len(structure.top) > structure.has_header
        or text.member
        or text.encoding[:5] in ("utf-1", "utf-3")
    ):
        raise WhiteboxError(
            f"{path}: Spark can't read a title, a zip or UTF-16; leave out `spark`, or give it CSV"
        )
    encoding = "UTF-8" if text.encoding == "utf-8" else "ISO-8859-1"
    options = {
        "sep": structure.separator,
        "header": str(structure.has_header),
        "encoding": encoding,
    }
    return "csv", options | {"escape": '"'}
