"""Numbers that spell dates: 20240131, 2024013124, 31012024, 012024, 1.2024.

Numbers that sort rightly and could as well be counters (2024, 202401) stay numbers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wakeful._inputs.arrays import BadValue, Flags, first
from wakeful._inputs.stamps import DAY, HOUR, MINUTE, Stamps, Times, ending_rows

ORDERS = ("dmy", "mdy", "ymd")
# A longer column is first judged by this many rows, so that counters cost nothing.
_GLANCE = 64


class UnclearDates(BadValue):
    """Dates that can be read in two orders."""


def full_year(year: Times) -> Times:
    return np.where(year > 99, year, year + np.where(year >= 69, 1900, 2000))


def days_of(year: Times, month: Times, day: Times | int) -> Times:
    """Midnights, with NaT where the calendar has no such day."""
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).view("M8[M]")
    days = months.astype("M8[D]") + np.where(valid, day - 1, 0)
    return np.where(valid & (days < months + 1), days.astype("M8[us]"), np.datetime64("NaT", "us"))


def _recent(year: Times, month: Times, day: Times | int) -> Times:
    return days_of(np.where((year >= 1900) & (year < 2100), year, 0), month, day)


def _whole(days: Times) -> bool:
    return not np.isnat(days).any()


def one_reading(readings: list[Times], shown: Any) -> Times:
    """The days, if all orders that fit give the same."""
    for other in readings[1:]:
        if (row := first(other != readings[0])) is not None:
            one, two = sorted(days[row].item() for days in (readings[0], other))
            problem = (
                f"{str(shown[row])!r} can be {one:%d %B %Y} or {two:%d %B %Y}: it is ambiguous "
                "whether the day or the month comes first; "
                "give date_order='dmy' or date_order='mdy'"
            )
            raise UnclearDates(row, "time", problem)
    return readings[0]


def read(values: Times, order: str | None, *, padded: bool = False) -> Stamps:
    """`values` are int64 or float64. `padded` says that some were written with a leading zero."""
    numbers = Stamps.plain(values)
    if not len(values):
        return numbers
    whole = values
    if values.dtype.kind == "f":
        if (values != np.floor(values)).any():
            return _fractions(values) or numbers
        if np.abs(values).max() > 2**53:
            return numbers
        whole = values.astype(np.int64)
    if whole.min() < 10_000:
        return numbers
    if (stamps := _year_first(whole)) is not None:
        return stamps
    if len(whole) > _GLANCE and not any(_fits_year_last(whole[:_GLANCE], order)):
        return numbers
    days = _year_last(whole, order, padded)
    return numbers if days is None else Stamps.plain(days)


def _year_first(values: Times) -> Stamps | None:
    """YYYYMMDD, and then perhaps hours, minutes and seconds."""
    width = len(str(values[0]))
    if width not in (8, 10, 12, 14):
        return None

    def split(values: Times) -> tuple[Times, Times, Flags]:
        date, clock = np.divmod(values, 10 ** (width - 8))
        clock = clock * 10 ** (14 - width)
        hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
        since = hour * HOUR + minute * MINUTE + second * (MINUTE // 60)
        days = _recent(date // 10_000, date // 100 % 100, date % 100)
        return days, since, ~np.isnat(days) & (since <= DAY) & (minute < 60) & (second < 60)

    if split(values[:_GLANCE])[2].mean() < 0.5:
        return None
    days, since, valid = split(values)
    if (row := first(~valid)) is None:
        times = days + since
        return Stamps(times, times, ending=ending_rows(since))
    # A counter leaves the calendar by running past the end of a month; a typo is on its own.
    good, bad = np.unique(values[valid]), np.unique(values[~valid])
    if len(good) >= 10 * len(bad) and np.ptp(values) >= len(good) + len(bad):
        raise BadValue(row, "time", f"'{values[row]}' is not a date, as the others are")
    return None


def _in_order(values: Times, order: str, year_digits: int) -> Times:
    if order == "ymd":
        return _recent(full_year(values // 10_000), values // 100 % 100, values % 100)
    front, year = np.divmod(values, 10**year_digits)
    one, two = np.divmod(front, 100)
    year = full_year(year) if year_digits == 2 else year
    return _recent(year, two, one) if order == "dmy" else _recent(year, one, two)


def _fits_year_last(values: Times, order: str | None) -> Iterator[bool]:
    yield _may_be_weeks(*np.divmod(values, 10_000))
    for each in [order] if order else ORDERS[:2]:
        yield _whole(_in_order(values, each, 2)) or _whole(_in_order(values, each, 4))


def orders_that_fit(values: Times, year_digits: int = 4) -> dict[str, Times]:
    readings = {order: _in_order(values, order, year_digits) for order in ORDERS[:2]}
    return {order: days for order, days in readings.items() if _whole(days)}


def _year_last(values: Times, order: str | None, padded: bool) -> Times | None:
    """DDMMYYYY, MMYYYY and DDMMYY, with the month first too, and without a leading zero."""
    low, high = int(values.min()), int(values.max())
    # A counter changes in its last digits, where these dates have their year.
    if not padded and 0 < high - low < 100 and order != "ymd":
        return None
    if low >= 10**6:
        if not (readings := orders_that_fit(values)) or (not padded and 0 < high - low < 200):
            return None
        if order is None:
            return one_reading(list(readings.values()), values)
        days = _in_order(values, "mdy" if order == "mdy" else "dmy", 4)
        if (row := first(np.isnat(days))) is not None:
            raise BadValue(row, "time", f"'{values[row]}' is not a date in the order {order}")
        return days
    if high >= 10**6 or _whole(_recent(values // 100, values % 100, 1)):
        return None
    months = _recent(values % 10_000, values // 10_000, 1)
    if _whole(months) and (padded or order or high - low > 200 or low == high >= 10**5):
        return months
    _refuse_weeks(*np.divmod(values, 10_000), values)
    if order is not None:
        days = _in_order(values, order, 2)
        return days if _whole(days) and (padded or high >= 10**5 or high - low > 9_999) else None
    by_year, by_front = len(np.unique(values % 100)), len(np.unique(values // 100))
    if orders_that_fit(values, 2) and by_front > 2 * by_year and (padded or (values % 100).any()):
        problem = (
            f"'{values[0]:06}' can be a number, or a day, month and year; "
            "give date_order='dmy', date_order='mdy' or date_order='ymd'"
        )
        raise UnclearDates(0, "time", problem)
    return None


def _may_be_weeks(week: Times, year: Times) -> bool:
    return bool(((week >= 1) & (week <= 53) & (year >= 1900) & (year < 2100)).all())


def _refuse_weeks(week: Times, year: Times, values: Times) -> None:
    """As numbers, the first weeks of all years would come before any second week."""
    if _may_be_weeks(week, year) and week.max() > 12 and np.ptp(week) and np.ptp(year):
        row = int(week.argmax())
        problem = (
            f"'{values[row]}' can be a number, or a week and a year; write weeks like 2024-W05"
        )
        raise BadValue(row, "time", problem)


def _fractions(values: Times) -> Stamps | None:
    """What becomes of 01.2024 and 2024.11 when a program reads them as numbers."""
    if values.min() < 1 or values.max() >= 2100:
        return None
    scaled = np.rint(values * 10_000)
    if np.abs(values * 10_000 - scaled).max() > 1e-3:
        return None
    front, back = np.divmod(scaled.astype(np.int64), 10_000)
    if _whole(months := _recent(back, front, 1)) and (back % 100).any():
        return Stamps.plain(months)
    _refuse_weeks(front, back, values)
    late, tenths = np.isin(back, (1100, 1200)), (back % 1000 == 0) & (back > 0)
    if front.min() >= 1900 and (late | tenths).all() and late.any() and (back >= 2000).any():
        row = int(late.argmax())
        problem = (
            f"{values[row]} looks like a year and a month, but as numbers {front[row]}.1 and "
            f"{front[row]}.10 are the same time; read the column as text"
        )
        raise BadValue(row, "time", problem)
    return None
