"""A program: prints a sheet of the workbook on its standard input as CSV, or the sheets' names."""

import csv
import io
import json
import os
import resource
import sys

import python_calamine


def _spelt(value: object) -> object:
    """A workbook stores every number as a float."""
    is_whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return int(value) if is_whole else value  # type: ignore[call-overload]


def main(what: str, memory_bytes: int, text_bytes: int) -> int:
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = memory_bytes if hard == resource.RLIM_INFINITY else min(hard, memory_bytes)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        book = python_calamine.load_workbook(sys.stdin.buffer)
    except python_calamine.CalamineError:
        return os.EX_DATAERR
    if what == "names":
        print(json.dumps(book.sheet_names))
        return 0
    sheet = book.get_sheet_by_index(int(what))
    with io.TextIOWrapper(sys.stdout.buffer, "utf-8", "replace", newline="") as output:
        writer = csv.writer(output, lineterminator="\n")
        # Rows come from the first, but cells only from the first column that is used.
        for row in sheet.iter_rows() if sheet.start else ():
            text_bytes -= writer.writerow(map(_spelt, row))
            if text_bytes < 0:
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
