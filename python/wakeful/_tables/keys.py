"""Telling rows apart by their keys, and putting them in the order in which they are issued."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import Flags, Indices, first
from wakeful._inputs.labels import Coded
from wakeful._inputs.ordering import gathered, numbered, scattered, sorted_order
from wakeful._time.stamps import Stamps, keys_of


def distinct(columns: Sequence[Any]) -> tuple[Indices, Indices]:
    """The first row of each distinct combination, in order, and each row's combination.

    A column is an array, `Stamps`, `Coded`, or None to be passed over.
    """
    return numbered([_array(column) for column in columns if column is not None])


def _array(column: Any) -> Any:
    if isinstance(column, Coded):
        return column.codes
    values = column.instants if isinstance(column, Stamps) else column
    return keys_of(values) if values.dtype.kind == "f" else values


def first_repeat(columns: Sequence[Any]) -> tuple[int, int] | None:
    """The first row whose key an earlier row has, after that earlier row."""
    firsts, key_of = distinct(columns)
    if len(firsts) == len(key_of):
        return None
    row = first(firsts[key_of] != np.arange(len(key_of))) or 0
    return int(firsts[key_of[row]]), row


def repeats_before(columns: Sequence[Any]) -> Indices:
    """For each row, how many earlier rows have its key."""
    firsts, key_of = distinct(columns)
    counts = np.zeros(len(key_of), np.intp)
    if len(firsts) < len(key_of):
        order = np.argsort(key_of, kind="stable")
        counts[order] = np.arange(len(order)) - np.searchsorted(key_of[order], key_of[order])
    return counts


def positions_in(known: Sequence[Any], wanted: Sequence[Any]) -> Indices:
    """For each row of `wanted`, the first row of `known` with its key, or -1."""
    size = len(known[0])
    firsts, key_of = distinct([np.concatenate(pair) for pair in zip(known, wanted, strict=True)])
    found = firsts[key_of[size:]]
    return np.where(found < size, found, -1)


@dataclass(frozen=True)
class Steps:
    """The rows by group, issue, series and time. None stands for input order, and for an issue
    in each row."""

    order: Indices | None
    closes: Flags | None
    group_sizes: list[int] | None

    def of(self, values: Any) -> Any:
        """A column, in the order of the steps."""
        if self.order is None:
            return values
        if isinstance(values, Coded):
            return Coded(self.of(values.codes), values.labels)
        if isinstance(values, Stamps):
            return values.each(self.of)
        return gathered(values, self.order)

    def restore(self, values: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `of`."""
        return values if self.order is None else scattered(values, self.order)

    def rows(self, steps: Any) -> Any:
        return steps if self.order is None else self.order[steps]

    def issue_sizes(self) -> Indices:
        assert self.closes is not None
        return np.diff(np.flatnonzero(self.closes), prepend=-1)

    def last_issue(self, rows: int) -> int:
        """The number of steps in the last issue."""
        if self.closes is None or rows < 2:
            return min(rows, 1)
        earlier = self.closes[-2::-1]
        return int(earlier.argmax()) + 1 if earlier.any() else rows


def arrange(groups: Coded | None, issues: Any, within: Sequence[Any]) -> Steps:
    """Rows of one group and issue are forecast together, in the order of the keys `within`."""
    clocks = [key for key in (None if groups is None else groups.codes, issues) if key is not None]
    keys = [*clocks, *(within if issues is not None else [])]
    if not keys or not len(keys[0]):
        return Steps(None, None, None)
    order = None if groups is None and _in_order(keys) else sorted_order(list(map(_array, keys)))
    closes = None
    if issues is not None:
        closes = np.zeros(len(issues), bool)
        closes[-1] = True
        for key in clocks:
            ordered = key if order is None else gathered(key, order)
            closes[:-1] |= ordered[1:] != ordered[:-1]
    return Steps(order, closes, None if groups is None else np.bincount(groups.codes).tolist())


def _in_order(keys: list[Any]) -> bool:
    tied = np.ones(len(keys[0]) - 1, bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return False
        tied &= key[1:] == key[:-1]
    return True


def picked(values: Any, rows: Indices, otherwise: Any) -> Any:
    """`values[rows]`, with `otherwise` where a row is -1."""
    if not len(values):
        return np.broadcast_to(otherwise, rows.shape).copy()
    return np.where(rows >= 0, values[rows], otherwise)
