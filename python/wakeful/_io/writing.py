"""Writing a table of results."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Mapping
from typing import IO, Any, cast

import polars as pl

from wakeful._inputs.frames import Frame
from wakeful._io.frames import series_of
from wakeful._saving.atomic import replacing
from wakeful._wording import option

_ROWS_AT_ONCE = 1_000_000
_FORMULA = r"^\s*[-=+@]"


def check_paths(inputs: Mapping[str, Iterable[str]], outputs: Mapping[str, str | None]) -> None:
    """Nothing may be written over an input, or over another result. `outputs` are by option."""
    seen = {os.path.realpath(path): role for role, paths in inputs.items() for path in paths}
    for name, path in outputs.items():
        if path is None or path == "-":
            continue
        if (
            earlier := seen.setdefault(real := os.path.realpath(path), role := option(name))
        ) != role:
            raise ValueError(f"{role} would overwrite {path}, which is also {earlier}")
        if not os.path.isdir(os.path.dirname(real)):
            raise ValueError(f"{role}: the folder of {path} does not exist")
        if name not in ("state", "report") and path.lower().endswith((".xlsx", ".xls", ".ods")):
            raise ValueError(f"{role} writes CSV or Parquet: name it .csv, which Excel opens")


def write_frame(table: Any, path: str) -> None:
    """Of any library. What is infinite is left empty."""
    # A polars frame is not worth importing narwhals for.
    frame, columns = Frame(table.to_dict() if isinstance(table, pl.DataFrame) else table), []
    for name in frame.names:
        cells = series_of(frame[name])
        if cells.dtype == pl.Object:
            cells = pl.Series([None if cell is None else str(cell) for cell in cells])
        elif cells.dtype == pl.Float64 and not cells.is_finite().all():
            cells = cells.set(~cells.is_finite().fill_null(True), None)
        columns.append(cells.alias(str(name)))
    write_table(columns, path)


def write_table(columns: list[pl.Series], path: str, *, verbatim: bool = False) -> None:
    """CSV, unless the name says otherwise. A file is replaced whole or not at all.

    Unless it is `verbatim`, text in a CSV file is kept from running as a spreadsheet's formula.
    """
    names = [column.name for column in columns]
    if clash := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"rename the column {clash[0]!r}: the output has one of that name")
    table, name = pl.DataFrame(columns), path.lower()
    if path == "-":
        _write_text(table, sys.stdout.buffer, ",", verbatim)
        sys.stdout.buffer.flush()
        return
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(path) as file:
        if name.endswith(".parquet"):
            table.write_parquet(file)
        elif name.endswith((".arrow", ".feather")):
            # Older readers do not know polars' own layout of text.
            table.write_ipc(file, compat_level=pl.CompatLevel.oldest())
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                _write_text(table, cast(IO[bytes], packed), separator, verbatim)
        else:
            _write_text(table, file, separator, verbatim)


class _Outlet(io.RawIOBase):
    """Hands polars' output to a file, and keeps the error of a full disk or a closed pipe."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        if self.error is None:
            try:
                self._file.write(data)
            except OSError as error:
                self.error = error
        return len(data)


def _write_text(table: pl.DataFrame, file: IO[bytes], separator: str, verbatim: bool) -> None:
    header, outlet = pl.DataFrame([table.columns], orient="row"), _Outlet(file)
    for part in [header, *table.iter_slices(_ROWS_AT_ONCE)]:
        columns = (_for_text(cells.alias(str(n))) for n, cells in enumerate(part))
        plain = part if verbatim else pl.DataFrame(list(columns))
        plain.write_csv(cast(IO[bytes], outlet), separator=separator, include_header=False)
        if outlet.error is not None:
            raise outlet.error


def _for_text(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.to_string("iso")
    if cells.dtype.is_nested():
        return pl.Series(cells.name, [None if v is None else str(v) for v in cells.to_list()])
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    cells = cells.cast(pl.String)
    low, high = str(cells.min()), str(cells.max())
    all_digits_or_all_letters = "0" <= low <= high < ":" or "A" <= low <= high < "{"
    if all_digits_or_all_letters or not cells.str.contains(_FORMULA).any():
        return cells
    return cells.to_frame().select(_inert(pl.first()).alias(cells.name)).to_series()


def _inert(text: pl.Expr) -> pl.Expr:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    formula = text.str.contains(_FORMULA) & ~text.str.contains(r"^[-+][\d.]*$")
    return pl.when(formula).then(text.str.replace("^", "'")).otherwise(text)
