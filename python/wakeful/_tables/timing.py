"""Columns that bear on what was known, and that the options leave unused."""

from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from wakeful._tables import across, columns
from wakeful._tables.options import Options
from wakeful._tables.parts import Parts
from wakeful._tables.roles import Roles
from wakeful._time.periods import periods
from wakeful._time.stamps import Spelling, Stamps
from wakeful._wording import Refusal, Remedy, option

# Past so many, columns of text are not searched for dates.
_MOST = 200


def _dated(
    parts: Parts, roles: Roles, spelling: Spelling
) -> Iterator[tuple[Hashable, Stamps, Any]]:
    for name in islice([*roles.unused, *(roles.values if not roles.chosen else [])], _MOST):
        if found := columns.dates_in(parts, name, spelling):
            yield name, *found


def likely_time(parts: Parts, roles: Roles, spelling: Spelling) -> Hashable:
    """The column of dates that varies most and is latest, or one of numbers named like a time."""
    dated = {
        name: (
            not columns.is_named(name, "issue"),
            filled.all(),
            len(np.unique(stamps.instants)),
            np.median(stamps.instants.view(np.int64)),
        )
        for name, stamps, filled in _dated(parts, roles, spelling)
    }
    # A date that never changes is that of the file, unless the table has issue times.
    if dated := {name: key for name, key in dated.items() if key[2] > 1 or roles.issued}:
        return max(dated, key=dated.__getitem__)
    named = [
        n
        for n in roles.unnamed[:_MOST]
        if columns.is_named(n, "time") and columns.times_in(parts, n, spelling)
    ]
    return (
        named[0] if len(named) == 1 and columns.whole_numbers(parts, named[0]) is not None else None
    )


def refuse_across(parts: Parts, options: Options) -> None:
    names = [name for name in parts.names if name not in parts.nameless]
    times = (
        across.times_in_header(names[:_MOST]) if options.layout is None and not options.time else []
    )
    if len(times) > 2 and (
        options.forecaster is not None or any(len(str(name)) > 3 for name in times)
    ):
        raise Refusal(
            f"{parts.title}: the times run across the columns, from {times[0]!r}; give "
            f"{option('layout', 'across')}, and with {option('forecaster')} the column that names "
            "each row",
            {"layout": "across"},
        )


def check_without_time(
    parts: Parts, options: Options, roles: Roles, spelling: Spelling, joined: bool
) -> None:
    """Rows are then learned as they come, which the table's dates must bear out."""
    name = likely_time(parts, roles, spelling)
    remedy = None if name is None else {"time": name}
    needs = {
        role: getattr(options, role)
        for role in ("every", "issued", "horizon", "level", "time_format")
    }
    needs |= {"outcomes": joined or None, "forecaster": options.forecaster}
    for role in (role for role, given in needs.items() if given not in (None, (), [])):
        refuse_across(parts, options)
        raise Refusal(f"{option(role)} needs {option('time')}", remedy)
    if len(parts.sheets) > 1 and not set(roles.values).intersection(
        *(s.columns for s in parts.sheets)
    ):
        raise Refusal(
            f"{parts.title} hold different forecasters, and joining their rows needs "
            f"{option('time')}",
            remedy,
        )
    if name is None:
        _refuse_leads(parts, options, roles, {})
        return
    time, filled = columns.times_in(parts, name, spelling) or (Stamps.plain(np.zeros(0)), [])
    groups = {str(n): parts.labels(by).codes[filled] for n, by in enumerate(roles.by)}
    rows = pl.DataFrame({"time": time.instants, "all": 0, **groups})
    steps = rows.select(pl.col("time").to_physical().diff().over("all", *groups)).to_series()
    if (steps <= 0).any() or (name in roles.values and not time.dated):
        what = (
            "are not in the order of"
            if (steps < 0).any()
            else "share their times in"
            if (steps == 0).any()
            else "are timed by"
        )
        raise Refusal(
            f"{parts.title}: the rows {what} column {name!r}; give {option('time', name)}, or "
            f"{option('ignore', name)} to take them as they come",
            remedy,
        )
    if np.all(filled):
        check_without_issues(parts, options, roles, time, spelling, {"time": name})


def check_without_issues(
    parts: Parts, options: Options, roles: Roles, time: Stamps, spelling: Spelling, also: Remedy
) -> None:
    """A column of issue times, horizons or folds that is left unused lets later outcomes in."""
    found = (
        []
        if time.ranked
        else list(_issue_columns(parts, options, roles, time, spelling, also.get("time")))
    )
    if found:
        name = max(found, key=lambda each: each[1])[0]
        raise Refusal(
            f"{parts.title}: column {name!r} looks like the time at which each forecast was made, "
            f"and outcomes from after that would be used; give {option('issued', name)} or, if it "
            f"is something else, {option('ignore', name)}",
            {**also, "issued": name, "delay": None, "every": None},
        )
    _refuse_leads(parts, options, roles, also)


