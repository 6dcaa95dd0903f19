"""A row for each forecaster, or for each level. The outcomes can be such rows too."""

import math
import os
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks, losses
from wakeful._inputs.arrays import BadValue, Flags
from wakeful._inputs.labels import Coded, name_key
from wakeful._io.sheet import Sheet
from wakeful._settings import Loss, traits
from wakeful._tables import bounds, columns, labels
from wakeful._tables.options import Names, Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles, no_forecasts, with_values
from wakeful._wording import Refusal, option

# The column that is added where each part is one forecaster's.
_PART = "(part)"


def named_parts(sheets: Sequence[Sheet], names: Names, options: Options) -> tuple[Parts, Options]:
    """Each part as the rows of one forecaster."""
    named = [
        replace(
            sheet, columns=sheet.columns | {_PART: pl.repeat(str(name), len(sheet), eager=True)}
        )
        for sheet, name in zip(sheets, names, strict=True)
    ]
    return Parts(named), replace(options, forecaster=_PART)


def names_a_forecaster(options: Options) -> bool:
    """Whether a column of the user's does."""
    return options.forecaster not in (None, _PART)


def names_of(sheets: Sequence[Sheet], value: Hashable) -> list[str]:
    """As little of each file's path as tells it from the others."""
    if len(sheets) == 1 and not sheets[0].place.word:
        return [str(value)]
    paths = [os.path.normpath(sheet.place.title).removesuffix(".gz") for sheet in sheets]
    steps = [os.path.splitext(path)[0].split(os.sep)[::-1] for path in paths]
    for depth in range(min(map(len, steps))):
        if len(set(names := [path[depth] for path in steps])) == len(sheets):
            return names
    return paths


def with_value(parts: Parts, options: Options, roles: Roles) -> Roles:
    ignored = [name for name in map(parts.get, parts.split(options.ignore)) if name is not None]
    roles = with_values(parts, options, roles, parts.find(options.value, "value"), ignored)
    values = [
        n for n in roles.values if roles.chosen or parts.share(n) is not None
    ] or roles.values[:1]
    if not values:
        raise no_forecasts(parts)
    if len(values) > 1 and (not roles.chosen or roles.level):
        likely = [name for name in values if not columns.is_level(parts, name)]
        remedy = bounds.as_quantiles(likely, options.loss) or {"value": _likeliest(likely)}
        problem = f"give {option('value')}, the one column of forecasts; those with numbers are"
        raise Refusal(
            f"{parts.title}: {problem} {_checks.listing(values)}",
            remedy if all(remedy.values()) else None,
        )
    return replace(roles, values=values, parts=values)


def _likeliest(names: Names) -> Hashable:
    usual = ("value", "forecast", "prediction", "pred", "yhat", "point", "mean", "fcst")
    named = [name for name in names if name_key(name).strip(".") in usual] or names
    return named[0] if len(named) == 1 else None


def _positions(parts: Parts, wanted: Names, models: Coded) -> dict[Hashable, int]:
    """Each name that a user gave, and its place among the forecasters or -1."""
    names = parts.split(wanted, lambda name: labels.matches([name], models.labels) != [-1])
    return dict(zip(names, labels.matches(names, models.labels), strict=True))


def outcome_rows(parts: Parts, options: Options, roles: Roles) -> Flags | None:
    """Those of the forecaster who has the target's name, if there is one."""
    models = parts.labels(roles.forecaster[0])
    key = labels.folded(options.outcome_name)
    codes = [code for code, label in enumerate(models.labels) if labels.folded(label) == key]
    return np.isin(models.codes, codes) if codes else None


def as_outcomes(parts: Parts, options: Options, roles: Roles) -> Parts:
    """Rows of outcomes as a table of their own, whose target is the first value that is filled."""
    keys, sheets = [*roles.by, *roles.time, *roles.series, *roles.known, *roles.mask], []
    for sheet in parts.sheets:
        values = [sheet.columns[name] for name in roles.values if name in sheet.columns]
        filled = max(
            values,
            key=lambda cells: (
                cells.replace("", None).count()
                if cells.dtype == pl.String
                else cells.cast(pl.Float64).fill_nan(None).count()
            ),
            default=pl.repeat(None, len(sheet), eager=True),
        )
        kept = {name: sheet.columns[name] for name in keys if name in sheet.columns}
        sheets.append(replace(sheet, columns=kept | {options.outcome_name: filled}, given=None))
    return Parts(sheets)


