"""Writing a table of results."""

import gzip
import sys
from typing import IO, cast

import polars as pl

from wakeful._saving.atomic import replacing

_ROWS_AT_ONCE = 200_000


def check_format(path: str) -> None:
    if path.lower().endswith((".xlsx", ".xls", ".ods")):
        raise ValueError("--out writes CSV or Parquet: name it .csv, which Excel opens")


def write_table(columns: list[pl.Series], path: str) -> None:
    """CSV, unless the name says otherwise. A file is replaced whole or not at all."""
    names = [column.name for column in columns]
    if clash := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"rename the column {clash[0]!r}: the output has one of that name")
    table, name = pl.DataFrame(columns), path.lower()
    if path == "-":
        _write_text(table, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(path) as file:
        if name.endswith(".parquet"):
            table.write_parquet(file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                _write_text(table, cast(IO[bytes], packed), separator)
        else:
            _write_text(table, file, separator)


def _write_text(table: pl.DataFrame, file: IO[bytes], separator: str) -> None:
    header = pl.DataFrame([table.columns], orient="row")
    for part in [header, *table.iter_slices(_ROWS_AT_ONCE)]:
        text = part.with_columns(_inert(pl.col(pl.String)))
        file.write(text.write_csv(separator=separator, include_header=False).encode())


def _inert(text: pl.Expr) -> pl.Expr:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    formula = text.str.contains(r"^\s*[-=+@]") & ~text.str.contains(r"^[-+][\d.]*$")
    return pl.when(formula).then(text.str.replace("^", "'")).otherwise(text)
