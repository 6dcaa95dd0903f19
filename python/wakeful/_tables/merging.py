"""From the rows of a table to one for each issue, series and time."""

import math
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks, _limits
from wakeful._inputs.arrays import BadValue, Floats, Indices
from wakeful._inputs.labels import Coded
from wakeful._tables.options import Names
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles
from wakeful._tables.versions import SAME
from wakeful._wording import Refusal, option

# The longest first: one month's end and the next one's start also share a week.
_PERIODS = {"1y": "year", "1q": "quarter", "1mo": "month", "1w": "week", "1d": "day"}


def numbered(keys: pl.DataFrame) -> tuple[Indices, Indices]:
    """The first row of each distinct key, in order, and each row's number among those."""
    rows = keys.with_row_index("row")
    first = rows.select(pl.col("row").min().over(keys.columns)).to_series()
    is_first = first == rows["row"]
    return is_first.arg_true().to_numpy().astype(np.intp), (is_first.cum_sum() - 1).gather(
        first
    ).to_numpy().astype(np.intp)


def pivoted(
    values: Floats,
    row_of: Indices,
    count: int,
    experts: Coded | None,
    levels: Coded | None,
    order: Indices | None,
) -> Floats:
    """A long table's values, by row, expert and level. For each, the last in `order` stands."""
    shape: tuple[int, ...] = count, values.shape[1] if experts is None else len(experts.labels)
    shape += values.shape[2:] if levels is None else (len(levels.labels),)
    what = f"a table of {shape[0]:,} rows by {shape[1]:,} forecasters"
    _limits.require_memory(
        16 * math.prod(shape), what, f"check {option('forecaster')}, or split the table"
    )
    wanted = np.ones(len(values), bool)
    for column in (experts, levels):
        wanted &= True if column is None else column.codes >= 0
    rows: Any = slice(None) if wanted.all() else np.flatnonzero(wanted)
    if order is not None:
        rows = order[(wanted & ~np.isnan(values).reshape(len(values), -1).all(axis=1))[order]]
    cells = [row_of[rows], slice(None) if experts is None else experts.codes[rows]]
    wide = np.full(shape, np.nan)
    wide[*cells, *([] if levels is None else [levels.codes[rows]])] = (
        values[rows] if experts is None else values[rows, 0]
    )
    return wide


def overlaid(values: Floats, row_of: Indices, count: int, order: Indices) -> Floats:
    """A wide table's rows laid over each other, in this order."""
    merged = np.full((count, *values.shape[1:]), np.nan)
    rows, experts = np.nonzero(~np.isnan(values[order]).reshape(*values.shape[:2], -1).all(axis=2))
    merged[row_of[order[rows]], experts] = values[order[rows], experts]
    return merged


def side_by_side(
    parts: Parts, values: Floats, row_of: Indices, count: int, roles: Roles, strict: bool
) -> bool:
    """Whether parts that have the same rows have other forecasters for them.

    Without `strict`, a few rows that clash are only ties, as where a day is cut between two parts.
    """
    filled = ~np.isnan(values).reshape(*values.shape[:2], -1).all(axis=2)
    backwards = np.arange(len(values))[::-1]
    firsts = overlaid(
        np.where(filled, np.arange(len(values))[:, None], np.nan), row_of, count, backwards
    )[row_of]
    clash = filled & (firsts != np.arange(len(values))[:, None])
    if parts.differ_in(names := roles.values):
        # Libraries each bring the same baseline.
        same = np.isclose(values, overlaid(values, row_of, count, backwards)[row_of], SAME, 0)
        clash &= ~same.reshape(*clash.shape, -1).all(axis=2)
    if not len(rows := np.flatnonzero(clash.any(axis=1))):
        return True
    if not strict and 2 * len(rows) <= min(map(len, parts.sheets)):
        return False
    row, column = int(rows[0]), int(clash[rows[0]].argmax())
    problem = (
        "there are two rows for one series and time, here and in "
        f"{parts.places.of(int(firsts[row, column]))}; "
        "remove one or, if each part is another forecaster, name their column with "
        f"{option('value')}"
    )
    alone = len(names) == 1 and 2 * len(rows) > len(values) - count
    with parts.places.in_errors():
        raise BadValue(row, "", problem, {"value": names[0], "experts": None} if alone else None)


def refuse_strangers(title: str, rows: pl.DataFrame, values: Floats, names: Names) -> None:
    """Forecasters of the same things who never meet, because they stamp their rows differently."""
    values = values if values.ndim == 2 else values[:, :, 0]
    if (
        len(rows) < 4
        or not np.isnan(values[:: len(rows) // 100 + 1]).any(axis=1).all()
        or rows["time"].dtype != pl.Datetime
    ):
        return
    awake = ~np.isnan(values)
    met: Any = awake[:, int(awake.sum(axis=0).argmax())]
    while (wider := awake[:, awake[met].any(axis=0)].any(axis=1)).sum() > met.sum():
        met = wider
    ours, theirs = rows.filter(met), rows.filter(~met & awake.any(axis=1))
    if len(theirs) < 2:
        return
    one, other = (
        _checks.listing((repr(names[n]) for n in np.flatnonzero(awake[x].any(axis=0)).tolist()), 4)
        for x in (met, ~met)
    )

    def meet(every: str | None) -> bool:
        key = ["series", "time"]
        moved = [
            side.select(key).with_columns(pl.col("time").dt.truncate(every))
            if every
            else side.select(key)
            for side in (ours, theirs)
        ]
        lost = any(
            x.n_unique() < side.select(key).n_unique()
            for x, side in zip(moved, (ours, theirs), strict=True)
        )
        return not lost and 2 * len(moved[1].join(moved[0], key, "semi")) > len(theirs)

    if "issued" in rows.columns and meet(None):
        if len(theirs.join(ours, "issued", "semi")):
            return  # they forecast different horizons
        days = [side["issued"].dt.truncate("1d") for side in (ours, theirs)]
        gap = days[0].unique().sort().diff().dt.total_days().median()
        every = (
            "1d"
            if days[1].is_in(days[0].implode()).all()
            else "1w"
            if not isinstance(gap, float) or gap < 26
            else "1mo"
            if gap < 80
            else "3mo"
        )
        raise Refusal(
            f"{title}: {one} and {other} forecast the same times but never share an issue time, so "
            f"they would never be combined; give {option('every', every)} to make one round of a "
            "period's issues",
            {"every": every},
        )
    for every, word in _PERIODS.items():
        if not meet(None) and meet(every):
            raise Refusal(
                f"{title}: {one} and {other} never share a time, so they would never be combined, "
                f"though each forecasts once a {word}; stamp a {word} alike in all rows"
            )
