"""Anything numeric as a C-ordered array of doubles, with NaN for what is missing."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful import _core
from wakeful._inputs.alignment import part_orders
from wakeful._wording import Refusal, Remedy

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

# How people write that a cell has no value, in lower case.
GAPS = [
    *["", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none", "\\n"],
    *["?", ".", "-", "--", "\u2013", "\u2014"],
]


class BadValue(Refusal):
    """One bad value. The reader of a file turns its row into a line."""

    def __init__(
        self, row: int | None, place: str, problem: str, remedy: Remedy | None = None
    ) -> None:
        super().__init__(problem, remedy)
        self.row, self.place, self.args = row, place, (row, place, problem)

    def moved(self, row: int | None, place: str | None = None) -> "BadValue":
        return type(self)(row, self.place if place is None else place, self.problem, self.remedy)

    def at(self, row: str) -> str:
        where = ", ".join(filter(None, [row, self.place]))
        return f"{where}: {self.problem}" if where else self.problem

    def cause(self) -> str:
        return self.at("" if self.row is None else f"row {self.row}")


class BadType(BadValue, TypeError):
    """An object among the numbers, for which scikit-learn's conventions want a `TypeError`."""


@contextmanager
def located(names: Sequence[object] | None, noun: str, *, rows: bool = True) -> Iterator[None]:
    """Gives the core's errors about one cell the name of its column."""
    try:
        yield
    except _core.CellError as error:
        row, column, problem = error.args
        name = column if names is None or column is None else names[column]
        place = "" if column is None else f"{noun} {name!r}"
        raise BadValue(row if rows else None, place, problem) from None


def is_missing(value: object) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True


def library_of(values: object) -> str:
    return type(values).__module__.partition(".")[0]


def decoded(values: Any) -> Any:
    """Without Arrow's dictionaries, whose nulls NumPy would turn into the last category."""
    if library_of(values) == "pandas":
        coded = hasattr(
            getattr(getattr(values, "dtype", None), "pyarrow_dtype", None), "index_type"
        )
        return decoded(getattr(values, "array", values).__arrow_array__()) if coded else values
    if library_of(values) != "pyarrow":
        return values
    if hasattr(values, "column_names"):
        columns = [decoded(column) for column in values.columns]
        return type(values).from_arrays(columns, names=values.column_names)
    kind = getattr(values, "type", None)
    return (
        values.cast(kind.value_type) if kind is not None and hasattr(kind, "index_type") else values
    )


def unmasked(values: Any) -> NDArray[Any]:
    """An array with None for what was masked."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        return np.array(values.tolist(), object)
    return np.asarray(decoded(values))


def as_floats(values: Any, what: str, *, rows: bool = True) -> Floats:
    """`rows` says whether the first axis counts rows or, as in a single round, columns."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_floats(values.data, what))
    if type(values) is not np.ndarray:
        values = _by_label(values, what) if isinstance(values, list | tuple) else decoded(values)
    try:
        array = np.asarray(values)
    except ValueError:
        return _stacked(values, what)
    if array.dtype.kind in "fiub":
        return np.require(array, np.float64, ["C", "A"])
    if array.dtype.kind not in "OUST":
        raise ValueError(f"{what} must be real numbers, not {array.dtype}")
    if array.ndim == 1 and any(isinstance(cell, list | tuple | np.ndarray) for cell in array):
        return _stacked(array, what)
    cells = np.array(values, dtype=object) if isinstance(values, list | tuple) else array
    floats = np.empty(cells.shape)
    for index, cell in np.ndenumerate(cells):
        try:
            floats[index] = math.nan if is_missing(cell) else float(cell)
        except (TypeError, ValueError, OverflowError) as error:
            row, columns = (index[0], index[1:]) if rows and index else (None, index)
            place = f"column {columns[0]} of {what}" if columns else what
            shown = cell.item() if isinstance(cell, np.generic) else cell
            if isinstance(error, TypeError):
                raise BadType(row, place, f"{shown!r} is not a number ({error})") from None
            raise BadValue(row, place, f"{shown!r} is not a number") from None
    return floats


def _by_label(rows: Sequence[Any], what: str) -> Sequence[Any]:
    """Rows that are pandas Series, with their values in the order of the first's labels."""
    if not rows or library_of(rows[0]) != "pandas" or getattr(rows[0], "ndim", 0) != 1:
        return rows
    orders = part_orders(rows, [f"row {n} of {what}" for n in range(len(rows))], one_row=True)
    return [row if at is None else row.iloc[at] for row, at in zip(rows, orders, strict=True)]


def _stacked(values: Any, what: str) -> Floats:
    """Rows of several values as one array. One missing value can stand for all of its parts."""
    rows = []
    for row, cells in enumerate(values):
        try:
            rows.append(as_floats(cells, what, rows=False))
        except BadValue as error:
            raise error.moved(row) from None
    shape = max((cells.shape for cells in rows), key=len)
    for row, cells in enumerate(rows):
        if cells.shape != shape:
            if cells.shape != shape[: cells.ndim] or not np.isnan(cells).all():
                raise BadValue(row, what, f"its shape is {cells.shape}, and another's {shape}")
            rows[row] = np.full(shape, np.nan)
    return np.stack(rows)


def as_vector(values: Any, what: str, length: int | None = None, of: str = "rows") -> Floats:
    vector = as_floats(values, what)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{what} must have one dimension, but the shape is {vector.shape}")
    if length is not None:
        require_length(what, len(vector), length, of)
    return vector


def as_masses(values: Any, what: str, experts: int | None = None) -> Floats:
    """A weight for each expert. They need not sum to 1."""
    masses = as_vector(values, what, experts, "experts").copy()
    if (expert := first(~(np.isfinite(masses) & (masses >= 0)))) is not None:
        problem = f"it must be finite and not negative, not {masses[expert]}"
        raise BadValue(None, f"{what} of expert {expert}", problem)
    if not 0 < sum(masses.tolist()) < math.inf:
        raise ValueError(f"{what} must have a finite sum, and not be all zero")
    return masses


def as_matrix(values: Any, what: str, axes: str) -> Floats:
    matrix = as_floats(values, what)
    if matrix.ndim != 2:
        raise ValueError(f"{what} must be a table of {axes}, but the shape is {matrix.shape}")
    return matrix


def require_length(what: str, found: int, wanted: int, of: str = "rows") -> None:
    if found != wanted:
        raise ValueError(f"the length of {what} is {found:,}, but there are {wanted:,} {of}")


def first(flags: Flags) -> int | None:
    """The index of the first true flag."""
    return int(flags.argmax()) if flags.any() else None