def _issue_columns(
    parts: Parts, options: Options, roles: Roles, time: Stamps, spelling: Spelling, own: object
) -> Iterator[tuple[Hashable, tuple[bool, int]]]:
    """Each with how likely it is: by its name, and by how many different times it has."""
    candidates = _dated(parts, roles, spelling)
    if not time.dated:
        names = (name for name in roles.unnamed[:_MOST] if columns.is_named(name, "issue"))
        candidates = (
            (name, *found) for name in names if (found := columns.times_in(parts, name, spelling))
        )
    for name, made, filled in candidates:
        if name == own or made.dated != time.dated or made.instants.dtype.kind == "m":
            continue
        named, times = columns.is_named(name, "issue"), time.take(filled)
        earlier = made.local <= times.local
        if time.dated and not named:
            # The day, week or month that holds the time says nothing of its issue.
            if any(
                (made.local == periods(times, every)).all()
                for every in ("1d", "1w", "1mo", "3mo", "1y")
            ):
                continue
            if (made.local.astype("M8[D]") == times.local.astype("M8[D]")).all() or (
                made.periods and not times.periods
            ):
                continue
        if (
            earlier.mean() > (0.3 if named else 0.7)
            and (made.local != times.local).any()
            and not _allowed_for(options, times, made)
        ):
            yield name, (named, len(np.unique(made.instants)))


def _allowed_for(options: Options, time: Stamps, made: Stamps) -> bool:
    """Whether `every` and `delay` already keep back all that came after each issue."""
    if options.every is None and not options.delay:
        return False
    starts = time.local if options.every is None else periods(time, options.every)
    line, codes = np.unique(starts, return_inverse=True)
    last = np.full(len(line), time.local.min())
    np.maximum.at(last, codes, time.local)
    used = codes - 1 - options.delay
    # An issue without a clock is made at the end of its day.
    dates = made.dated and (made.local == made.local.astype("M8[D]")).all()
    known = last[used].astype("M8[D]") if dates else last[used]
    return bool(((used < 0) | (known <= made.local)).all())


def _refuse_leads(parts: Parts, options: Options, roles: Roles, also: Remedy) -> None:
    keys = [*roles.series, *roles.by]
    for name in [*keys, *roles.unnamed[:_MOST]]:
        rest: Remedy = (
            {"series": [x for x in roles.series if x != name] or None}
            if name in roles.series
            else {}
        )
        if columns.is_horizon(parts, name):
            counts, unit = columns.leads(parts, name)
            # Every row is at least one step ahead, and those of one period are forecast together.
            if options.every is not None or (counts.max() <= 1 + options.delay and unit is None):
                continue
            what, role = "the horizon of each forecast", "horizon"
        elif columns.is_fold(parts, name) and (name not in keys or _overlap(parts, roles, name)):
            what, role = "the fold of a backtest, which is issued before its first time", "issued"
        else:
            continue
        timed = roles.time or also
        raise Refusal(
            f"{parts.title}: column {name!r} looks like {what}, and without issue times later "
            f"outcomes would be used; give {option(role, name)}"
            + f" and {option('time')}" * (not timed)
            + (
                f" or, if it is something else, {option('ignore', name)}"
                if name not in keys
                else ""
            ),
            {**also, role: name, "delay": None, **rest} if timed and name not in roles.by else None,
        )


def _overlap(parts: Parts, roles: Roles, name: Hashable) -> bool:
    """Folds start one after another, and series do not."""
    if not roles.time:
        return False
    rows = pl.DataFrame(
        {"fold": parts.labels(name).codes, "time": parts.codes(roles.time[0]).codes}
    )
    starts = rows.group_by("fold").agg(pl.col("time").first())
    return starts["time"].n_unique() == len(starts)


def refuse_masks(parts: Parts, names: list[Hashable], outcomes: pl.Series) -> None:
    for name in (name for name in names[:_MOST] if columns.is_named(name, "mask")):
        flags = (
            parts.cells(name)
            .cast(pl.String, strict=False)
            .str.to_lowercase()
            .filter(outcomes.is_not_null())
        )
        if flags.n_unique() == 2 and flags.is_in(["0", "1", "0.0", "1.0", "true", "false"]).all():
            raise Refusal(
                f"{parts.title}: column {name!r} looks like a mask of outcomes that are "
                "placeholders; empty those, or call it 'available_mask' with 0 for them. If it is "
                f"something else, give {option('ignore', name)}",
                {"ignore": [name]},
            )
