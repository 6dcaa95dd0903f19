"""One column of times, from any frame library. Only text needs polars."""

import numbers
import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from wakeful import _polars
from wakeful._inputs.arrays import BadValue, decoded, first, is_missing, library_of, unmasked
from wakeful._inputs.labels import Coded, encode
from wakeful._time import digits, formats
from wakeful._time.stamps import Spelling, Stamps, Times

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", re.ASCII)


def read_column(values: Any, spelling: Spelling) -> Stamps:
    if isinstance(values, Stamps):
        return values
    if isinstance(values, Coded) or spelling.format is not None:
        return _labels(encode(values, "time"), spelling)
    values = decoded(values)
    reader = {"pandas": _pandas, "polars": _polars_series, "pyarrow": _arrow}.get(
        library_of(values)
    )
    if (
        reader
        and getattr(values, "ndim", 1) == 1
        and (found := reader(values, spelling)) is not None
    ):
        return found
    if hasattr(values, "__array__"):
        array = unmasked(values)
        if array.dtype.kind in "iufmM":
            return _array(array, spelling)
        values = array.tolist() if array.ndim == 1 else values
    if isinstance(values, list) and values and set(map(type, values)) == {str}:
        return _texts(values, spelling)
    # Two datetimes in the repeated autumn hour are equal to Python, so they cannot be coded.
    if isinstance(values, list | tuple) and values and getattr(values[0], "tzinfo", None):
        if (row := first(np.array([is_missing(value) for value in values]))) is not None:
            raise _missing(row)
        if all(isinstance(value, date) for value in values):
            return _datetimes(values)
    return _labels(encode(values, "time"), spelling)


def _missing(row: int) -> BadValue:
    return BadValue(row, "", "the time is missing")


def _array(array: Times, spelling: Spelling) -> Stamps:
    if array.ndim != 1:
        raise ValueError(f"time must have one dimension, but the shape is {array.shape}")
    kind = array.dtype.kind
    if kind in "fmM" and (row := first(array != array)) is not None:
        raise _missing(row)
    if kind in "mM":
        times = array.astype(f"{kind}8[us]", copy=False)
        finer = np.datetime_data(array.dtype)[0] in ("ns", "ps", "fs", "as")
        if finer and (times != array).any() and len(np.unique(times)) < len(np.unique(array)):
            return Stamps.plain(array.astype(np.int64))  # microseconds would merge some
        return Stamps.plain(times)
    if kind == "f" and (row := first(np.isinf(array))) is not None:
        raise BadValue(row, "", f"the time is {array[row]}")
    if kind == "u" and array.max(initial=0) >= 2**63:
        return Stamps.plain(np.unique(array, return_inverse=True)[1], ranked=True)
    return digits.read(array.astype(np.float64 if kind == "f" else np.int64, copy=False), spelling)


def _zoned(instants: Any, local: Any, zone: object) -> Stamps:
    instants, local = (
        np.asarray(times).astype("M8[us]", copy=False) for times in (instants, local)
    )
    if (row := first(np.isnat(instants))) is not None:
        raise _missing(row)
    name = zone if isinstance(zone, str) else str(getattr(zone, "key", getattr(zone, "zone", "")))
    known = name[:1].isupper() and name.replace("_", "").replace("-", "").replace("/", "").isalpha()
    return Stamps(instants, local, zoned=True, zone=name if known and name != "UTC" else None)


def _pandas(values: Any, spelling: Spelling) -> Stamps | None:
    import pandas as pd  # type: ignore[import-untyped,unused-ignore]

    if isinstance(values, pd.MultiIndex) or not hasattr(values, "dtype"):
        return None
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        column = pd.Categorical(values)
        if (row := first(column.codes < 0)) is not None:
            raise _missing(row)
        return read_column(column.categories.take(column.codes), spelling)
    if isinstance(dtype, pd.ArrowDtype):
        import pyarrow as pa  # type: ignore[import-untyped,unused-ignore]

        return read_column(pa.array(pd.array(values)), spelling)
    if isinstance(dtype, pd.PeriodDtype):
        starts = _array(pd.PeriodIndex(values).start_time.to_numpy(), spelling)
        return replace(starts, periods=is_long(dtype.freq.name))
    if isinstance(dtype, pd.IntervalDtype):
        return read_column(pd.IntervalIndex(values).left, spelling)
    if isinstance(dtype, pd.DatetimeTZDtype):
        index = pd.DatetimeIndex(values)
        return _zoned(index.tz_convert(None), index.tz_localize(None), dtype.tz)
    return None


