"""How a plain retrain loads each layout that isn't one rating a line.

Each loader gives a frame whose columns are named by the storage's labels.
"""

from __future__ import annotations

import bz2
import contextlib
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from pathlib import Path
from typing import Any, Callable, Iterator

_OPENERS: dict[Any, Callable[..., Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}


@contextlib.contextmanager
def _binary(path: Path, storage: Any) -> Iterator[Any]:
    if storage.packing == "zip":
        with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as member:
            yield member
    else:
        with _OPENERS.get(storage.packing, open)(path, "rb") as file:
            yield file


@contextlib.contextmanager
def _text(path: Path, storage: Any) -> Iterator[Any]:
    encoding = {"utf-8": "utf-8-sig"}.get(storage.encoding, storage.encoding)
    with _binary(path, storage) as file:
        yield io.TextIOWrapper(file, encoding, "replace")


def _cells(path: Path, storage: Any, **options: Any) -> Any:
    """The lines below the header, with columns by their positions."""
    import pandas as pd

    sheet, separator = dict(storage.details)["sheet"], storage.separator
    options.update(header=None, skiprows=storage.skip_lines)
    if sheet is not None:
        return pd.read_excel(path, sheet_name=sheet, **options)
    separator = r"\s+" if separator == " " else separator
    with _text(path, storage) as file:
        return pd.read_csv(file, sep=separator, **options)


def _numbers(column: Any) -> Any:
    """Ids that are all whole numbers become integers."""
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        return column.astype("int64")
    return column


def _frame(*columns: Any) -> Any:
    import pandas as pd

    return pd.DataFrame({str(at): column for at, column in enumerate(columns)})


def sheet(path: Path, storage: Any) -> Any:
    return _cells(path, storage).rename(columns=str)


def pivot(path: Path, storage: Any) -> Any:
    details = dict(storage.details)
    table = _cells(path, storage, index_col=0 if details["lead"] else None, na_values=["?", "-"])
    cells = table.reset_index(drop=True).stack().dropna()
    if details["unrated"] is not None:
        cells = cells[cells != float(details["unrated"])]
    rows, columns = (cells.index.get_level_values(level) for level in (0, 1))
    return _frame(table.index[rows] if details["lead"] == "id" else rows, columns, cells.to_numpy())


def blocks(path: Path, storage: Any) -> Any:
    lines = _cells(path, storage, names=range(storage.columns - 1), index_col=False)
    if storage.columns > 2:
        is_heading = lines.iloc[:, 1:].isna().all(axis=1)
    else:
        is_heading = lines[0].str.endswith(":")
    headings = _numbers(lines[0][is_heading].astype(str).str.rstrip(":")).to_numpy()
    ratings = lines[~is_heading].reset_index(drop=True)
    ratings[storage.columns - 1] = headings[is_heading.cumsum()[~is_heading] - 1]
    for at in storage.labels[:2]:
        ratings[at] = _numbers(ratings[at])
    return ratings.rename(columns=str)


def _lines(path: Path, storage: Any) -> Iterator[list[str]]:
    if dict(storage.details)["sheet"] is not None:
        for row in _cells(path, storage, dtype=str).itertuples(index=False):
            yield [cell for cell in row if isinstance(cell, str)]
        return
    with _text(path, storage) as file:
        lines = (line.replace(storage.separator, "\x1f") for line in file)
        for number, row in enumerate(csv.reader(lines, delimiter="\x1f")):
            if number >= storage.skip_lines:
                yield [cell.replace("\x1f", storage.separator) for cell in row]


def lists(path: Path, storage: Any) -> Any:
    details, is_rated = dict(storage.details), storage.columns > 2
    owners, entries, ratings = [], [], []
    for number, row in enumerate(_lines(path, storage)):
        own = row[bool(details["lead"]) :]
        for entry in own[0].strip("[]{}").split(details["joiner"]) if details["joiner"] else own:
            if is_rated:
                entry, rating = re.split(r":(?!.*:)", entry)
                ratings.append(float(rating))
            owners.append(row[0].rstrip(":") if details["lead"] == "id" else number)
            entries.append(int(entry) if entry.isdecimal() else entry)
    frame = _frame(owners, entries, *([ratings] if is_rated else []))
    return frame.assign(**{"0": _numbers(frame["0"])})


def matrix_market(path: Path, storage: Any) -> Any:
    from scipy import io as matrix_files
    from scipy import sparse

    with _binary(path, storage) as file:
        matrix = sparse.coo_matrix(matrix_files.mmread(file))
    return _frame(matrix.row, matrix.col, matrix.data)


def npz(path: Path, storage: Any) -> Any:
    from scipy import sparse

    matrix = sparse.load_npz(path).tocoo()
    return _frame(matrix.row, matrix.col, matrix.data)


def _members(value: Any) -> Any:
    return value.items() if isinstance(value, dict) else enumerate(value)


def _nested(groups: Any, storage: Any) -> Iterator[tuple[Any, ...]]:
    details, labels = dict(storage.details), [each for each in storage.labels if each is not None]
    for key, group in _members(groups):
        owner = group[details["owner"]] if details["owner"] else key
        for inner, entry in _members(group[details["holder"]] if details["holder"] else group):
            fields = {"inner key": inner, "entry": entry, "value": entry, details["outer"]: owner}
            if isinstance(entry, list):
                fields.update((f"column {at + 1}", each) for at, each in enumerate(entry))
            fields.update(entry if isinstance(entry, dict) else ())
            yield tuple(fields[label] for label in labels)


def json_document(path: Path, storage: Any) -> Any:
    import pandas as pd

    details, labels = dict(storage.details), [each for each in storage.labels if each is not None]
    renamed = dict(zip(details.get("positions", ()), storage.labels))
    with _text(path, storage) as file:
        if details["shape"] == "columns" and not details["within"]:
            return pd.read_json(file)
        if details.get("is_array") and not (details["within"] or details["header"]):
            return pd.read_json(file, orient="records").rename(columns=renamed)
        found: Any = list(map(json.loads, file)) if details["lines"] else json.load(file)
    for at in details["within"]:
        found = list(found.values())[at]
    if details["shape"] == "nested":
        return pd.DataFrame(list(_nested(found, storage)), columns=labels)
    if details["shape"] == "columns":
        return pd.DataFrame(found)
    records = [record for _, record in _members(found)][details["header"] :]
    return pd.DataFrame(records).rename(columns=renamed)


LOADERS: dict[str, Callable[[Path, Any], Any]] = {
    "sheet": sheet,
    "pivot": pivot,
    "blocks": blocks,
    "lists": lists,
    "matrix_market": matrix_market,
    "npz": npz,
    "json": json_document,
}
