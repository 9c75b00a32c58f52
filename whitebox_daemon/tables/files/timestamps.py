"""Seconds since 1970, from numbers in any usual unit or from dates in any usual spelling."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from whitebox_daemon.tables.arrays import Vector
from whitebox_daemon.tables.earlier_shapes import UNITS
from whitebox_daemon.values.errors import WhiteboxError

_ISO = "ISO8601"


def seconds(column: pa.Array, date_format: str) -> Vector:
    """NaN where there is no readable time. Times without a zone are taken as UTC."""
    if pa.types.is_temporal(column.type):
        return _since_1970(pd.to_datetime(column.to_pandas(), utc=True))
    values, codes = _distinct(column)
    try:
        numbers = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        numbers = pd.to_numeric(values.to_pandas(), errors="coerce").to_numpy(float)
    times = numbers / np.select([numbers >= least for least in UNITS], list(UNITS.values()), 1)
    is_date = np.isnan(numbers) | ((numbers >= 1900_00_00) & (numbers < 2100_00_00))
    if is_date.any():
        spelt = values.filter(is_date).cast(pa.string()).to_pandas()
        times[is_date] = _parsed(spelt, date_format)
    return np.asarray(times[codes])


def date_formats(column: pa.Array) -> list[str]:
    """The formats that the column's first dates could have."""
    formats = []
    for example in _distinct(column)[0].slice(0, 20).cast(pa.string()).drop_null().to_pylist():
        # A year that comes first is always followed by the month.
        for day_first in [False] if example.strip()[:4].isdecimal() else [False, True]:
            with warnings.catch_warnings(action="ignore"):
                formats.append(guess_datetime_format(example.strip(), day_first))
    guessed = (found for found in formats if found and not found.startswith("%Y-%m-%d"))
    return [_ISO, *dict.fromkeys(guessed)]


def best_format(formats: Sequence[str], readable: Sequence[int]) -> str:
    best = [form for form, count in zip(formats, readable, strict=True) if count == max(readable)]
    if max(readable) and len(best) > 1 and _ISO not in best:
        raise WhiteboxError(
            f"the dates could be {best[0]} or {best[1]}; set `time_format` to the right one"
        )
    return best[0]


def _distinct(column: pa.Array) -> tuple[pa.Array, Vector]:
    if pa.types.is_dictionary(column.type) and not column.null_count:
        return column.dictionary, column.indices.to_numpy()
    plain = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return plain, np.arange(len(plain))


def _parsed(spelt: pd.Series, date_format: str) -> Vector:
    try:
        dates = pd.to_datetime(spelt.str.strip(), format=date_format, errors="coerce", utc=True)
    except ValueError:
        raise WhiteboxError(f"time_format: {date_format!r} is not like %d/%m/%Y %H:%M") from None
    return _since_1970(dates)


def _since_1970(dates: pd.Series) -> Vector:
    return np.array((dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), float)
