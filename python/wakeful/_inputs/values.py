"""Vectors of numbers that must all be there."""

import math
from typing import Any

import numpy as np

from wakeful._inputs.arrays import BadValue, Flags, Floats, as_vector, first

_LARGEST = 1e150  # squares and sums of these stay finite


def require(holds: Flags, vector: Floats, what: str, wanted: str) -> None:
    if (row := first(~holds)) is not None:
        shown = "NaN" if np.isnan(vector[row]) else vector[row]
        raise BadValue(row, what, f"it must be {wanted}, not {shown}")


def within(
    values: Any, what: str, length: int | None, low: float, high: float, wanted: str
) -> Floats:
    vector = np.ascontiguousarray(as_vector(values, what, length))
    if len(vector) and not low <= vector.min() <= vector.max() <= high:
        require((vector >= low) & (vector <= high), vector, what, wanted)
    return vector


def finite(values: Any, what: str, length: int | None = None) -> Floats:
    return within(values, what, length, -_LARGEST, _LARGEST, "finite and within 1e150")


def positive(values: Any, what: str, length: int | None = None) -> Floats:
    return within(values, what, length, 1 / _LARGEST, _LARGEST, "positive, from 1e-150 to 1e150")


def not_missing(values: Any, what: str, length: int | None = None) -> Floats:
    return within(values, what, length, -math.inf, math.inf, "a number")
