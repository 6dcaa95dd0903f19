"""From files to the rows that a combiner plays: wide or long, with outcomes here or elsewhere."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks, _limits
from wakeful._cli import outcomes
from wakeful._cli.row_order import check_keys, check_order
from wakeful._cli.shared import Job, number_columns, split_names
from wakeful._experts.forecasts import Forecasts
from wakeful._experts.rows import Rows
from wakeful._files.columns import Columns, Places
from wakeful._files.sheet import Sheet
from wakeful._files.source import name_key
from wakeful._inputs.arrays import Floats, Indices, first
from wakeful._inputs.labels import Coded
from wakeful._inputs.times import floored


@dataclass(frozen=True)
class Layout:
    """The options that say which column is what."""

    target: str
    time: str | None
    every: str | None
    series: Sequence[str]
    by: Sequence[str]
    experts: Sequence[str]
    ignore: Sequence[str]
    forecaster: str | None
    value: Sequence[str]
    outcomes: str | None


@dataclass(frozen=True)
class ForecastTable:
    rows: Rows
    # The group, time and series columns as they were written.
    keys: list[pl.Series]
    target: str
    places: Places
    sheet: Sheet
    left_out: dict[str, str]

    def take(self, rows: Any) -> "ForecastTable":
        keys = [column.gather(rows) for column in self.keys]
        return replace(self, rows=self.rows.take(rows), keys=keys, places=self.places.take(rows))


def read_table(job: Job, layout: Layout, on_classes: bool) -> ForecastTable:
    here, long = layout.outcomes is None, layout.forecaster is not None
    wanted = [layout.time, layout.forecaster, *split_names([*layout.series, *layout.experts])]
    sheet = job.open([layout.target if here else None, *wanted])
    time = [] if layout.time is None else [sheet.find(layout.time, "--time")]
    series, by = sheet.find_all(layout.series, "--series"), sheet.find_all(layout.by, "--by")
    forecaster = (
        [] if layout.forecaster is None else [sheet.find(layout.forecaster, "--forecaster")]
    )
    keys, target = [*by, *time, *series], [_target(sheet, layout.target)] if here else []
    taken = [*keys, *forecaster, *target]
    if twice := [name for name in taken if taken.count(name) > 1]:
        raise ValueError(f"column {twice[0]!r} is given two roles")
    if not time and (
        needy := [n for n in ("every", "forecaster", "outcomes") if getattr(layout, n)]
    ):
        raise ValueError(f"--{needy[0]} needs --time")

    names, values, parts, left_out = (_long_columns if long else _wide_columns)(
        sheet, layout, taken
    )
    if not long:
        ignored = sheet.find_all(layout.ignore, "--ignore")
        unused = [name for name in left_out if name not in ignored]
        if time:
            check_keys(sheet, keys, [*unused, *([] if layout.experts else values)])
        else:
            check_order(sheet, unused)
    classes = parts if on_classes and len(parts) > 1 else None
    numeric = [] if classes else target
    columns = job.read(sheet, [*values, *numeric], [n for n in taken if n not in numeric])
    moment = columns.times(time[0], wall_clock=layout.every is not None) if time else None
    forecasts, observed = _split_off(columns.numbers, len(values))
    if classes and here:
        observed = outcomes.class_numbers(columns, target[0], classes)
    shape = (len(forecasts), len(values) // len(parts), *([len(parts)] if len(parts) > 1 else []))
    rows = Rows(
        Forecasts(forecasts.reshape(shape), None if long else names),
        observed,
        moment if moment is None or layout.every is None else floored(moment, layout.every),
        moment,
        columns.labels(series),
        columns.labels(by),
    )
    table = ForecastTable(
        rows, [columns.texts[n] for n in keys], (target or [""])[0], columns.places, sheet, left_out
    )
    if long:
        table = _widened(table, columns, forecaster[0], layout)
    if layout.outcomes is not None:
        name, observed = outcomes.joined(
            job, layout.outcomes, layout.target, table.rows, (time[0], series, by), classes
        )
        table = replace(table, rows=replace(table.rows, outcomes=observed), target=name)
    return table


def _target(sheet: Sheet, name: str) -> str:
    try:
        return sheet.find(name, "--target")
    except ValueError as error:
        raise ValueError(f"{error}. If the outcomes are in another file, give --outcomes") from None


def _split_off(numbers: Floats, width: int) -> tuple[Floats, Floats]:
    """The first columns, packed in place since they are most of the memory, and the next."""
    if numbers.shape[1] == width:
        return numbers, np.full(len(numbers), np.nan)
    last, packed = numbers[:, -1].copy(), numbers.reshape(-1)[: len(numbers) * width]
    packed = packed.reshape(len(numbers), width)
    step = 2**20 // width + 1
    for start in range(0, len(numbers), step):
        packed[start : start + step] = numbers[start : start + step, :width].copy()
    return packed, last


_Chosen = tuple[list[Hashable], list[str], list[str], dict[str, str]]


def _wide_columns(sheet: Sheet, layout: Layout, taken: list[str]) -> _Chosen:
    """The experts, their columns, the parts of a forecast, and what is left out."""
    endings = split_names(layout.value)
    chosen = layout.experts
    if endings:
        stems = split_names(chosen) or [
            name[: -len(endings[0])]
            for name in sheet.names
            if name.lower().endswith(endings[0].lower()) and name not in taken
            if all(name[: -len(endings[0])] + end in sheet.names for end in endings[1:2])
        ]
        if not stems:
            raise ValueError(
                f"{sheet.file}: no columns end in {_checks.listing(endings)}. "
                "If a column names the forecaster, give --forecaster"
            )
        chosen = [sheet.find(stem + ending, "--value") for stem in stems for ending in endings]
    values, left_out = number_columns(sheet, taken, chosen, layout.ignore, "--experts")
    if not values:
        raise ValueError(
            f"{sheet.file}: no column of forecasts; it has {_checks.listing(sheet.names)}"
        )
    names: list[Hashable] = [*(stems if endings else values)]
    return names, values, endings or [""], left_out


def _long_columns(sheet: Sheet, layout: Layout, taken: list[str]) -> _Chosen:
    values, left_out = number_columns(sheet, taken, layout.value, (), "--value")
    if len(values) != 1 and not layout.value:
        found = _checks.listing(values) or "none"
        raise ValueError(
            f"{sheet.file}: give --value, the column of forecasts; those with numbers are {found}"
        )
    return [], values, values, left_out


def _widened(
    table: ForecastTable, columns: Columns, forecaster: str, layout: Layout
) -> ForecastTable:
    """One row for each time and series, in order of first sight."""
    rows, models = table.rows, columns.labels([forecaster])
    assert models is not None
    firsts, row_of = outcomes.distinct(outcomes.key_columns(rows))
    cells = row_of * len(models.labels) + models.codes
    earliest, cell_of = outcomes.distinct([cells])
    if (row := first(earliest[cell_of] != np.arange(len(cells)))) is not None:
        raise ValueError(
            f"{table.places.file}: {models.labels[models.codes[row]]!r} has two forecasts for one "
            f"time, in {table.places.of(earliest[cell_of[row]])} and {table.places.of(row)}; "
            "name the columns that tell them apart with --series"
        )
    shape = len(firsts), len(models.labels), *rows.forecasts.values.shape[2:]
    what = f"a table of {shape[0]:,} rows by {shape[1]:,} forecasters"
    _limits.require_memory(16 * int(np.prod(shape)), what, "check --forecaster, or split the file")
    values = np.full(shape, np.nan)
    values[row_of, models.codes] = rows.forecasts.values[:, 0]
    kept = _chosen_models(models, layout)
    forecasts = Forecasts(np.ascontiguousarray(values[:, kept]), [models.labels[i] for i in kept])
    observed = outcomes.agreed(rows.outcomes, row_of, table.places)
    wide = table.take(firsts)
    return replace(wide, rows=replace(wide.rows, forecasts=forecasts, outcomes=observed))


def _chosen_models(models: Coded, layout: Layout) -> Indices:
    keys = [name_key(label) for label in models.labels]
    chosen, ignored = (set(map(name_key, split_names(n))) for n in (layout.experts, layout.ignore))
    for name in split_names([*layout.experts, *layout.ignore]):
        if name_key(name) not in keys:
            raise ValueError(
                f"there is no forecaster {name!r} among {_checks.listing(models.labels)}"
            )
    return np.flatnonzero([(not chosen or key in chosen) and key not in ignored for key in keys])
