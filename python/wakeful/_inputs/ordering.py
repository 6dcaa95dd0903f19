"""Telling rows apart by arrays of keys, sorting them, and moving columns into that order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful import _core
from wakeful._inputs.arrays import Indices

_MANY_ROWS = 2**18


def numbered(columns: Sequence[NDArray[Any]]) -> tuple[Indices, Indices]:
    """The first row of each distinct combination, in order, and each row's combination."""
    numbers = np.empty(len(columns[0]), np.int64)
    return _core.distinct(list(map(_whole_numbers, columns)), numbers), numbers


def sorted_order(columns: Sequence[NDArray[Any]]) -> Indices:
    """By the first column, then the second, and so on. Ties keep their order."""
    order, space = (np.empty(len(columns[0]), np.int64) for _ in range(2))
    _core.order(list(map(_whole_numbers, columns)), space, order.view(np.uintp))
    return order


def gathered(values: NDArray[Any], order: Indices) -> NDArray[Any]:
    """`values[order]`, for positions that are known to be in range."""
    found = np.empty((len(order), *values.shape[1:]), values.dtype)
    _in_halves(len(order), lambda part: values.take(order[part], 0, found[part], "clip"))
    return found


def scattered(values: NDArray[Any], order: Indices) -> NDArray[Any]:
    """The inverse of `gathered`, for an order of all rows."""
    found = np.empty(values.shape, values.dtype)
    # numpy moves single numbers faster than rows of one.
    source, target = (x.reshape(-1) if x.size == len(order) else x for x in (values, found))
    _in_halves(len(order), lambda part: target.__setitem__(order[part], source[part]))
    return found


def _in_halves(rows: int, work: Callable[[slice], object]) -> None:
    if rows < _MANY_ROWS:
        work(slice(None))
        return
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [slice(rows // 2), slice(rows // 2, None)]))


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
    elif values.dtype == np.int32 and values.min(initial=0) >= 0:
        values = values.view(np.uint32)
    elif not np.can_cast(values.dtype, np.int64):
        values = np.unique(values, return_inverse=True)[1]
    return np.require(values, np.uint32 if values.dtype == np.uint32 else np.int64, ["C", "A"])
