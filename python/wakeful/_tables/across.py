"""Times in the header, as plans are kept in spreadsheets."""

import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from wakeful._io import numbers
from wakeful._io.frames import frame_in, library_name, series_of
from wakeful._io.sheet import Sheet
from wakeful._tables.options import Options
from wakeful._tables.parts import Parts
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Spelling
from wakeful._wording import option

_COUNTED = r"(?i)(w|wk|week|kw|m|month|p|period|d|day|t|fy)?[ _-]?\d+(\.0)?"


def times_in_header(names: list[Hashable], form: str | None = None) -> list[Hashable]:
    def is_time(name: Hashable) -> bool:
        for order in ("dmy", "mdy") if re.search(r"\d", str(name)) else ():
            with suppress(ValueError):
                return read_stamps([[name]], Spelling(None if form else order, form)).dated
        return False

    return [name for name in names if is_time(name)] or [
        n for n in names if re.fullmatch(_COUNTED, str(n))
    ]


def unpivoted(parts: Parts, options: Options) -> tuple[Parts, Options]:
    """A long table, with a row for each filled cell."""
    if len(options.time) > 1 or len(options.value) > 1:
        raise ValueError(
            f"with {option('layout', 'across')}, the times and the values have one name each"
        )
    time = options.time[0] if options.time else "time"
    value = options.value[0] if options.value else "value"
    sheets = [_unpivoted(sheet, time, value, options) for sheet in parts.sheets]
    return Parts(sheets), replace(options, time=[time], value=[value])


def _unpivoted(sheet: Sheet, time: Hashable, value: Hashable, options: Options) -> Sheet:
    title = sheet.place.title or "the table"
    names = [
        name for name in sheet.columns if name not in sheet.nameless and name not in options.ignore
    ]
    if not (times := times_in_header(names, options.time_format)):
        raise ValueError(
            f"{title}: no name in its header is a time, as {option('layout', 'across')} needs"
        )
    if clash := [name for name in (time, value) if name in sheet.columns]:
        raise ValueError(
            f"{title}: rename the column {clash[0]!r}, or give {option('time')} and "
            f"{option('value')} new names"
        )
    with sheet.places.in_errors():
        cells = np.column_stack([column.to_numpy() for column in numbers.read(sheet, times)])
    rows, columns = np.nonzero(~np.isnan(cells))
    keys = replace(
        sheet, columns={n: x for n, x in sheet.columns.items() if n not in times}, given=None
    )
    long = keys.take(rows)
    made = {time: series_of(times).gather(columns), value: pl.Series(cells[rows, columns])}
    # Only so that the result comes back in the user's kind of frame.
    given = None if sheet.given is None else frame_in(library_name(sheet), {value: made[value]})
    return replace(
        long,
        columns=long.columns | made,
        given=given,
        dialect=replace(sheet.dialect, skip_footer=0),
    )
