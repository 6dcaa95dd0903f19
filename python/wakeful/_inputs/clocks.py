"""Times as whole numbers that mean the same in every call, and horizons in a table's own steps."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import Floats
from wakeful._inputs.times import Stamps, Times

Keys = NDArray[np.int64]

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_SHORT_STEPS = {
    HOUR: "hour",
    **{minutes * 60 * SECOND: f"{minutes} minutes" for minutes in (30, 15, 10, 5)},
    60 * SECOND: "minute",
    SECOND: "second",
    1000: "millisecond",
    1: "microsecond",
}
# Longer than any gap between two times.
_NO_GAP = 2.0**62


def keys_of(times: Times) -> Keys:
    """Microseconds for dates. For numbers, the bits of their doubles, arranged to sort."""
    if times.dtype.kind in "mM":
        return np.ascontiguousarray(times.astype(f"{times.dtype.kind}8[us]", copy=False)).view(
            np.int64
        )
    return _sortable((times.astype(np.float64) + 0.0).view(np.int64))


def times_of(keys: Keys, kind: str) -> Times:
    """The inverse of `keys_of`."""
    if kind == "numbers":
        return _sortable(keys).view(np.float64)
    return keys.view("m8[us]" if kind == "durations" else "M8[us]")


def _sortable(bits: Keys) -> Keys:
    return np.asarray(bits ^ (bits >> 63 & np.int64(2**63 - 1)))


def kind_of(stamps: Stamps) -> str:
    """Times of different kinds cannot be compared."""
    if stamps.ranked:
        raise ValueError("these times only have an order, and dates or numbers are needed here")
    if stamps.dated:
        return "dates with a zone" if stamps.zoned else "dates"
    return "durations" if stamps.instants.dtype.kind == "m" else "numbers"


def require_same_kind(kind: str, other: str, what: str, other_what: str) -> None:
    if kind != other:
        zones = "; give the time zone or offset in both, or in neither" * (kind[:5] == other[:5])
        kind, other = (k + " without a zone" * bool(zones and k == "dates") for k in (kind, other))
        raise ValueError(f"{what} are {kind}, but {other_what} are {other}{zones}")


def wall_clock(stamps: Stamps) -> Any:
    """What horizons are counted on: microseconds of the wall clock, or doubles."""
    local = stamps.local
    return keys_of(local) if local.dtype.kind in "mM" else local.astype(np.float64)


def ends_of(issued: Stamps, time: Stamps) -> tuple[Any, Any]:
    """Both on the `wall_clock` of the time, so that hours stay hours when the clocks change."""
    start, end = wall_clock(issued), wall_clock(time)
    if not time.zoned:
        return start, end
    elapsed = keys_of(time.instants) - keys_of(issued.instants)
    return np.where((start % DAY == 0) & (end % DAY == 0), start, end - elapsed), end


def count_steps(step: str | int, issued: Any, times: Any) -> Floats:
    """The horizons of times on the `wall_clock`. A step is a name, or a number of microseconds."""
    if step == "number":
        leads = np.round(times - issued, 9)
        months = [
            (x > 190000) & (x < 210000) & np.isin(x % 100, range(1, 13)) for x in (issued, times)
        ]
        leads = leads - 88 * (times // 100 - issued // 100) * (
            months[0] & months[1]
        )  # as in 202401
        return np.asarray(np.where(times % 1 == 0, np.ceil(leads), leads) + 0.0)
    if isinstance(step, int):
        return np.asarray(-((issued - times) // step), np.float64)
    start, end = ((values // DAY).view("M8[D]") for values in (issued, times))
    if step == "month":
        return np.asarray(end.astype("M8[M]") - start.astype("M8[M]")).astype(np.float64)
    if step == "weekday":
        return np.asarray(np.busday_count(start + 1, end + 1), np.float64)
    days = (end - start).astype(np.float64)
    return np.asarray(np.ceil(days / 7) + 0.0 if step == "week" else days)


class Horizons(NamedTuple):
    """Each row's horizon, and the step that they count, which is None for numbers."""

    counts: NDArray[Any]
    unit: str | None


