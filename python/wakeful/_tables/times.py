"""The time that each row forecasts, and the time at which it was issued."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks
from wakeful._inputs.arrays import BadValue, Flags, Indices
from wakeful._tables import columns
from wakeful._tables.options import Options
from wakeful._tables.parts import Parts, together
from wakeful._tables.roles import Roles, steps_in
from wakeful._time import zones
from wakeful._time.periods import period, periods
from wakeful._time.stamps import (
    DAY,
    HOUR,
    Keys,
    Spelling,
    Stamps,
    Times,
    kind_of,
    require_same_kind,
    stacked,
)
from wakeful._time.steps import steps_before, units_before
from wakeful._wording import Refusal, option


def spelling_of(options: Options, shown: Spelling) -> Spelling:
    return replace(shown, order=options.date_order, format=options.time_format)


def are_folds(parts: Parts, roles: Roles) -> bool:
    """Whether `issued` names a column that numbers a backtest's folds."""
    return len(roles.issued) == 1 and columns.is_fold(parts, roles.issued[0])


def read(
    parts: Parts, options: Options, roles: Roles, spelling: Spelling
) -> tuple[Stamps, Stamps | None, Flags | None]:
    """The times, the issue times that are written, and the rows that have those if some do not."""
    readers: list[Callable[[Spelling], Stamps]] = [partial(parts.stamps, roles.time)]
    filled = None
    if options.layout == "nixtla" and roles.issued:
        filled = None if (flags := parts.filled(roles.issued[0])).all() else flags
    if roles.issued and not are_folds(parts, roles):
        readers.append(partial(_issue_times, parts, roles, filled))
    time, *issued = together(readers, spelling)
    if issued and len(issued[0]):
        require_same_kind(kind_of(issued[0]), kind_of(time), "the times in issued", "those in time")
    zones.require_comparable(time, *issued)
    return _with_day_ends(parts, options, time), issued[0] if issued else None, filled


def _issue_times(parts: Parts, roles: Roles, rows: Flags | None, spelling: Spelling) -> Stamps:
    try:
        return parts.stamps(roles.issued, spelling, rows)
    except Refusal as error:
        error.problem += f" (in the issue times, {_checks.listing(map(repr, roles.issued))})"
        raise


def _with_day_ends(parts: Parts, options: Options, time: Stamps) -> Stamps:
    """Days that run from 01:00 to the next 00:00 stamp the ends of their hours."""
    if not time.dated or time.ending is not None or len(time) < 3:
        return (
            replace(time, ending=np.ones(len(time), bool))
            if options.before.ending and time.ending is None
            else time
        )
    steps = np.diff(time.local[:5000])
    backwards = np.flatnonzero(
        (steps < -22 * HOUR)
        & (steps > -DAY)
        & (time.local[1:5000] == time.local[1:5000].astype("M8[D]"))
    )
    if (
        len(backwards)
        and time.local[0] != time.local[0].astype("M8[D]")
        and not (time.local[: backwards[0] + 1] == time.local[backwards[0] + 1]).any()
        and (steps > 0 * HOUR).sum() > 10 * len(backwards)
    ):
        with parts.places.in_errors():
            problem = "a day's last hour is written 00:00, which is its first; write it 24:00"
            raise BadValue(int(backwards[0]) + 1, "time", problem)
    if options.every is None or options.has_issues:
        return time
    line = np.unique(time.local)
    gap, (start, end) = (
        np.r_[np.diff(line), DAY].min(),
        line[[0, -1]] - line[[0, -1]].astype("M8[D]"),
    )
    length = period(options.every).astype("m8[us]")
    # A state's first table has settled this, and a later one may start at any hour.
    shown = gap < min(DAY, length) and start == gap and not end and not options.before.experts
    if options.before.ending or shown:
        return replace(time, ending=np.ones(len(time), bool))
    midnights = line[line == line.astype("M8[D]")]
    if (
        gap < DAY <= length
        and start == gap
        and end != DAY - gap
        and len(midnights)
        and not options.before.experts
    ):
        with parts.places.in_errors():
            problem = (
                "the times start one step after midnight, so 00:00 can be a day's first hour or "
                "the end of its last; write that 24:00, give the starts of the hours, or give "
                "whole days"
            )
            raise BadValue(int(np.argmax(time.local == midnights[0])), "time", problem)
    return time


def from_horizons(
    parts: Parts, options: Options, roles: Roles, time: Stamps, series: Any
) -> tuple[Stamps, Keys | None]:
    """The issue times, and the horizons if they count the table's own steps."""
    if roles.horizon:
        counts, unit = columns.leads(parts, roles.horizon[0])
    else:
        counts, unit = np.full(len(time), steps_in(options.horizon)), None
    if np.abs(counts).max(initial=0) > 100_000 and unit != "us":
        raise ValueError(f"{option('horizon')} must be at most 100,000 steps")
    if unit is not None and time.dated:
        return units_before(time, counts, unit), None
    return steps_before(time, counts, series, options.before.times), counts


