"""From a row for each forecaster, or each level, to a row for each issue, series and time."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from wakeful import _checks, _limits, losses
from wakeful._inputs.arrays import BadValue
from wakeful._inputs.labels import Coded
from wakeful._settings import Loss, traits
from wakeful._tables import screening
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.keys import distinct, first_repeat
from wakeful._tables.layout import Layout, Roles
from wakeful._tables.outcomes import picked, shared
from wakeful._tables.source import Cells, Source
from wakeful._tables.table import ForecastTable


def read_levels(cells: Cells, name: Any, loss: Loss | None) -> tuple[Coded, Loss]:
    """Each row's level, coded in the order of a forecast's parts, and the loss that they imply."""
    column = cells.coded(name)
    if loss is not None and traits(loss).on_classes:
        return column, loss
    on_grid, numbers = isinstance(loss, losses.CRPS), []
    if not (loss is None or on_grid or isinstance(loss, losses.Pinball)):
        raise ValueError(f"level= is for quantiles, classes or a distribution, and not for {loss}")
    wanted = None if loss is None else traits(loss).parts
    wanted = None if wanted is None else [round(part, 7) for part in wanted]
    for code, label in enumerate(column.labels):
        numbers.append(number := _level(label))
        problem = None
        if not (math.isfinite(number) if on_grid else 0 < number < 1):
            problem = f"{label!r} is not " + ("a number" if on_grid else "a level between 0 and 1")
            problem += "; leave out the rows that are of another kind"
        elif wanted is not None and number not in wanted:
            problem = f"{label!r} is none of the loss's levels, {_checks.listing(wanted, 30)}"
        if problem:
            with cells.places.in_errors():
                raise BadValue(column.first_row(code), f"column {name!r}", problem)
    if wanted is None:
        wanted = sorted(set(numbers))
        if loss not in (None, losses.Pinball()) and wanted != [getattr(loss, "level", None)]:
            raise ValueError(
                f"the loss is {loss}, but the levels are {_checks.listing(wanted, 30)}"
            )
        loss = losses.Pinball(wanted)
    assert loss is not None
    return Coded(np.searchsorted(wanted, numbers)[column.codes], wanted), loss


def _level(label: Any) -> float:
    """Rounded, so that a level means the same in single precision."""
    try:
        text = str(label).strip().lower().removeprefix("q").replace(",", ".")
        return round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 7)
    except ValueError:
        return math.nan


def widened(
    table: ForecastTable,
    models: Coded | None,
    levels: Coded | None,
    source: Source,
    layout: Layout,
    roles: Roles,
) -> ForecastTable:
    """The rows come in order of first sight."""
    firsts, row_of = distinct([table.issued, table.time, table.series, table.groups])
    if (repeat := first_repeat([Coded(row_of, [None] * len(firsts)), models, levels])) is not None:
        who = "there are" if models is None else f"{models.labels[models.codes[repeat[1]]]!r} has"
        screening.refuse_repeat(table, repeat, f"{who} two forecasts", source, roles)
    given, rows = table.forecasts.values, slice(None)
    names: Any = table.forecasts.names
    columns: Any = slice(None)
    if models is not None:
        names, positions = _chosen(models, source, layout)
        columns, given = positions[models.codes], given[:, 0]
        if (positions < 0).any():
            rows = np.flatnonzero(columns >= 0)  # type: ignore[assignment]
            columns = columns[rows]
    parts = table.forecasts.values.shape[2:] if levels is None else (len(levels.labels),)
    shape = len(firsts), len(names), *parts
    what = f"a table of {shape[0]:,} rows by {shape[1]:,} forecasters"
    _limits.require_memory(16 * math.prod(shape), what, "check forecaster=, or split the table")
    values = np.full(shape, np.nan)
    if levels is None:
        values[row_of[rows], columns] = given[rows]
    else:
        values[row_of[rows], columns, levels.codes[rows]] = given[rows]
    origin = replace(table.origin, keeps_index=False, has_target=False)
    empty = Forecasts(np.empty((len(table), 0)), None)
    wide = replace(table, forecasts=empty, origin=origin).take(firsts)
    if table.issued is None:
        outcomes = picked(
            table.outcomes, shared(table.outcomes, None, row_of, table.places), np.nan
        )
        wide = replace(wide, outcomes=outcomes)
    return replace(wide, forecasts=Forecasts(values, names))


def _chosen(models: Coded, source: Source, layout: Layout) -> tuple[list[Any], Any]:
    """The forecasters to use, and each label's position among them or -1."""
    chosen = source.match(layout.experts or [], models.labels)
    ignored = source.match(layout.ignore, models.labels)
    for name, code in [*chosen, *ignored]:
        if code is None and not (layout.partial or layout.daily):
            known = _checks.listing(models.labels)
            raise ValueError(f"there is no forecaster {name!r} among {known}")
    wanted = {code for _, code in chosen} if chosen else set(range(len(models.labels)))
    wanted -= {code for _, code in ignored}
    names = [label for code, label in enumerate(models.labels) if code in wanted]
    if layout.partial and layout.experts:
        names = list(layout.experts)
    positions = {name: position for position, name in enumerate(names)}
    return names, np.array([positions.get(label, -1) for label in models.labels], np.intp)
