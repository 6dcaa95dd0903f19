"""Guards against taking rows in an order, or together, as nobody meant."""

import warnings
from collections.abc import Iterable
from itertools import islice

import polars as pl

from wakeful._files.columns import read_times
from wakeful._files.sheet import Sheet


def check_order(sheet: Sheet, unused: Iterable[str]) -> None:
    """Without --time, rows are learned in file order, which the file's dates must bear out."""
    columns: dict[str, bool] = {}
    for name in unused:
        for order in ("dmy", "mdy"):
            try:
                times = read_times(sheet.cells(name).head(5000), order)
            except ValueError:
                continue
            if times.dtype.kind == "M" and not columns.get(name):
                columns[name] = bool((times[1:] >= times[:-1]).all())
    if columns and not any(columns.values()):
        name = next(iter(columns))
        raise ValueError(
            f"{sheet.file}: the rows are not in the order of column {name!r}; "
            f"give --time {name!r}, or --ignore {name!r} to take them as they come"
        )
    if columns:
        name = max(columns, key=columns.__getitem__)
        warnings.warn(f"without --time {name!r}, each row is a time of its own", stacklevel=1)


def check_keys(sheet: Sheet, keys: list[str], others: Iterable[str]) -> None:
    """Rows may share a time, but a column that tells them all apart is likely a missing option."""
    key = [sheet.cells(name) for name in keys]
    if (rows := len(sheet.head)) < 8 or 2 * pl.DataFrame(key).n_unique() > rows:
        return
    for name in islice(others, 50):
        cells = sheet.cells(name)
        if 4 * cells.n_unique() <= rows == pl.DataFrame([*key, cells]).n_unique():
            warnings.warn(
                f"rows that share a time differ in column {name!r}; if it names series or "
                f"forecasters, give --series {name!r} or --forecaster {name!r}",
                stacklevel=1,
            )
            return
