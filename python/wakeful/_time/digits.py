"""Numbers that spell dates: 20240131, 2024013124, 31012024, 012024, 1.2024.

Numbers that sort rightly and could as well be counters (2024, 202401) stay numbers.
"""

import numpy as np

from wakeful._inputs.arrays import BadValue, Flags, first
from wakeful._time.formats import one_reading
from wakeful._time.stamps import (
    DAY,
    HOUR,
    MINUTE,
    Spelling,
    Stamps,
    Times,
    UnclearDates,
    ending_rows,
)
from wakeful._wording import option

_BY_ORDER = {"dmy": "dm{}", "mdy": "md{}", "ymd": "{}md"}
# A longer column is first judged by this many rows, so that counters cost nothing.
_GLANCE = 64
_WEEKS = "write weeks like 2024-W05"


def full_year(year: Times) -> Times:
    return np.where(year > 99, year, year + np.where(year >= 69, 1900, 2000))


def _days(values: Times, form: str) -> Times:
    """Midnights from 1900 to 2099, or NaT. In `form`, Y is four digits, and y, m and d are two."""
    fields: dict[str, Times] = {"d": np.ones(1, np.int64)}
    for letter in reversed(form):
        values, fields[letter] = np.divmod(values, 10_000 if letter == "Y" else 100)
    year, month, day = (
        fields["Y"] if "Y" in fields else full_year(fields["y"]),
        fields["m"],
        fields["d"],
    )
    valid = (
        (values == 0) & (year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12) & (day >= 1)
    )
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).view("M8[M]")
    days = months.astype("M8[D]") + (day - 1)
    return np.where(valid & (days < months + 1), days.astype("M8[us]"), np.datetime64("NaT", "us"))


def _fitting(values: Times, forms: dict[str, str]) -> dict[str | None, Times]:
    readings = {name: _days(values, form) for name, form in forms.items()}
    return {name: days for name, days in readings.items() if not np.isnat(days).any()}


def read(values: Times, spelling: Spelling, *, padded: bool = False) -> Stamps:
    """`values` are int64 or float64. `padded` says that some were written with a leading zero."""
    numbers = Stamps.plain(values)
    if values.dtype.kind == "f" and (values != np.floor(values)).any():
        return _fractions(values) or numbers
    if not len(values) or values.min() < 10_000 or values.max() > 2**53:
        return numbers
    whole = values.astype(np.int64, copy=False)
    return _year_first(whole) or _year_last(whole, spelling, padded) or numbers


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
        days = _days(date, "Ymd")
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


def _year_last(values: Times, spelling: Spelling, padded: bool) -> Stamps | None:
    """DDMMYYYY, MMYYYY and DDMMYY, with the month first too, and without a leading zero."""
    low, high, order = int(values.min()), int(values.max()), spelling.order
    # A counter changes in its last digits, where these dates have their year.
    if high >= 10**8 or (not padded and 0 < high - low < 100 and order != "ymd"):
        return None
    if low >= 10**6:
        readings = _fitting(values, {"dmy": "dmY", "mdy": "mdY"})
        if not readings or (not padded and 0 < high - low < 200):
            return None
        if order is None:
            return one_reading(readings, values.tolist(), spelling)
        days = _days(values, "mdY" if order == "mdy" else "dmY")
        if (row := first(np.isnat(days))) is not None:
            raise BadValue(row, "time", f"'{values[row]}' is not a date in the order {order}")
        return Stamps.plain(days)
    if high >= 10**6 or _fitting(values, {"": "Ym"}):
        return None
    months = _fitting(values, {"": "mY"})
    if months and (padded or order or high - low > 200 or low == high >= 10**5):
        return Stamps.plain(months[""], periods=True)
    _refuse_weeks(*np.divmod(values, 10_000), values)
    if order is not None:
        short = _fitting(values, {"": _BY_ORDER[order].format("y")})
        dates = short and (padded or high >= 10**5 or high - low > 9_999)
        return Stamps.plain(short[""]) if dates else None
    readings = _fitting(values, {"dmy": "dmy", "mdy": "mdy"})
    by_year = len(np.unique(values % 100)) if readings else len(values)
    if len(np.unique(values // 100)) > 2 * by_year and (padded or (values % 100).any()):
        orders = " or ".join(option("date_order", order) for order in _BY_ORDER)
        problem = f"'{values[0]:06}' can be a number, or a day, month and year; give {orders}"
        raise UnclearDates(0, "time", problem, {"date_order": next(iter(readings))})
    return None


def _refuse_weeks(week: Times, year: Times, values: Times) -> None:
    """As numbers, the first weeks of all years would come before any second week."""
    weeks = ((week >= 1) & (week <= 53) & (year >= 1900) & (year < 2100)).all()
    if weeks and week.max() > 12 and np.ptp(week) and np.ptp(year):
        row = int(week.argmax())
        problem = f"'{values[row]}' can be a number, or a week and a year; {_WEEKS}"
        raise BadValue(row, "time", problem)


def _fractions(values: Times) -> Stamps | None:
    """What becomes of 01.2024 and 2024.11 when a program reads them as numbers."""
    scaled = np.rint(values * 10_000) if values.min() >= 1 and values.max() < 2100 else 0 * values
    if np.abs(values * 10_000 - scaled).max() > 1e-3:
        return None
    front, back = np.divmod(scaled.astype(np.int64), 10_000)
    if (months := _fitting(scaled.astype(np.int64), {"": "mY"})) and (back % 100).any():
        return Stamps.plain(months[""], periods=True)
    _refuse_weeks(front, back, values)
    if front.min() < 1900 or (back % 100).any() or not back.all() or not (back % 2500).any():
        return None
    tenths = back % 1000 == 0
    if tenths.all():
        return quarters(front, back // 1000) if len(np.unique(front)) > 1 else None
    if back[~tenths].min() > 1000 and back[~tenths].max() <= 5300 and (back[tenths] > 5300).any():
        row = int((~tenths).argmax())
        problem = (
            f"{values[row]} looks like a year and a month or a week, but as numbers {front[row]}.1 "
            f"and {front[row]}.10 are the same time; write months like 2024-10, and {_WEEKS}"
        )
        raise BadValue(row, "time", problem)
    return None


def quarters(years: Times, parts: Times) -> Stamps | None:
    """2024.1 to 2024.4 are quarters if a year goes on to the next after its fourth."""
    counts = 4 * years + parts - 1
    if parts.max() > 4 or not np.isin(counts[parts == 4] + 1, counts).any():
        return None
    return Stamps.plain((3 * (counts - 4 * 1970)).view("M8[M]").astype("M8[us]"), periods=True)
