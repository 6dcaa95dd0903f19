"""The groups of rows that `by` asks for."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.labels import Coded, cell_of, encode, label_array
from wakeful._scores.record import Record
from wakeful._tables.keys import distinct
from wakeful._time.periods import is_duration, periods

By = Hashable | list[Hashable]


@dataclass(frozen=True)
class Grouping:
    """Groups are numbered in the order of their keys."""

    codes: Indices
    count: int
    # Each key's column, with a value for each group.
    keys: dict[Any, Any]

    @classmethod
    def of(cls, record: Record, by: By) -> "Grouping":
        wanted = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
        columns = dict(_column(record, key) for key in wanted)
        if len(columns) < len(wanted):
            raise ValueError(f"by= takes each key once, and one period, not {by!r}")
        if not columns:
            return cls(np.zeros(len(record.table), np.intp), 1, {})
        firsts, codes = distinct(list(columns.values()))
        ranks = [(x.codes if isinstance(x, Coded) else x)[firsts] for x in columns.values()]
        order = np.lexsort(ranks[::-1])
        keys = {name: _values(column, firsts[order]) for name, column in columns.items()}
        return cls(np.argsort(order)[codes], len(order), keys)

    def beside(self, groups: Any, columns: dict[str, Any]) -> dict[Any, Any]:
        """The keys of these groups, and then `columns`."""
        if clash := [name for name in columns if name in self.keys]:
            raise ValueError(f"rename the column {clash[0]!r}: the result has one of that name")
        return {name: values[groups] for name, values in self.keys.items()} | columns


def sums_by(codes: Indices, counted: Flags, columns: list[Any]) -> tuple[Indices, list[Floats]]:
    """The groups that have a counted row, and each column's sums over those rows."""
    if not (codes[1:] >= codes[:-1]).all():
        # Rows that do not count go to a group of their own, since their values may be NaN.
        spare = int(codes.max()) + 1
        codes = codes if counted.all() else np.where(counted, codes, spare)
        groups = np.flatnonzero((sizes := np.bincount(codes))[:spare])
        sums = [sizes if x is counted else np.bincount(codes, x) for x in columns]
        return groups, [each[groups].astype(float) for each in sums]
    edges = (codes[1:] != codes[:-1]) | (counted[1:] != counted[:-1])
    starts = np.flatnonzero(np.r_[True, edges][: len(codes)])
    kept = counted[starts]
    codes = codes[starts[kept]]
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    with np.errstate(over="ignore", invalid="ignore"):
        totals = [np.add.reduceat(column, starts, dtype=float)[kept] for column in columns]
        if len(firsts) < len(codes):
            totals = [np.add.reduceat(pieces, firsts) for pieces in totals]
    return codes[firsts], totals


def _values(column: Any, rows: Indices) -> Any:
    if isinstance(column, Coded):
        return label_array(list(map(cell_of, column.labels)))[column.codes[rows]]
    return column[rows]


def _column(record: Record, key: Any) -> tuple[Hashable, Any]:
    table = record.table
    named = {
        "horizon": None if record.horizons is None else record.horizons.counts,
        "series": table.groups if table.series is None else table.series,
        "group": table.groups,
    }
    if not isinstance(key, Hashable):
        raise ValueError(f"by= takes a name, a period or a list of them, not {key!r}")
    if named.get(key) is not None:  # type: ignore[call-overload]
        return key, named[key]  # type: ignore[index]
    if key in (given := [*table.origin.names, *table.origin.others]):
        return key, encode(table.origin.keys()[key], str(key))
    if key in named:
        option = {"horizon": "issued", "series": "series", "group": "by"}[str(key)]
        raise ValueError(f"this result has no {key} to group by: it was made without {option}=")
    if not (isinstance(key, str | timedelta | np.timedelta64) and is_duration(key)):
        known = dict.fromkeys([*(name for name, x in named.items() if x is not None), *given])
        names = f"{_checks.listing(known)} or " if known else ""
        raise ValueError(f"by= takes {names}a period such as '1mo', not {key!r}")
    if table.time is None:
        raise ValueError("this result has no periods to group by: it was made without time=")
    if not len(table):
        return "period", np.zeros(0, "M8[us]")
    return "period", periods(table.time, key, "a period in by=")
