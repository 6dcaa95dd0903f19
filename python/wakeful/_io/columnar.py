"""Parquet and Arrow, with the types that other libraries put in them turned into plain ones."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import polars as pl

from wakeful import _limits
from wakeful._io.grid import LINE, Grid
from wakeful._time.columns import is_long
from wakeful._wording import option

_ZONE_LOCK = threading.RLock()
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_WEEKDAYS = "SUN MON TUE WED THU FRI SAT"
_MICROSECONDS = {"h": 3600 * 10**6, "min": 60 * 10**6, "s": 10**6, "ms": 1000, "us": 1}
_OLD_UNITS = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us"}


def read(stream: IO[bytes], scan: Callable[[IO[bytes]], pl.LazyFrame]) -> Grid:
    with any_zone():
        rows, width = (
            (lazy := scan(stream)).select(pl.len()).collect().item(),
            len(lazy.collect_schema()),
        )
        _limits.require_memory(
            8 * rows * (width + 6), f"its {rows:,} rows", (f"split it, and use {option('state')}")
        )
        table = lazy.collect()
        columns = {str(n): plain(cells.alias("cells")) for n, cells in enumerate(table)}
    block = pl.DataFrame(columns).with_row_index(LINE, 1).select(*columns, LINE)
    periods = [n for n, dtype in enumerate(table.dtypes) if is_long(_frequency(dtype) or "D")]
    return Grid(table.columns, iter([block]), "row", periods=periods)


def _frequency(dtype: pl.DataType) -> str | None:
    if isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "pandas.period":
        return str(json.loads(dtype.ext_metadata() or "{}").get("freq", ""))
    return None


@contextmanager
def any_zone() -> Iterator[None]:
    """Polars panics at an offset like +05:30 unless it is told not to check zones."""
    with _ZONE_LOCK:
        before = os.environ.get(_ANY_ZONE)
        os.environ[_ANY_ZONE] = "1"
        try:
            yield
        finally:
            del os.environ[_ANY_ZONE]
            if before is not None:
                os.environ[_ANY_ZONE] = before


def plain(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored = cells.ext.storage()
        if (frequency := _frequency(dtype)) is not None:
            return _period_starts(stored, frequency)
        return plain(stored.struct["left"] if dtype.ext_name() == "pandas.interval" else stored)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return _in_known_zone(cells, dtype)
    if dtype == pl.Binary:
        return _binary_as_text(cells)
    return cells.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else cells


def _in_known_zone(cells: pl.Series, dtype: pl.Datetime) -> pl.Series:
    """Times at an offset that has no name become text with that offset."""
    offset = re.fullmatch(r"(?:UTC|GMT)?([+-])(\d\d):?(\d\d)", dtype.time_zone or "")
    if offset is None:
        return cells
    minutes = (60 * int(offset[2]) + int(offset[3])) * (-1 if offset[1] == "-" else 1)
    utc = cells.to_physical().cast(pl.Datetime(dtype.time_unit))
    local = utc.dt.offset_by(f"{minutes}m").dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    return local + f"{offset[1]}{offset[2]}:{offset[3]}"


def _binary_as_text(cells: pl.Series) -> pl.Series:
    """Sixteen bytes that are no text are a UUID."""

    def text(data: bytes) -> str:
        if (decoded := data.decode(errors="surrogateescape")).isprintable():
            return decoded
        return re.sub(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", r"\1-\2-\3-\4-\5", data.hex())

    texts = {data.hex(): text(data) for data in cells.drop_nulls().unique()}
    return cells.bin.encode("hex").replace(texts)


def _period_starts(counts: pl.Series, frequency: str) -> pl.Series:
    """pandas stores a Period as the number of periods since 1970."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    unit = _OLD_UNITS.get(unit, unit)
    if unit in _MICROSECONDS:
        return (counts * _MICROSECONDS[unit]).cast(pl.Datetime("us"))
    if months := {"M": 1, "Q": 3, "Y": 12}.get(unit.removesuffix("E")):
        month = pl.lit(counts) * months - (11 - _MONTHS.split().index(anchor or "DEC"))
        return pl.select(pl.date(1970 + month // 12, month % 12 + 1, 1)).to_series()
    days: Any = None
    if unit == "D":
        days = counts
    elif unit == "W":
        days = 7 * counts - 10 + _WEEKDAYS.split().index(anchor or "SUN")
    elif unit == "B":
        days = (counts + 3) // 5 * 7 + (counts + 3) % 5 - 3
    return counts if days is None else days.cast(pl.Date)
