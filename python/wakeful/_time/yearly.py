"""Months and weeks written as numbers, like 202401, which leap at New Year."""

from typing import Any

import numpy as np

from wakeful._time.stamps import DAY, Times


def fits(values: Times) -> bool:
    """Whether all could be a year and a month or a week."""
    if values.dtype.kind not in "if" or not len(values):
        return False
    return bool(values.min() > 190000 and values.max() < 210000 and are_yearly(values).all())


def are_yearly(values: Times) -> Any:
    return (values > 190000) & (values < 210000) & np.isin(values % 100, range(1, 54))


def unit_of(values: Times) -> str | None:
    """Weeks go past 12, and months go on to another year before that."""
    if not fits(values):
        return None
    if (values % 100).max() > 12:
        return "week"
    return "month" if np.ptp(values // 100) else None


def starts(values: Times) -> Times:
    """The first days. Weeks follow each other without a gap, also where a year has 53."""
    year, part = np.divmod(values.astype(np.int64), 100)
    if part.max() <= 12:
        return np.asarray((12 * (year - 1970) + part - 1).view("M8[M]").astype("M8[us]"))
    fourth = (year.min() - 1970).astype("M8[Y]").astype("M8[D]") + 3
    monday = np.busday_offset(fourth, 0, "backward", weekmask="Mon").astype("M8[us]")
    before = _before_each_year(values, year.min(), year.max())
    return np.asarray(monday + 7 * DAY * (before[year - year.min()] + part - 1))


def shifted(values: Times, steps: Any, start: Any = None) -> Times:
    """The values, or `start`, so many months or weeks later."""
    year, part = np.divmod(np.asarray(values if start is None else start, np.int64), 100)
    reach = int(np.abs(steps).max()) // 12 + 1
    low = int(year.min()) - reach
    before = _before_each_year(values, low, int(year.max()) + reach)
    counts = before[year - low] + part - 1 + steps
    years = np.searchsorted(before, counts, "right") - 1
    return np.asarray(100 * (years + low) + counts - before[years] + 1, values.dtype)


def _before_each_year(values: Times, low: int, high: int) -> Times:
    """A year has a week 53 only if the values show it, since calendars differ on that."""
    years = np.arange(low, high)
    weekly = (values % 100).max() > 12
    sizes = 52 + np.isin(100 * years + 53, values) if weekly else np.full(len(years), 12)
    return np.concatenate([[0], np.cumsum(sizes)])
