"""Excel and OpenDocument workbooks. A sheet is read as CSV, and so may have any layout of text."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from whitebox_daemon.tables.columns import role_of
from whitebox_daemon.tables.files.parts import Part, look_at
from whitebox_daemon.values.errors import WhiteboxError

MAX_MEMORY_BYTES = 1 << 30
"""A sheet is unpacked whole. Excel's last row, at a dozen columns, is within this."""
MAX_TEXT_BYTES = 128 << 20
_LONGEST_EXACT_NUMBER = 15


def find_sheet(path: Path, wanted: str | None) -> tuple[str, int]:
    """Its name and its position."""
    if not (find_spec("python_calamine") and find_spec("openpyxl")):
        raise WhiteboxError(
            f"{path} is a workbook; save the ratings as CSV, "
            "or pip install 'whitebox-daemon[excel]'"
        )
    names = _names(look_at(path))
    if wanted is not None:
        numbered = {str(at + 1): name for at, name in enumerate(names)}
        found = [name for name in (wanted, numbered.get(wanted)) if name in names][:1]
    else:
        found = [name for name in names if len(names) == 1 or "rating" in name.lower()]
        if not found:
            merits = [_merit(as_csv(path, at)) for at in range(len(names))]
            found = [name for name, own in zip(names, merits, strict=True) if own == max(merits)]
    if len(found) != 1:
        raise WhiteboxError(
            f"{path}: set `sheet` to the name of the sheet with the ratings, "
            f"or to its position from 1 to {len(names)}"
        )
    return str(found[0]), names.index(str(found[0]))


def _merit(sheet: bytes) -> tuple[bool, bool]:
    """Whether it names a user and an item, and whether it has a table at all."""
    rows = list(islice(csv.reader(io.StringIO(sheet[: 1 << 16].decode(errors="ignore"))), 30))
    is_named = any({"user", "item"} <= set(map(role_of, row)) for row in rows)
    return is_named, sum(sum(map(bool, row)) > 1 for row in rows) > 1


def as_csv(path: Path, sheet: int) -> bytes:
    return _sheet_text(look_at(path), sheet)


@lru_cache(1)
def _sheet_text(part: Part, sheet: int) -> bytes:
    """Kept, since a table is read several times in a row."""
    return _unpacked(part.path, str(sheet))


@lru_cache(1)
def _names(part: Part) -> list[str]:
    return list(json.loads(_unpacked(part.path, "names")))


def _unpacked(path: Path, what: str) -> bytes:
    """In a process of its own, since the library aborts when it runs out of memory."""
    program = Path(__file__).with_name("workbook_reader.py")
    command = [sys.executable, "-P", str(program), what, str(MAX_MEMORY_BYTES), str(MAX_TEXT_BYTES)]
    with path.open("rb") as file:
        done = subprocess.run(command, stdin=file, capture_output=True, check=False)
    if done.returncode == os.EX_DATAERR:
        raise WhiteboxError(f"{path} is damaged, encrypted or no workbook; save it as CSV")
    if done.returncode:
        raise WhiteboxError(
            f"{path} has a sheet that is damaged, takes over {MAX_MEMORY_BYTES >> 30} GiB to "
            f"unpack or has over {MAX_TEXT_BYTES >> 20} MiB of text; save the ratings as CSV"
        )
    return done.stdout


def write_workbook(model: Path, sheet: int, path: Path, text: Iterable[str]) -> None:
    """As .xlsx. The other sheets keep their values, since a script may read them too."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    # Reading the ratings may yet fail, and a workbook that is left half written complains.
    ratings, book = "".join(text), openpyxl.Workbook(write_only=True)
    for at, name in enumerate(_names(look_at(model))):
        page = book.create_sheet(re.sub(r"[\\*?:/\[\]]", " ", name))
        content = ratings if at == sheet else _unpacked(model, str(at)).decode()
        for row in csv.reader(io.StringIO(content)):
            cells = list(_typed(ILLEGAL_CHARACTERS_RE.sub("", field) for field in row))
            for column, value in enumerate(cells):
                if isinstance(value, str) and value.startswith(("=", "#")):
                    cells[column] = cell = WriteOnlyCell(page, value)
                    cell.data_type = "s"
            page.append(cells)
    book.save(path)


def _typed(fields: Iterable[str]) -> Iterator[object]:
    for field in fields:
        value: object = field or None
        if re.fullmatch(r"\d{4}-\d\d-\d\d( [\d:.]+)?", field):
            with suppress(ValueError):
                value = datetime.fromisoformat(field)
        elif re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*[1-9])?", field, re.ASCII):
            is_exact = len(field.partition(".")[0]) <= _LONGEST_EXACT_NUMBER
            value = float(field) if is_exact else field
        yield value
