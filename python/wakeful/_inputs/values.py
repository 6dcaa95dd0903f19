"""Vectors of numbers that must all be there."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wakeful._inputs.arrays import BadValue, Flags, Floats, as_vector, first

_LARGEST = 1e150  # squares and sums of these stay finite


def checked(
    values: Any, what: str, length: int | None, holds: Callable[[Floats], Flags], wanted: str
) -> Floats:
    vector = np.ascontiguousarray(as_vector(values, what, length))
    if (row := first(~holds(vector))) is not None:
        shown = "NaN" if np.isnan(vector[row]) else vector[row]
        raise BadValue(row, what, f"it must be {wanted}, not {shown}")
    return vector


def finite(values: Any, what: str, length: int | None = None) -> Floats:
    return checked(values, what, length, lambda v: abs(v) <= _LARGEST, "finite and within 1e150")


def positive(values: Any, what: str, length: int | None = None) -> Floats:
    def holds(vector: Floats) -> Flags:
        return (vector >= 1 / _LARGEST) & (vector <= _LARGEST)

    return checked(values, what, length, holds, "positive, from 1e-150 to 1e150")


def not_missing(values: Any, what: str, length: int | None = None) -> Floats:
    return checked(values, what, length, lambda v: v == v, "a number")
