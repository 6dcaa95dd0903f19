"""A planner's own figures, from a column or from the rows of one forecaster."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._inputs.arrays import BadValue, Floats
from wakeful._inputs.places import Places
from wakeful._tables import labels
from wakeful._tables.options import Names, Options
from wakeful._tables.parts import Parts
from wakeful._tables.versions import differ
from wakeful._wording import Refusal, option


def column_of(parts: Parts, options: Options) -> Names:
    """None if it may be a forecaster, or if this is a later table of a feed and lacks it."""
    name = options.override
    may_lack = options.forecaster is not None or options.before.experts
    if name is None or (parts.get(name) is None and may_lack):
        return []
    return parts.find([name], "override")[:1]


def among_experts(parts: Parts, options: Options) -> Options:
    """The planner's rows are read like any forecaster's, whoever else is chosen."""
    chosen = options.experts
    if options.override is None or not chosen or parts.get(options.override) is not None:
        return options
    return replace(options, experts=[*chosen, options.override])


def split_off(
    places: Places, experts: Names, values: Floats, options: Options
) -> tuple[Names, Floats, pl.Series]:
    """The other forecasters, their values, and the planner's. To a state, its NaN is no news."""
    name: Hashable = options.override
    (place,) = labels.matches([name], experts) if options.forecaster is not None else (-1,)
    if place < 0 and not options.before.experts:
        raise Refusal(f"{option('override')}: there is no column or forecaster {name!r}")
    if place < 0 or values.ndim > 2:
        return experts, values, pl.Series("override", np.full(len(values), np.nan))
    others = [expert for n, expert in enumerate(experts) if n != place]
    rest = np.ascontiguousarray(np.delete(values, place, axis=1))
    return others, rest, _finite(places, pl.Series("override", values[:, place].copy()))


def read(parts: Parts, column: Names, keys: pl.DataFrame, firsts: Any, order: Any) -> pl.Series:
    """Any of the rows that become one can give its override. In a round, the latest stands."""
    figures = _finite(parts.places, parts.numbers(column)[0].fill_nan(None).alias("override"))
    if firsts is None:
        return figures
    rows = keys.with_columns(figures).with_row_index()
    last = pl.col("override").drop_nulls().last().over(keys.columns)
    if order is not None:
        return rows[np.asarray(order)].with_columns(last).sort("index").get_column("override")
    rows = rows.with_columns(last=last)
    if len(odd := rows.drop_nulls("override").filter(differ(pl.col("override"), pl.col("last")))):
        row, one, other = odd.select("index", "override", "last").row(0)
        with parts.places.in_errors():
            raise BadValue(row, "", f"one forecast has two overrides, {one:g} and {other:g}")
    return rows["last"].alias("override")


def _finite(places: Places, figures: pl.Series) -> pl.Series:
    if len(rows := figures.is_infinite().arg_true()):
        with places.in_errors():
            raise BadValue(rows[0], "", f"the override is {figures[rows[0]]}; it must be finite")
    return figures
