"""Guards against look-ahead that nobody meant."""

import warnings
from collections.abc import Iterable

import numpy as np

from wakeful._files.columns import read_times
from wakeful._files.sheet import Sheet
from wakeful._inputs.times import Times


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


def check_spacing(times: Times) -> None:
    if times.dtype.kind == "M":
        gaps = np.diff(np.unique(times[:5000]))
        if len(gaps) and np.median(gaps) < np.timedelta64(23, "h"):
            warnings.warn(
                "each time's outcome is used for the next, less than a day later; "
                "if a whole day is forecast at once, give --every 1d",
                stacklevel=1,
            )