def before_firsts(options: Options, time: Stamps, series: Any, groups: Any) -> Stamps:
    """One step before the first time of each row's series and group."""
    rows = pl.DataFrame({"series": series, "group": groups, "time": time.instants}).with_row_index()
    firsts = rows.select(pl.col("index").get(pl.col("time").arg_min()).over("series", "group"))
    return steps_before(time, np.ones(len(time), np.int64), series, options.before.times).take(
        firsts.to_series().to_numpy()
    )


def with_future(
    parts: Parts,
    options: Options,
    time: Stamps,
    series: Any,
    cutoffs: Stamps,
    filled: Flags,
    outcomes: pl.DataFrame,
) -> Stamps:
    """A row without a cutoff is issued at its series' last outcome, or a step before its first."""
    future = np.flatnonzero(~filled)
    rows = pl.DataFrame({"series": series[future], "time": time.instants[future], "row": future})
    known = outcomes.drop_nulls("value").select("series", "time")
    if len(fitted := rows.join(known, ["series", "time"], "semi")) and not options.before.experts:
        with parts.places.in_errors():
            problem = (
                f"rows with an outcome need a cutoff in column {options.issued[0]!r}; fitted "
                "values are no forecasts"
            )
            raise BadValue(int(fitted["row"].to_numpy().min()), "", problem)
    firsts = rows.group_by("series").agg(first=pl.col("time").min())
    lasts = (
        known.join(firsts, "series")
        .filter(pl.col("time") < pl.col("first"))
        .group_by("series")
        .agg(last=pl.col("time").max())
    )
    last = rows.join(lasts, "series", "left", maintain_order="left")["last"]
    made = before_firsts(options, time, series, filled).take(future)
    shift = (last.fill_null(pl.Series(made.instants)).to_numpy() - made.instants).astype(
        (made.instants - made.instants).dtype
    )
    made = replace(made, instants=made.instants + shift, local=made.local + shift)
    if made.zone is not None:
        local = pl.Series(made.instants).dt.replace_time_zone("UTC").dt.convert_time_zone(made.zone)
        made = replace(made, local=local.dt.replace_time_zone(None).to_numpy())
    return stacked([cutoffs, made]).take(np.argsort(np.r_[np.flatnonzero(filled), future]))


def as_cells(stamps: Stamps, like: pl.Series) -> pl.Series:
    """A column that reads as these stamps, of the type that the times have."""
    cells = pl.Series(stamps.instants)
    if zone := getattr(like.dtype, "time_zone", None):
        return cells.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).cast(like.dtype)
    if not stamps.dated or like.dtype in (pl.Date, pl.Datetime):
        return cells.cast(like.dtype) if like.dtype != pl.Object else cells
    whole_days = not stamps.zoned and (stamps.local == stamps.local.astype("M8[D]")).all()
    text = pl.Series(stamps.local).dt.to_string("%F" if whole_days else "%FT%T")
    if not stamps.zoned:
        return text
    minutes, codes = np.unique(
        (stamps.local - stamps.instants) // np.timedelta64(1, "m"), return_inverse=True
    )
    return text + pl.Series(
        [f"{'-+'[m >= 0]}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes.tolist()]
    ).gather(codes)


def rounds(options: Options, issued: Stamps, time: Stamps) -> tuple[Times, int | None]:
    """Each row's round, and the weekday on which weekly ones start.

    That is Monday, unless another day gathers the forecasts of one time in fewer rounds.
    """
    if period(options.every) != np.timedelta64(1, "W") or not issued.dated or not len(issued):
        return periods(issued, options.every), options.before.week_start
    pairs = pl.DataFrame(
        {"day": issued.local.astype("M8[D]").view(np.int64), "time": time.instants}
    ).unique()
    start = options.before.week_start
    if start is None:
        sizes = [pairs.with_columns((pl.col("day") + 3 - day) // 7).n_unique() for day in range(7)]
        start = int(np.argmin(sizes))
    shift = start * DAY
    return periods(Stamps.plain(issued.local - shift), "1w") + shift, start


def latest_in_round(starts: Times, issued: Stamps, groups: Any) -> Indices:
    """For each row, one of its group and round that was issued last."""
    rows = pl.DataFrame(
        {"round": starts, "group": groups, "issued": issued.instants}
    ).with_row_index()
    latest = pl.col("index").get(pl.col("issued").arg_max()).over("round", "group")
    return rows.select(latest).to_series().to_numpy().astype(np.intp)
