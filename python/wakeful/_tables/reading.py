"""From a source to a `ForecastTable`: wide or long, with outcomes in it or elsewhere."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from wakeful import _checks, losses
from wakeful._inputs.clocks import Calendar, keys_of
from wakeful._inputs.labels import Coded, encode, together
from wakeful._inputs.times import Stamps, hour_of_day, is_duration, later, periods
from wakeful._settings import Loss, traits
from wakeful._tables import issues, long, nixtla, screening
from wakeful._tables.forecasts import Forecasts, core_width
from wakeful._tables.keys import first_repeat
from wakeful._tables.layout import Layout, Roles, resolve
from wakeful._tables.outcomes import class_numbers, known_moments, picked, read_observations
from wakeful._tables.source import Cells, Source, found_in
from wakeful._tables.table import ForecastTable, Origin


def read_table(
    source: Source,
    outcomes: Source | None,
    layout: Layout,
    loss: Loss | None,
    delay: int = 0,
    calendar: Calendar | None = None,
) -> tuple[ForecastTable, Loss]:
    """The table, and its loss: the one given, or that which its levels imply, or square loss."""
    if layout.layout is not None:
        source = nixtla.NixtlaSource(source, layout, loss, calendar, outcomes is not None)
        return _read(source, outcomes, source.layout, loss, delay)
    hint = _known_layout(source, layout)
    try:
        found = _read(source, outcomes, layout, loss, delay)
    except ValueError as error:
        if hint is None:
            raise
        raise ValueError(f"{error}. {hint[0].upper()}{hint[1:]}") from None
    if hint is not None:
        warnings.warn(hint, stacklevel=1)
    return found


def _known_layout(source: Source, layout: Layout) -> str | None:
    """Advice on a table that has an option or a command of its own."""
    if nixtla.looks_like(source) and not layout.long and not (layout.issued and layout.experts):
        plain = layout.issued and not any("-lo-" in str(name) for name in source.names)
        return None if plain else "this looks like Nixtla's output: give layout='nixtla'"
    if None not in found_in(source, ["output_type", "output_type_id"]) and layout.level is None:
        return "this is a hub's file: give wakeful hub its folder, or level='output_type_id'"
    return None


def _read(
    source: Source, outcomes: Source | None, layout: Layout, loss: Loss | None, delay: int
) -> tuple[ForecastTable, Loss]:
    roles = resolve(source, layout, outcomes)
    on_classes = loss is not None and traits(loss).on_classes
    named = on_classes and bool(roles.level or len(roles.parts) > 1)
    target = roles.target[0] if roles.target and not named else None
    cells = source.read(
        roles.values, target, [name for name in roles.taken if name != target or target is None]
    )
    levels = None
    if roles.level:
        levels, loss = long.read_levels(cells, roles.level[0], loss)
    loss = loss or losses.Square()
    classes = (roles.parts if levels is None else levels.labels) if named else None
    if classes and roles.target:
        cells = replace(cells, outcomes=class_numbers(cells, roles.target[0], classes))

    labels = [cells.coded(name) for name in [*roles.series, *roles.by]]
    table = _keyed(cells, layout, roles, labels)
    if outcomes is not None:
        table = _joined(table, outcomes, layout, roles, labels, classes)
        if layout.experts is None and not layout.long:
            table = _without_copy(table, found_in(source, [layout.target])[0])
    if table.issued is not None:
        table = _with_issues(table, cells, layout, roles)
        if not layout.long and (
            repeat := first_repeat([table.issued, table.time, table.series, table.groups])
        ):
            screening.refuse_repeat(table, repeat, "there are two rows", source, roles)
    elif table.time is None:
        screening.check_order(source, layout, roles)
    else:
        if layout.every is None and not delay:
            screening.check_issue_times(table.time, source, layout, roles)
        if not layout.long:
            screening.check_keys(table, source, layout, roles)
    if layout.long:
        models = cells.coded(roles.forecaster[0]) if roles.forecaster else None
        table = long.widened(table, models, levels, source, layout, roles)
    if table.forecasts.values.ndim == 2 and len(traits(loss).parts or ()) == 1:
        table = replace(
            table, forecasts=replace(table.forecasts, values=table.forecasts.values[:, :, None])
        )
    try:
        core_width(table.forecasts.values.shape[2:], loss)
    except ValueError as error:
        advice = "name a forecast's columns with value= and give their loss=, or give level="
        raise ValueError(f"{error}; {advice}") from None
    screening.check_forecasts(table, layout, loss, delay)
    return table, loss


def _keyed(cells: Cells, layout: Layout, roles: Roles, labels: list[Coded]) -> ForecastTable:
    """A row for each of the source's."""
    values = cells.numbers
    if len(roles.parts) > 1:
        values = values.reshape(len(values), len(roles.experts) or 1, len(roles.parts))
    time = cells.stamps(roles.time) if roles.time else None
    series, groups = labels[: len(roles.series)], labels[len(roles.series) :]
    if time is not None and roles.by_hour:
        series.append(encode(hour_of_day(time), "series"))
    target = roles.target[0] if roles.target else layout.target
    return ForecastTable(
        Forecasts(values, roles.experts or None),
        cells.outcomes,
        time,
        None if time is None or layout.every is None else periods(time, layout.every),
        _issue_times(cells, roles.issued) if roles.issued else None,
        series=together(series) if series else None,
        groups=together(groups) if groups else None,
        origin=Origin(cells.others, roles.keys, {}, target, target in cells.others.names),
        places=cells.places,
        left_out=roles.left_out,
    )


