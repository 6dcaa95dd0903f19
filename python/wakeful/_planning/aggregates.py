"""Rows for the aggregates that nobody forecasts. They follow the table's own."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Coded, label_text
from wakeful._planning.hierarchy import Hierarchy
from wakeful._planning.reconciling import Reconciled
from wakeful._tables import labels
from wakeful._tables.table import ForecastTable


@dataclass(frozen=True)
class Made:
    # A row of the table that has the same group, issue and time.
    beside: Indices
    names: Any
    # Sums over the members. An expert who lacks one of them has none.
    values: Floats
    outcomes: Floats
    # The latest of the members'.
    known: Any
    seen: Indices

    @classmethod
    def of(
        cls,
        table: ForecastTable,
        hierarchy: Hierarchy,
        rows: Indices,
        found: Reconciled,
        seen: Indices,
    ) -> "Made":
        """`rows` are the table's, for those that `found` numbers."""
        made, here = found.made, found.rows[: hierarchy.bottoms] >= 0
        cells = rows[found.rows[: hierarchy.bottoms]]
        nodes, columns = np.nonzero(made)

        def summed(values: Floats) -> Floats:
            given = np.where(here, values[cells].transpose(2, 0, 1), 0)
            return np.column_stack([hierarchy.sums(each)[made] for each in given])

        def latest(moments: Any) -> Any:
            moments, members = (
                np.where(here, moments[cells], moments[cells].min()),
                hierarchy.members,
            )
            return np.maximum.reduceat(moments[members.indices], members.indptr[:-1])[made]

        return cls(
            cells[here.argmax(axis=0)[columns], columns],
            np.array([hierarchy.names[hierarchy.bottoms + n] for n in nodes.tolist()], object),
            summed(table.forecasts.values),
            summed(table.outcomes[:, None])[:, 0],
            None if table.known is None else latest(table.known),
            latest(seen),
        )

    def take(self, rows: Indices) -> "Made":
        return Made(*(None if x is None else x[rows] for x in vars(self).values()))  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: Sequence["Made"]) -> "Made":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if x[0] is None else np.concatenate(x) for x in columns))  # type: ignore[arg-type]


def extended(table: ForecastTable, made: Made, column: Hashable) -> ForecastTable:
    """`column` is the name of the series in the user's frame."""
    assert table.series is not None
    names = list(table.series.labels)
    numbers = {label_text(name): n for n, name in enumerate(names)}
    codes = {}
    for name in dict.fromkeys(made.names):
        codes[name] = numbers.setdefault(label_text(name), len(names))
        names += [name] * (codes[name] == len(names))
    if len(set(map(type, names))) > 1:
        names = [str(label_text(name)) for name in names]
    series = labels.ordered(Coded(np.r_[table.series.codes, [codes[x] for x in made.names]], names))
    longer = table.take(np.r_[np.arange(len(table)), made.beside])
    origin = longer.origin
    origin = replace(
        origin,
        frame=origin.frame.take(origin.rows) if origin.frame.names else origin.frame,
        names=[name for name in origin.names if name != column],
        others={column: series},  # type: ignore[dict-item]
        has_target=False,
        rows=None,
        keeps_index=False,
    )
    new = slice(len(table), None)
    longer.forecasts.values[new], longer.outcomes[new] = made.values, made.outcomes
    for array, value in [(longer.known, made.known), (longer.awake, 1), (longer.overrides, np.nan)]:
        if array is not None:
            array[new] = value
    return replace(longer, series=series, origin=origin)
