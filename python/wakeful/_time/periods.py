"""The calendar: the period that holds a time, and the time a while later."""

import math
import numbers
import re
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._time import yearly
from wakeful._time.stamps import DAY, HOUR, TICK, Stamps, Times
from wakeful._wording import Refusal, option

_UNITS = {
    word: unit
    for unit, words in {
        "s": "s sec secs second seconds",
        "m": "m min mins minute minutes",
        "h": "h hr hrs hour hours",
        "D": "d day days",
        "W": "w week weeks",
        "M": "mo month months",
        "Y": "y year years",
    }.items()
    for word in words.split()
}
_A_MONDAY = np.datetime64("1970-01-05")


def _length(value: object) -> np.timedelta64 | None:
    """A duration, in days if it was given as a whole number of them."""
    if isinstance(value, timedelta):
        whole_days = not value % timedelta(days=1)
        return np.timedelta64(value.days, "D") if whole_days else np.timedelta64(value, "us")
    if isinstance(value, np.timedelta64):
        return None if np.isnat(value) or _unit(value) == "generic" else value
    match = re.fullmatch(r"([0-9]{1,6})?\s*([a-zA-Z]+)", str(value).strip())
    # '1M' is a month to some and a minute to others.
    if not match or match[2] == "M" or match[2].lower() not in _UNITS:
        return None
    return np.timedelta64(int(match[1] or 1), _UNITS[match[2].lower()])  # type: ignore[call-overload,no-any-return]


def _unit(length: np.timedelta64) -> str:
    return np.datetime_data(length.dtype)[0]


def _number(value: object) -> float | None:
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)\s*", value):
        return float(value)
    real = isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64)
    return float(value) if real else None  # type: ignore[arg-type]


def is_duration(value: object) -> bool:
    """Whether `value` is meant as a duration, and not as a column's name or its values."""
    if isinstance(value, timedelta | np.timedelta64) or _number(value) is not None:
        return True
    return isinstance(value, str) and bool(re.fullmatch(r"\s*-?[0-9.]+\s*[a-zA-Z]+\s*", value))


