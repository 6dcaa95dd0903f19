"""Telling rows apart by arrays of keys, and sorting them, in the core."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful import _core
from wakeful._inputs.arrays import Indices


def numbered(columns: Sequence[NDArray[Any]]) -> tuple[Indices, Indices]:
    """The first row of each distinct combination, in order, and each row's combination."""
    numbers = np.empty(len(columns[0]), np.int64)
    return _core.distinct(list(map(_whole_numbers, columns)), numbers), numbers


def sorted_order(columns: Sequence[NDArray[Any]]) -> Indices:
    """By the first column, then the second, and so on. Ties keep their order."""
    order, space = (np.empty(len(columns[0]), np.int64) for _ in range(2))
    _core.order(list(map(_whole_numbers, columns)), space, order.view(np.uintp))
    return order


def starts_of(keys: NDArray[Any]) -> Indices:
    """Where each run of equal keys starts."""
    return np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])


def unique(keys: NDArray[Any]) -> NDArray[Any]:
    """`np.unique`, which is slow for long runs of one key."""
    return np.unique(keys[starts_of(keys)])


def _whole_numbers(values: NDArray[Any]) -> Any:
    """Equal and in order where the values are."""
    if values.dtype.kind in "mM":
        values = values.view(np.int64)
    elif not np.can_cast(values.dtype, np.int64):
        values = np.unique(values, return_inverse=True)[1]
    return np.require(values, np.uint32 if values.dtype == np.uint32 else np.int64, ["C", "A"])