def _polars_series(values: Any, spelling: Spelling) -> Stamps | None:
    import polars as pl

    if not isinstance(values, pl.Series):
        return None
    values = values.alias("time")  # polars takes a name like ^a.*$ for a pattern
    if values.has_nulls():
        raise _missing(int(values.is_null().arg_true()[0]))
    if values.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _texts(values.cast(pl.String), spelling)
    if zone := getattr(values.dtype, "time_zone", None):
        return _zoned(values.to_numpy(), values.dt.replace_time_zone(None).to_numpy(), zone)
    return None


def _arrow(values: Any, spelling: Spelling) -> Stamps | None:
    if not (zone := getattr(getattr(values, "type", None), "tz", None)):
        return None
    import pyarrow.compute as pc  # type: ignore[import-untyped,unused-ignore]

    return _zoned(values, pc.local_timestamp(values), zone)


def _texts(texts: Any, spelling: Spelling) -> Stamps:
    # A model that is fed one time after another does without polars, which does not survive fork.
    if isinstance(texts, list) and len(texts) < 1000 and all(map(_ISO.fullmatch, texts)):
        with suppress(ValueError):
            return Stamps.plain(np.array(texts, "M8[us]"))
    _polars.require_threads()
    from wakeful._time import text

    return text.read(texts, spelling)


def _labels(column: Coded, spelling: Spelling) -> Stamps:
    labels = column.complete("time").labels
    try:
        distinct = _objects(labels, spelling)
    except BadValue as error:
        raise error.moved(column.first_row(error.row or 0)) from None
    return distinct.take(column.codes)


def _objects(labels: list[Any], spelling: Spelling) -> Stamps:
    def all_are(kind: Any) -> bool:
        return all(isinstance(label, kind) for label in labels)

    if spelling.format is not None and labels and all_are(str | numbers.Real):
        texts = [
            str(label).strip().removesuffix(".0" * isinstance(label, float)) for label in labels
        ]
        moments, periods = formats.in_format(texts, spelling.format)
        return replace(_datetimes(moments), periods=periods)
    if all_are(numbers.Real | Decimal) and not (labels and all_are(bool)):
        array = np.array(labels, None if all_are(numbers.Integral) and labels else float)
        if array.dtype.kind in "iu" or not all_are(numbers.Integral) or not labels:
            return _array(array, spelling)
    if all_are(str | time):
        return _texts([str(label) for label in labels], spelling)
    if all_are(date):
        return _datetimes(labels)
    if all_are(timedelta):
        return Stamps.plain(np.array(labels, "m8[us]"))
    if all(hasattr(label, "start_time") for label in labels):
        starts = _datetimes([label.start_time for label in labels])
        return replace(starts, periods=is_long(labels[0].freqstr))
    try:
        sorted(labels)
    except TypeError as error:
        raise ValueError(f"the times cannot be put in order: {error}") from None
    return Stamps.plain(np.arange(len(labels)), ranked=True)


def is_long(frequency: str) -> bool:
    """Whether pandas' periods are weeks or longer."""
    return frequency.lstrip("0123456789")[0] in "WMQYA"


def _datetimes(moments: Any) -> Stamps:
    offsets = [m.utcoffset() if isinstance(m, datetime) else None for m in moments]
    aware = np.array([offset is not None for offset in offsets])
    if not aware.any():
        return Stamps.plain(np.array(moments, "M8[us]"))
    if (row := first(~aware)) is not None:
        raise BadValue(row, "time", f"{moments[row]} has no time zone, and other times have one")
    local = np.array([moment.replace(tzinfo=None) for moment in moments], "M8[us]")
    stamps = _zoned(local - np.array(offsets, "m8[us]"), local, moments[0].tzinfo)
    one_zone = len({str(moment.tzinfo) for moment in moments}) == 1
    return stamps if one_zone else replace(stamps, zone=None)
