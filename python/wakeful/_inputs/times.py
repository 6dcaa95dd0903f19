"""A column of times as an array that sorts, and periods such as a day."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs import dates
from wakeful._inputs.arrays import BadValue, first, unmasked
from wakeful._inputs.labels import encode

Times = NDArray[Any]

_UNITS = {"s": "s", "m": "m", "min": "m", "h": "h", "d": "D", "w": "W", "mo": "M", "y": "Y"}
_A_MONDAY = np.datetime64("1970-01-05")


def as_times(values: Any, *, wall_clock: bool = False, order: str | None = None) -> Times:
    if wall_clock and hasattr(values, "dt"):
        import narwhals as nw

        series = nw.from_native(values, series_only=True)
        if getattr(series.dtype, "time_zone", None):
            values = series.dt.replace_time_zone(None).to_numpy()
    if hasattr(values, "__array__") and (array := unmasked(values)).dtype.kind in "iufmM":
        if array.ndim != 1:
            raise ValueError(f"time must have one dimension, but the shape is {array.shape}")
        if (row := first(array != array)) is not None:
            raise BadValue(row, "", "the time is missing")
        return array

    column = encode(values, "time").complete("time")
    labels = column.labels
    if all(isinstance(label, str) for label in labels):
        try:
            return dates.parse(labels, order=order, wall_clock=wall_clock)[column.codes]
        except BadValue as error:
            raise type(error)(column.first_row(error.row or 0), "time", error.problem) from None
    if all(isinstance(label, date) for label in labels):
        return np.array([_naive(label, wall_clock) for label in labels], "M8[us]")[column.codes]
    try:
        sorted(labels)
    except TypeError as error:
        raise ValueError(f"the times cannot be put in order: {error}") from None
    return column.codes


def _naive(moment: date, wall_clock: bool) -> date:
    if isinstance(moment, datetime) and moment.tzinfo is not None:
        return (moment if wall_clock else moment.astimezone(UTC)).replace(tzinfo=None)
    return moment


def period(every: str | timedelta) -> np.timedelta64:
    if isinstance(every, timedelta) and every > timedelta():
        return np.timedelta64(every)
    match = re.fullmatch(r"([1-9]\d{0,5})?\s*([a-zA-Z]+)", str(every).strip())
    # '1M' is a month to some and a minute to others.
    if not match or match[2] == "M" or match[2].lower() not in _UNITS:
        raise ValueError(f"every must be like 15min, 1h, 1d, 1w, 3mo or 1y, not {every!r}")
    return np.timedelta64(int(match[1] or 1), _UNITS[match[2].lower()])  # type: ignore[call-overload,no-any-return]


def floored(times: Times, every: str | timedelta) -> Times:
    """The start of the period that holds each time. Weeks start on Monday."""
    length = period(every)
    if times.dtype.kind != "M":
        raise ValueError("every needs times that are dates, and these are numbers")
    unit = np.datetime_data(length.dtype)[0]
    origin = _A_MONDAY if unit == "W" else np.datetime64(0, unit)  # type: ignore[call-overload]
    since = (times.astype(origin.dtype) - origin) // length
    return np.asarray(origin + since * length)