def _issue_times(cells: Cells, names: list[Any]) -> Stamps:
    try:
        return cells.stamps(names)
    except ValueError as error:
        raise ValueError(
            f"{error} (in the issue times, {_checks.listing(map(repr, names))})"
        ) from None


def _joined(
    table: ForecastTable,
    source: Source,
    layout: Layout,
    roles: Roles,
    labels: list[Coded],
    classes: Any,
) -> ForecastTable:
    assert table.time is not None
    found = read_observations(source, layout, roles, table.time, classes)
    if roles.by_hour:
        found = replace(found, labels=[*found.labels, None])
    rows = found.rows_for(keys_of(table.time.instants), labels)
    if not layout.partial:
        found.warn_of_strangers(labels)
        past = len(table) and keys_of(table.time.instants).min() <= found.times.max(
            initial=-(2**63)
        )
        if past and (rows < 0).all():
            message = f"no row has an outcome in {found.title}: do the times and series match?"
            warnings.warn(message, stacklevel=1)
    known = None
    if found.known is not None and not is_duration(layout.known_after):
        known = picked(found.known, rows, table.time.instants)
    return replace(
        table,
        outcomes=picked(found.outcomes, rows, np.nan),
        known=known,
        observations=found,
        origin=replace(table.origin, target=found.target, has_target=False),
    )


def _without_copy(table: ForecastTable, name: Any) -> ForecastTable:
    """A column of the target's name is left out if it is empty, or mostly repeats the outcomes."""
    names, values = table.forecasts.names or [], table.forecasts.values
    if name not in names or values.ndim > 2 or len(names) < 2:
        return table
    column = values[:, names.index(name)]
    both = ~np.isnan(column + table.outcomes)
    if not np.isnan(column).all() and 2 * np.isclose(column, table.outcomes).sum() <= both.sum():
        return table
    others = Forecasts(
        np.delete(values, names.index(name), axis=1), [n for n in names if n != name]
    )
    return replace(table, forecasts=others, left_out={**table.left_out, name: "the target"})


def _with_issues(table: ForecastTable, cells: Cells, layout: Layout, roles: Roles) -> ForecastTable:
    time = table.time
    assert time is not None
    if roles.known:
        table = replace(table, known=known_moments(cells, roles.known[0], table.outcomes, time))
    elif is_duration(layout.known_after):
        table = replace(table, known=later(time, layout.known_after))
    table = issues.with_shared_outcomes(table)
    issues.refuse_hindsight(table, every_row=is_duration(layout.known_after))
    return table