@dataclass(frozen=True)
class Calendar:
    """What the times so far say of a table's step, and the horizons that it has had.

    The step is judged from the issues up to the present one alone, so one run and a run a day
    agree. Each horizon is remembered by its first row, and is counted again if the step changes.
    """

    kind: str
    last_time: Any = None
    # The latest issue, and the first time that it forecast.
    opening: tuple[Any, Any] | None = None
    least_gap: float = _NO_GAP
    # Whether the times have all been on one day of the week; of the month; Monday to Friday.
    weekly: bool = True
    monthly: bool = True
    on_weekdays: bool = True
    skipped_weekend: bool = False
    # The issue and the time of each horizon's first row.
    firsts: tuple[tuple[Any, Any], ...] = ()

    @property
    def has_gap(self) -> bool:
        return self.least_gap < _NO_GAP

    @property
    def step(self) -> str | int:
        if not self.kind.startswith("dates"):
            return "number"
        if not self.has_gap:
            return "day" if self.last_time is None or self.last_time % DAY == 0 else HOUR
        if self.least_gap >= 26 * DAY and (self.monthly or not self.weekly):
            return "month"
        if self.weekly:
            return "week"
        if self.least_gap >= 20 * HOUR:
            return "weekday" if self.on_weekdays and self.skipped_weekend else "day"
        return next(step for step in _SHORT_STEPS if step <= 1.1 * self.least_gap)

    def numbered(self, issued: Any, times: Any) -> tuple["Calendar", NDArray[np.uint32]]:
        """The number of the horizon of each row, for rows in order of issue and then time."""
        calendar, numbers, start = self, np.zeros(len(times), np.uint32), 0
        for stop, facts in self._stretches(issued, times):
            calendar = replace(calendar, **facts)
            calendar, numbers[start:stop] = calendar.matched(issued[start:stop], times[start:stop])
            start = stop
        return calendar, numbers

    def _stretches(self, issued: Any, times: Any) -> list[tuple[int, dict[str, Any]]]:
        """Runs of whole issues within which nothing new is seen: their ends, and what is known."""
        if not len(times):
            return []
        before = np.r_[times[0] if self.last_time is None else self.last_time, times[:-1]]
        # An issue's first time is set beside the last issue's first, since its last can be far off.
        issue, opened = self.opening or (issued[0], times[0])
        starts = np.flatnonzero(issued != np.r_[issue, issued[:-1]])
        openings = np.r_[opened, times[starts]]
        before[starts] = openings[:-1]
        gaps = np.abs(times - before)
        least = np.minimum.accumulate(np.where(gaps > 0, gaps, _NO_GAP))
        facts = {"least_gap": np.minimum(least, self.least_gap)}
        if self.kind.startswith("dates"):
            days, days_before = times // DAY, before // DAY
            (day, last), (day_before, last_before) = _in_month(days), _in_month(days_before)
            holds = {
                "weekly": ((days - days_before) % 7 == 0) & ((gaps == 0) | (gaps > DAY)),
                "monthly": (day == day_before) | (last & last_before),
                "on_weekdays": (days + 3) % 7 < 5,
            }
            facts |= {n: np.logical_and.accumulate(x) & getattr(self, n) for n, x in holds.items()}
            jumps = ((days + 3) % 7 == 0) & (days - days_before == 3)
            facts["skipped_weekend"] = np.logical_or.accumulate(jumps) | self.skipped_weekend
        ends = np.flatnonzero(np.r_[issued[1:] != issued[:-1], True])
        news = np.any([values[ends[1:]] != values[ends[:-1]] for values in facts.values()], axis=0)
        facts["last_time"] = times
        opening = {"opening": (issued[-1].item(), openings[-1].item())}
        return [
            (end + 1, {name: values[end].item() for name, values in facts.items()} | opening)
            for end in ends[np.r_[news, True]].tolist()
        ]

    def matched(self, issued: Any, times: Any) -> tuple["Calendar", NDArray[np.uint32]]:
        """The same at the step as it stands."""
        firsts, known = list(self.firsts), {}
        if firsts:
            counted = count_steps(self.step, *np.array(firsts, times.dtype).T).tolist()
            known = {count: number for number, count in reversed(list(enumerate(counted)))}
        counts, rows, codes = np.unique(
            count_steps(self.step, issued, times), return_index=True, return_inverse=True
        )
        numbers = np.zeros(len(counts), np.uint32)
        for code in np.argsort(rows).tolist():
            numbers[code] = known.get(counts[code], len(firsts))
            if numbers[code] == len(firsts):
                firsts.append((issued[rows[code]].item(), times[rows[code]].item()))
        return replace(self, firsts=tuple(firsts)), numbers[codes]

    def horizons(self, issued: Any, times: Any) -> Horizons:
        """The same rows' horizons as a summary shows them."""
        counts, step = count_steps(self.step, issued, times), self.step
        unit = _SHORT_STEPS[step] if isinstance(step, int) else None if step == "number" else step
        for name, months in [("year", 12), ("quarter", 3)] if step == "month" else []:
            if self.least_gap >= 28 * months * DAY and len(np.unique(counts % months)) == 1:
                return Horizons((counts // months).astype(np.int64), name)
        return Horizons(counts.astype(np.int64) if (counts % 1 == 0).all() else counts, unit)


def _in_month(days: Keys) -> tuple[Any, Any]:
    """The day of the month, and whether it is the last."""
    dates = days.view("M8[D]")
    month = dates.astype("M8[M]")
    return dates - month, (dates + 1).astype("M8[M]") != month


def step_before(calendar: Calendar, local: Times) -> Times:
    """The times one step earlier. Without a second time to judge by, a step is a day or 1."""
    step, gap = calendar.step, calendar.least_gap if calendar.has_gap else None
    if step == "number":
        return np.asarray(
            local - (np.timedelta64(int(gap or DAY), "us") if local.dtype.kind == "m" else gap or 1)
        )
    days = local.astype("M8[D]")
    if step == "weekday":
        return np.asarray(np.busday_offset(days, -1, roll="forward") + (local - days))
    if step == "month":
        (day, last), month = (
            _in_month(days.view(np.int64)),
            days.astype("M8[M]") - round((gap or 0) / (30.4 * DAY)),
        )
        end = (month + 1).astype("M8[D]") - 1
        return np.asarray(np.where(last, end, np.minimum(month + day, end)) + (local - days))
    return np.asarray(local - np.timedelta64(int(gap or DAY), "us"))


def expiry(latest: int, kind: str, gap: float) -> int:
    """The key before which a forecast without an outcome is dropped.

    That is a year and 100 steps before the key `latest`, or 400 steps for numbers.
    """
    if kind != "numbers":
        age = max(366 * DAY, 100 * gap) if kind.startswith("dates") else 400 * gap
        return max(latest - int(age), -(2**63))
    return int(keys_of(times_of(np.array([latest]), kind) - 400 * gap)[0])
