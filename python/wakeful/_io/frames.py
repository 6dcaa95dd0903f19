"""The door for any library's frame: to polars on the way in, and back on the way out."""

import numbers
import re
from collections.abc import Hashable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from wakeful._inputs.arrays import decoded, is_missing, library_of, unmasked
from wakeful._inputs.frames import Frame
from wakeful._inputs.places import Place
from wakeful._io import columnar
from wakeful._io.dialect import Dialect
from wakeful._io.sheet import Sheet
from wakeful._time.columns import is_long


def sheet_of(table: Any, title: str, dialect: Dialect) -> Sheet:
    frame = Frame(table)
    given = {name: frame[name] for name in [*frame.levels, *frame.names]}
    if (index := frame.dated_index()) is not None and index.name is None and "index" not in given:
        frame = (
            Frame(frame.as_given().rename_axis("index"))
            if frame.index.nlevels == 1 and not isinstance(table, Mapping)
            else frame
        )
        given = {"index": index, **given}
    unnamed = (name for name in frame.names if re.fullmatch(r"Unnamed: \d+", str(name)))
    dtypes = {name: str(getattr(column, "dtype", "")) for name, column in given.items()}
    return Sheet(
        {name: series_of(column) for name, column in given.items()},
        Place(title, frame.rows),
        dialect,
        frozenset([*unnamed, *(given.keys() - frame.names)]),
        frozenset(n for n, x in dtypes.items() if x.startswith("period[") and is_long(x[7:])),
        given=frame,
    )


def series_of(column: Any) -> pl.Series:
    """What polars has no type for stays objects."""
    if isinstance(column, pl.Series):
        return columnar.plain(column.alias("cells"))
    column = decoded(column)
    if library_of(column) == "pyarrow" and not hasattr(column, "columns"):
        with columnar.any_zone():
            return columnar.plain(pl.Series("cells", column))
    if library_of(column) == "pandas" and column.ndim == 1:
        return _from_pandas(column)
    if hasattr(column, "__array__"):
        column = unmasked(column)
        if column.ndim == 1 and column.dtype.kind in "mM" and "ns" not in str(column.dtype):
            column = column.astype(
                "M8[D]"
                if column.dtype in ("M8[D]", "M8[M]", "M8[Y]")
                else f"{column.dtype.kind}8[us]"
            )
        if column.dtype.kind in "fiubmM":
            return pl.Series("cells", column.astype(column.dtype.newbyteorder("="), copy=False))
        column = column.tolist()
    return _from_objects(list(column))


def _from_pandas(column: Any) -> pl.Series:
    import pandas as pd  # type: ignore[import-untyped,unused-ignore]

    dtype, values = column.dtype, column.array
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pl.Series(values.codes).cast(pl.Int64).replace(-1, None)
        return _from_pandas(values.categories).gather(codes)
    if isinstance(dtype, pd.PeriodDtype):
        return series_of(pd.PeriodIndex(values).start_time.to_numpy())
    if isinstance(dtype, pd.IntervalDtype):
        return _from_pandas(values.left)
    if hasattr(values, "__arrow_array__") and hasattr(values, "_pa_array"):
        return series_of(values.__arrow_array__())
    if isinstance(dtype, pd.DatetimeTZDtype) and re.fullmatch(r"UTC|\w+(/[\w-]+)+", str(dtype.tz)):
        utc = series_of(values.tz_convert(None).to_numpy())
        return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(str(dtype.tz))
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series_of(column.to_numpy())
    return _from_objects(column.to_numpy(object, na_value=None).tolist())


def _from_objects(cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {str}:
        return pl.Series("cells", cells, pl.String)
    if any(issubclass(kind, list | np.ndarray) for kind in kinds):
        return pl.Series("cells", cells, pl.Object)
    cells = [
        None if is_missing(x) else x.item() if isinstance(x, np.number | np.bool_) else x
        for x in cells
    ]
    filled = [cell for cell in cells if cell is not None]
    kinds = set(map(type, filled))
    if kinds == {bool} or kinds == {date} or (kinds == {int} and max(map(abs, filled)) < 2**63):
        return pl.Series("cells", cells)
    if kinds != {int} and all(issubclass(kind, numbers.Real | Decimal) for kind in kinds):
        return pl.Series("cells", [None if x is None else float(x) for x in cells], pl.Float64)
    if all(isinstance(cell, datetime) and cell.tzinfo is None for cell in filled):
        return pl.Series("cells", np.array(cells, "M8[us]"))
    if any(issubclass(kind, str) for kind in kinds):
        return pl.Series("cells", [None if x is None else str(x) for x in cells], pl.String)
    return pl.Series("cells", cells, pl.Object)


def library_name(sheet: Sheet) -> str:
    """That of the frames which go back to whoever gave this one."""
    return "polars" if sheet.given is None else library_of(sheet.given.as_given())


def frame_in(library: str, columns: Mapping[Hashable, Any]) -> Frame:
    """Columns of polars, or of the library's own, as a frame of that library."""
    if library == "pyarrow" and columns:
        return Frame(pl.DataFrame({str(name): x for name, x in columns.items()}).to_arrow())
    if library != "pandas" or not columns:
        return Frame(dict(columns))
    import pandas as pd  # type: ignore[import-untyped,unused-ignore]

    def converted(cells: Any) -> Any:
        if not isinstance(cells, pl.Series):
            return cells.array
        if zone := getattr(cells.dtype, "time_zone", None):
            return pd.DatetimeIndex(cells.to_numpy(), tz="UTC").tz_convert(zone)
        return cells.to_numpy(writable=True)

    return Frame(pd.DataFrame({name: converted(cells) for name, cells in columns.items()}))
