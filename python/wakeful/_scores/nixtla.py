"""A result in the layout of Nixtla's `cross_validation`, which utilsforecast scores and draws."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Floats
from wakeful._inputs.labels import cell_of, label_array, together
from wakeful._scores.coverage import issued_quantiles
from wakeful._scores.record import Record
from wakeful._settings import traits
from wakeful._tables.table import ForecastTable
from wakeful._time.stamps import Stamps
from wakeful._wording import option
from wakeful.losses import Pinball

_OURS = "wakeful"


def columns(record: Record, roles: Mapping[str, Any]) -> dict[str, Any]:
    """`roles` are the names of the key columns."""
    table, layout = record.table, option("layout", "nixtla")
    values, (levels, quantiles) = table.forecasts.values, issued_quantiles(record)
    if traits(record.loss).on_probabilities or (values.ndim > 2 and not levels):
        raise ValueError(
            f"{layout} is for points and quantiles, not the forecasts of {record.loss}"
        )
    keys = {"unique_id": _ids(table), "ds": np.arange(len(table))}
    for name, role, stamps in [("ds", "time", table.time), ("cutoff", "issued", table.issued)]:
        keys |= {} if stamps is None else {name: _times(table, roles.get(role, ()), stamps)}
    models: dict[str, Floats] = {}
    for n, label in enumerate(table.forecasts.labels):
        name = f"{label} (expert)" if label in (*keys, "y", _OURS) else str(label)
        models |= {name: values[:, n]} if values.ndim == 2 else _named(name, levels, values[:, n])
    if isinstance(record.loss, Pinball) and values.ndim > 2:
        ours = _named(_OURS, levels, quantiles)
    else:
        ours = {_OURS: record.predictions} | _named(_OURS, levels, quantiles, "-median")
    if record.interval is not None and record.intervals is not None:
        ours |= _named(_OURS, [(1 + x * record.interval) / 2 for x in (-1, 1)], record.intervals)
    return keys | {"y": table.outcomes} | models | ours


def _named(
    model: str, levels: Sequence[float], values: Floats, middle: str = ""
) -> dict[str, Floats]:
    """The quantile 0.1 is the lower end of the 80% interval."""

    def ending(level: float) -> str:
        width = round(200 * abs(level - 0.5), 6)
        return f"-{'lo' if level < 0.5 else 'hi'}-{width:g}" if width else middle

    return {model + ending(level): values[:, n] for n, level in enumerate(levels)}


def _ids(table: ForecastTable) -> Any:
    if not (given := [x for x in (table.groups, table.series) if x is not None]) or not len(table):
        return np.full(len(table), "series")
    joint = together(given)
    names = [
        cell_of(tuple(map(cell_of, x))) if len(given) > 1 else cell_of(x) for x in joint.labels
    ]
    return label_array(names)[joint.codes]


def _times(table: ForecastTable, names: Sequence[Hashable], stamps: Stamps) -> Any:
    """The user's own column, so that it joins their history; unless that was text."""
    if len(names) == 1 and names[0] in table.origin.names:
        column = table.origin.keys()[names[0]]
        kind = str(getattr(column, "dtype", None) or getattr(column, "type", "")).lower()
        if kind.startswith(("date", "timestamp") if stamps.dated else ("int", "float", "double")):
            return column
    return stamps.instants
