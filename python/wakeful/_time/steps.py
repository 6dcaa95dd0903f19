"""Going back so many of a table's own steps, from a time to its issue."""

from dataclasses import replace
from typing import Any

import numpy as np

from wakeful._time import yearly
from wakeful._time.calendar import DAY, Calendar, in_month, wall_clock
from wakeful._time.frequencies import Frequencies
from wakeful._time.stamps import Keys, Stamps, Times, keys_of, kind_of, stacked


def steps_before(time: Stamps, counts: Keys, series: Any, earlier: Stamps | None = None) -> Stamps:
    """`earlier` are more times of the same table. With one time alone, a step is a day or 1."""
    if not len(time):
        return time
    known = time if earlier is None else stacked([time, earlier])
    if not time.dated:
        return Stamps.plain(
            _numbers_before(time.instants, counts, np.unique(known.instants), kind_of(time))
        )
    wall = wall_clock(time)
    _, which, _ = Frequencies().after(series, np.zeros(len(time), np.int64), wall)
    local, instants = wall.copy(), keys_of(time.instants).copy()
    by_clock = np.zeros(len(time), bool)
    for number in range(int(which.max()) + 1):
        rows, alone = np.flatnonzero(which == number), which.max() == 0
        line = np.unique(wall_clock(known) if alone else wall[rows])
        calendar = Calendar(kind_of(time)).after(line)
        if isinstance(calendar.step, int):
            # Hours pass as they do when the clocks change.
            line = np.unique(keys_of(known.instants) if alone else instants[rows])
            back = instants[rows] - _hours_before(instants[rows], counts[rows], line)
            local[rows], instants[rows], by_clock[rows] = (
                local[rows] - back,
                instants[rows] - back,
                True,
            )
        else:
            local[rows] = _days_before(wall[rows], counts[rows], line, calendar)
    moved = time.moved_to(local.view("M8[us]"))
    if time.zoned:
        moved.instants[by_clock] = instants.view("M8[us]")[by_clock]
    return moved


def _numbers_before(values: Times, counts: Keys, line: Times, kind: str) -> Times:
    if yearly.fits(line) and (yearly.unit_of(line) or (values % 100 <= counts).any()):
        return yearly.shifted(line, -counts, values)
    one = np.timedelta64(DAY, "us") if kind == "durations" else 1
    return np.asarray(values - counts * (np.diff(line).min() if len(line) > 1 else one))


def _along(line: Keys, values: Keys, counts: Keys, gap: int) -> Keys:
    """By position among the times that the table has, and by `gap` beyond its ends."""
    places = np.searchsorted(line, values) - counts
    inside = np.clip(places, 0, len(line) - 1)
    return np.asarray(line[inside] + (places - inside) * gap)


def _hours_before(instants: Keys, counts: Keys, line: Keys) -> Keys:
    gap = int(np.diff(line).min()) if len(line) > 1 else DAY // 24
    # A table of opening hours has no steps at night.
    if np.ptp(line) > DAY and len(np.unique(line % DAY)) < DAY // gap:
        return _along(line, instants, counts, gap)
    return instants - counts * gap


def _days_before(wall: Keys, counts: Keys, line: Keys, calendar: Calendar) -> Keys:
    days, clock = np.divmod(wall, DAY)
    gap = max(round(calendar.least_gap / DAY), 1) if calendar.has_gap else 1
    if calendar.step == "month" and calendar.monthly:
        return _months_before(wall, counts * round(gap / 30.4), line)
    known = np.unique(line // DAY)
    open_days = np.isin(range(7), (known + 3) % 7)
    if calendar.step == "month":
        return _along(known, days, counts, gap) * DAY + clock
    if gap > 1 or open_days.all() or np.diff(known).max(initial=1) == 1:
        return wall - counts * gap * DAY
    # A working week: the days that the table lacks are its weekends and holidays.
    span = np.arange(known[0], known[-1])
    open_days |= ~np.isin(range(7), (span + 3) % 7)
    holidays = np.setdiff1d(span, known).view("M8[D]")
    moved = np.busday_offset(days.view("M8[D]"), -counts, weekmask=open_days, holidays=holidays)
    return np.asarray(moved.view(np.int64) * DAY + clock)


def units_before(time: Stamps, counts: Keys, unit: str) -> Stamps:
    """`unit` is NumPy's letter. Days and longer ones count on the wall clock."""
    if unit == "M":
        return time.moved_to(
            _months_before(wall_clock(time), counts, wall_clock(time)).view("M8[us]")
        )
    back = (counts * np.timedelta64(1, unit)).astype("m8[us]")  # type: ignore[call-overload]
    if unit in "DW" or not (back.view(np.int64) % DAY).any():
        return time.moved_to(time.local - back)
    return replace(time, instants=time.instants - back, local=time.local - back, ending=None)


def _months_before(wall: Keys, counts: Keys, line: Keys) -> Keys:
    days, clock = np.divmod(wall, DAY)
    months = days.view("M8[D]").astype("M8[M]") - counts
    moved = end = (months + 1).astype("M8[D]") - 1
    if not in_month(line // DAY)[1].all():
        moved = np.minimum(months.astype("M8[D]") + in_month(days)[0], end)
    return np.asarray(moved.view(np.int64) * DAY + clock)