def period(every: Any, what: str = "every") -> np.timedelta64:
    length = _length(every)
    if length is None or length.astype(np.int64) <= 0:
        raise ValueError(f"{what} must be like 15min, 1h, 1d, 1w, 3mo or 1y, not {every!r}")
    if not isinstance(every, str) and _unit(length) not in "YM" and not length % (7 * DAY):
        return np.timedelta64(int(length // (7 * DAY)), "W")
    return length


def periods(stamps: Stamps, every: Any, what: str = "every") -> Times:
    """For each row the start of its period, on the wall clock. Weeks start on Monday.

    Zoned periods that are not whole hours, or are one hour, are given in UTC instead, since the
    wall clock repeats them in autumn.
    """
    length = period(every, what)
    stamps = _on_calendar(stamps, what)
    short = _unit(length) not in "YM" and length < DAY
    local = stamps.local
    if stamps.ending is not None:
        # Stamps that each end a period of their own need no shift, and then get the same key from
        # a file that stops before 24:00.
        alone = short and length <= HOUR and (_floored(local, length) == local).all()
        local = local if alone else local - stamps.ending * TICK
    if not (stamps.zoned and short) or (length > HOUR and not length % HOUR):
        return _floored(local, length)
    offsets = stamps.local - stamps.instants
    if HOUR % length:
        return _floored(local - offsets, length)
    return np.asarray(_floored(local, length) - offsets)


def _floored(times: Times, length: np.timedelta64) -> Times:
    unit = _unit(length)
    if unit in "YM":
        counts = times.astype(f"M8[{unit}]").view(np.int64)
        return (counts - counts % length.astype(np.int64)).view(f"M8[{unit}]").astype("M8[us]")
    origin = _A_MONDAY.astype("M8[us]").astype(np.int64) if unit == "W" else 0
    ticks, step = times.view(np.int64), max(int(length / TICK), 1)
    return np.asarray((ticks - origin) // step * step + origin).view(times.dtype)


def _on_calendar(stamps: Stamps, what: str) -> Stamps:
    """Numbers like 202401 are months or weeks once a calendar is asked for."""
    if stamps.dated:
        return stamps
    values = stamps.instants
    if not stamps.ranked and yearly.fits(values):
        if yearly.unit_of(values) is None:
            raise Refusal(
                f"{values[0]:.0f} can be a month or a week, and {what} needs to know; give "
                f"{option('time_format', '%Y%m')} or {option('time_format', '%G%V')}",
                {"time_format": "%Y%m"},
            )
        return Stamps.plain(yearly.starts(values))
    found = "durations" if values.dtype.kind == "m" else "numbers"
    found = "objects that only have an order" if stamps.ranked else found
    raise ValueError(f"{what} needs times that are dates, and these are {found}")


def later(stamps: Stamps, duration: Any) -> Times:
    """The instants a duration later. Days, weeks and months count on the local calendar."""
    kind = stamps.instants.dtype.kind
    if stamps.ranked:
        raise ValueError("known_after needs times that are dates or numbers")
    if (number := _number(duration)) is not None:
        if not 0 <= number < math.inf:
            raise ValueError(f"known_after must be finite and not negative, not {duration!r}")
        if kind in "mM" and number:
            raise ValueError(f"known_after needs a unit, such as {number:g}d or {number:g}h")
        if not number:
            return stamps.instants
        if number.is_integer() and yearly.unit_of(stamps.instants):
            return yearly.shifted(stamps.instants, int(number))
        return stamps.instants + (int(number) if number.is_integer() and number < 2**53 else number)
    length = _length(duration)
    if length is None or length.astype(np.int64) < 0:
        raise ValueError(
            f"known_after must be like 45min, 36h, 4d, 1w or 1mo, or a column, not {duration!r}"
        )
    if int(length.astype("m8[D]").astype(np.int64)) > 3_660_000:
        raise ValueError(f"known_after must be under 10,000 years, not {duration!r}")
    if kind == "m" and _unit(length) not in "YM":
        return np.asarray(stamps.instants + length.astype("m8[us]"))
    dated = _on_calendar(stamps, option("known_after", duration))
    moved = _later_dates(dated, length)
    if stamps.dated:
        return moved
    # The first month or week that starts no earlier.
    ahead = np.arange(
        2
        + int(length.astype("m8[D]").astype(np.int64)) // 7
        + int(np.ptp(dated.instants) // (7 * DAY))
    )
    line = yearly.shifted(stamps.instants, ahead, stamps.instants.min())
    return np.asarray(line[np.searchsorted(yearly.starts(line), moved)])


def _later_dates(stamps: Stamps, length: np.timedelta64) -> Times:
    unit = _unit(length)
    if unit not in "YMWD" or not length:
        return np.asarray(stamps.instants + length.astype("m8[us]"))
    if unit in "YM":
        month = stamps.local.astype("M8[M]")
        day = stamps.local.astype("M8[D]")
        last = (month + length + 1).astype("M8[D]") - 1
        moved = np.minimum((month + length).astype("M8[D]") + (day - month), last)
        local = moved + (stamps.local - day)
    else:
        local = stamps.local + length
    return stamps.moved_to(local).instants


def hour_of_day(stamps: Stamps) -> NDArray[np.int64]:
    """The hour on the wall clock: 0 to 23, or 1 to 24 for stamps that end their hour."""
    if stamps.instants.dtype.kind not in "mM":
        raise ValueError("a series by hour needs times with a clock, and these are numbers")
    ending = 0 if stamps.ending is None else stamps.ending.astype(np.int64)
    hours = (stamps.local.view(np.int64) - ending) // int(HOUR / TICK)
    return np.asarray(hours % 24 + ending)
