"""Anything numeric as a C-ordered array of doubles, with NaN for what is missing."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful import _core

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]


class BadValue(ValueError):
    """One bad value. The command line turns its row into a line of the file."""

    def __init__(self, row: int | None, place: str, problem: str) -> None:
        super().__init__(row, place, problem)
        self.row, self.place, self.problem = row, place, problem

    def at(self, row: str) -> str:
        where = ", ".join(filter(None, [row, self.place]))
        return f"{where}: {self.problem}" if where else self.problem

    def __str__(self) -> str:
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


def as_floats(values: Any, what: str, *, rows: bool = True) -> Floats:
    """`rows` says whether the first axis counts rows or, as in a single round, columns."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_floats(values.data, what))
    try:
        array = np.asarray(values)
    except ValueError:
        raise _ragged(values, what) from None
    if array.dtype.kind in "fiub":
        return np.require(array, np.float64, ["C", "A"])
    if array.dtype.kind not in "OUST":
        raise ValueError(f"{what} must be real numbers, not {array.dtype}")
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


def _ragged(values: Any, what: str) -> ValueError:
    sizes = [len(row) if hasattr(row, "__len__") else 1 for row in values]
    for row, size in enumerate(sizes):
        if size != sizes[0]:
            return BadValue(row, what, f"it has {size} values, but the first has {sizes[0]}")
    return ValueError(f"the parts of {what} are not all of one shape")


def as_vector(values: Any, what: str, length: int | None = None, of: str = "rows") -> Floats:
    vector = as_floats(values, what)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{what} must have one dimension, but the shape is {vector.shape}")
    if length is not None:
        require_length(what, len(vector), length, of)
    return vector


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