def chosen_experts(parts: Parts, options: Options, models: Coded) -> tuple[list[Hashable], Any]:
    """The forecasters to use, and each label's position among them or -1."""
    if whole := options.before.forecasters:
        return list(whole), np.array(labels.matches(models.labels, whole), np.intp)
    chosen, ignored = (
        _positions(parts, x or (), models) for x in (options.experts, options.ignore)
    )
    for name, code in (chosen | ignored).items():
        if code < 0 and options.precedent is None and (name in chosen or parts.get(name) is None):
            raise ValueError(
                f"there is no forecaster {name!r} among {_checks.listing(models.labels)}"
            )
    wanted = set(chosen.values() if chosen else range(len(models.labels))) - {-1, *ignored.values()}
    positions = np.full(len(models.labels), -1)
    positions[sorted(wanted)] = np.arange(len(wanted))
    return [models.labels[code] for code in sorted(wanted)], positions


def read_levels(parts: Parts, name: Hashable, loss: Loss | None) -> Coded:
    """Each row's level or class. The labels are in the order of a forecast's parts."""
    column = parts.labels(name)
    if loss is not None and traits(loss).on_classes:
        return labels.ordered(column)
    on_grid, numbers = isinstance(loss, losses.CRPS), [_level(label) for label in column.labels]
    if not (loss is None or on_grid or isinstance(loss, losses.Pinball)):
        raise ValueError(
            f"{option('level')} is for quantiles, classes or a distribution, and not for {loss}"
        )
    for code, (label, number) in enumerate(zip(column.labels, numbers, strict=True)):
        if not (math.isfinite(number) if on_grid else 0 < number < 1):
            problem = f"{label!r} is not " + ("a number" if on_grid else "a level between 0 and 1")
            with parts.places.in_errors():
                raise BadValue(
                    column.first_row(code),
                    f"column {name!r}",
                    f"{problem}; leave out the rows that are of another kind",
                )
    distinct, codes = np.unique(numbers, return_inverse=True)
    return Coded(codes[column.codes], distinct.tolist())


def _level(label: Any) -> float:
    """Rounded, so that a level means the same in single precision."""
    try:
        text = str(label).strip().lower().removeprefix("q").replace(",", ".")
        return round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 7)
    except ValueError:
        return math.nan


def shared_levels(
    parts: Parts, options: Options, levels: Coded, experts: Coded | None
) -> tuple[Coded, Loss]:
    """The levels to combine, with -1 in the rows of others, and the loss that they imply."""
    loss = options.loss
    if loss is not None and traits(loss).on_classes:
        return levels, loss
    given: list[tuple[float, ...]] = [tuple(levels.labels)]
    if experts is not None:
        has = np.zeros((len(experts.labels) + 1, len(levels.labels)), bool)
        has[experts.codes, levels.codes] = True
        given = [tuple(np.array(levels.labels)[row].tolist()) for row in has[:-1]]
    counts = Counter(given)
    wanted = list(max(counts, key=lambda each: (counts[each], -len(each)), default=()))
    if loss is not None and (stated := traits(loss).parts) is not None:
        usual, wanted = wanted, [round(level, 7) for level in stated]
        for level in sorted(set(usual) - set(wanted)) if options.precedent is None else []:
            with parts.places.in_errors():
                problem = f"{level!r} is none of the loss's levels, {_checks.listing(wanted, 30)}"
                raise BadValue(levels.first_row(levels.labels.index(level)), "", problem)
    elif loss not in (None, losses.Pinball()) and wanted != [getattr(loss, "level", None)]:
        raise ValueError(f"the loss is {loss}, but the levels are {_checks.listing(wanted, 30)}")
    else:
        loss = losses.Pinball(wanted or [0.5])
    if experts is not None and (
        short := {n: x for n, x in zip(experts.labels, given, strict=True) if set(wanted) - set(x)}
    ):
        name, lacking = next((n, sorted(set(wanted) - set(x))) for n, x in short.items())
        problem = (
            f"{name!r} never gives the levels {_checks.listing(lacking, 30)}, which are to be "
            "combined"
        )
        raise Refusal(
            f"{parts.title}: {problem}",
            {"ignore": list(short)} if len(short) < len(given) else None,
        )
    positions = np.array([wanted.index(x) if x in wanted else -1 for x in levels.labels], np.intp)
    assert loss is not None
    return Coded(positions[levels.codes], wanted), loss
