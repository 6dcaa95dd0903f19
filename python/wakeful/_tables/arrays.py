"""A `ForecastTable` from forecasts, and keys that are arrays."""

from dataclasses import replace
from typing import Any

import numpy as np

from wakeful._inputs.arrays import BadValue, Floats, as_floats, as_vector, first, require_length
from wakeful._inputs.frames import Frame, is_frame, require_aligned
from wakeful._inputs.labels import encode
from wakeful._inputs.places import Places
from wakeful._tables import issues
from wakeful._tables.forecasts import Forecasts, read_forecasts
from wakeful._tables.keys import distinct, first_repeat, picked
from wakeful._tables.table import ForecastTable, Origin
from wakeful._time import zones
from wakeful._time.periods import is_duration, later, periods
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Stamps, kind_of, require_same_kind


def table_of(
    forecasts: Any, parts: tuple[int, ...], given: dict[str, Any], every: Any, awake: Any
) -> ForecastTable:
    """`given` has the issued, time, series, outcomes and known_after of `Combiner.run`."""
    if given["known_after"] is not None and given["issued"] is None:
        raise ValueError("known_after= needs issued=; without issue times, give delay=")
    if every is not None and given["issued"] is not None:
        raise ValueError("here the rows of one issue are forecast together: leave out every=")
    for option, value in [("every", every), ("issued", given["issued"])]:
        if value is not None and given["time"] is None:
            raise ValueError(f"{option} needs a time column")
    frame = Frame(forecasts) if Frame.accepts(forecasts) else None
    for role, name in given.items():
        if isinstance(name, str) and not (role == "known_after" and is_duration(name)):
            raise ValueError(
                f"{role} takes a value for each row; to name the column {name!r}, use "
                "wakeful.combine"
            )
    require_aligned(frame, *given.values(), awake, names=["the forecasts", *given, "awake"])
    if frame is not None:
        values = Forecasts(frame.matrix(frame.names), list(frame.names))
        index = frame.dated_index() if given["time"] is None else None
        if index is not None and not index.is_monotonic_increasing:
            raise ValueError(
                "the rows are not in the order of the dates in the index, so later outcomes would "
                "be used; sort them, or give the index as time="
            )
    else:
        values = read_forecasts(forecasts)

    count = len(values.values)
    time, issued = (_stamps(given[role], role, count) for role in ("time", "issued"))
    series = None
    if given["series"] is not None:
        series = encode(given["series"], "series").complete("series")
        require_length("series", len(series), count)
    arrays = {role: np.array(given[role]) for role in ("issued", "time") if given[role] is not None}
    arrays |= {} if series is None else {"series": series}  # type: ignore[dict-item]
    table = ForecastTable(
        values.with_parts(parts),
        as_vector(given["outcomes"], "outcomes", count).copy(),
        time,
        None if time is None or every is None else periods(time, every),
        issued,
        series=series,
        awake=None if awake is None else read_awake(awake, values),
        origin=Origin(Frame({}) if frame is None else frame.keep([]), [], arrays),
    )
    return table if issued is None else _with_issues(table, given["known_after"])


def _stamps(values: Any, what: str, count: int) -> Stamps | None:
    if values is None:
        return None
    if is_frame(values):
        frame = Frame(values)
        stamps = read_stamps([frame[name] for name in frame.names], names=frame.names)
    else:
        stamps = read_stamps([values])
    require_length(what, len(stamps), count)
    return stamps


def _with_issues(table: ForecastTable, known_after: Any) -> ForecastTable:
    time = table.time
    assert time is not None
    if duration := is_duration(known_after):
        table = replace(table, known=later(time, known_after))
    elif known_after is not None:
        column, rows = (
            Frame({"known_after": known_after}),
            np.flatnonzero(~np.isnan(table.outcomes)),
        )
        require_length("known_after", column.rows, len(table))
        known = time.instants
        if len(rows):
            with Places().take(rows).in_errors():
                stamps = read_stamps([column.take(rows)["known_after"]])
            require_same_kind(
                kind_of(stamps), kind_of(time), "the times in known_after", "those in time"
            )
            known = known.astype(np.result_type(known, stamps.instants))
            known[rows] = stamps.instants
        table = replace(table, known=known)
    table = _with_shared_outcomes(table)
    if repeat := first_repeat([table.issued, table.time, table.series]):
        problem = f"there are two rows for one issue, series and time, here and in row {repeat[0]}"
        raise BadValue(repeat[1], "", f"{problem}; remove one, or tell them apart with series=")
    issues.refuse_hindsight(table, every_row=duration)
    return table


def _with_shared_outcomes(table: ForecastTable) -> ForecastTable:
    """All horizons of a series and time have one outcome, which any of their rows can give."""
    assert table.issued is not None and table.time is not None
    require_same_kind(
        kind_of(table.issued), kind_of(table.time), "the times in issued", "those in time"
    )
    zones.require_comparable(table.issued, table.time)
    (_, key_of), given = (
        distinct([table.time, table.series]),
        np.flatnonzero(~np.isnan(table.outcomes)),
    )
    firsts = np.full(len(table), -1)
    firsts[key_of[given[::-1]]] = given[::-1]
    rows = firsts[key_of]
    differ = {"outcomes": ~np.isclose(table.outcomes, table.outcomes[rows], 2e-7, 0)}
    if table.known is not None:
        differ["moments at which the outcome is known"] = table.known != table.known[rows]
    for what, flags in differ.items():
        if (index := first(flags[given])) is not None:
            problem = (
                f"this row and row {rows[given[index]]} give different {what} for one series and "
                "time"
            )
            raise BadValue(
                int(given[index]), "", f"{problem}; mend one, or tell them apart with series="
            )
    return replace(
        table,
        outcomes=picked(table.outcomes, rows, np.nan),
        known=None if table.known is None else picked(table.known, rows, table.known),
    )


def read_awake(awake: Any, forecasts: Forecasts) -> Floats:
    if Frame.accepts(awake):
        frame = Frame(awake)
        degrees = frame.matrix(forecasts.names or frame.names)
    else:
        degrees = as_floats(awake, "awake")
    if degrees.shape != (shape := forecasts.values.shape[:2]):
        raise ValueError(f"awake must have the forecasts' shape {shape}, not {degrees.shape}")
    return degrees
