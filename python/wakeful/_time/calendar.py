"""A table's own step, the horizons that are counted in it, and when its periods end."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import Flags, Floats
from wakeful._time import yearly
from wakeful._time.stamps import Keys, Stamps, keys_of, times_of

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
# So many stay in the cache from one step of a calculation to the next.
_ROWS_AT_ONCE = 2**15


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


def _counted(calendar: "Calendar", issued: Any, times: Any) -> Floats:
    """The horizons of times on the `wall_clock`."""
    if (step := calendar.step) == "number":
        leads = np.round(times - issued, 9)
        # From 202352 to 202401 is one step, and so is from 202312.
        years = (times // 100 - issued // 100) * (
            yearly.are_yearly(issued) & yearly.are_yearly(times)
        )
        weekly = (issued % 100 > 12) | (times % 100 > 12)
        long = np.minimum(issued, times) // 100 == calendar.week_53 // 100
        leads = leads - years * np.where(weekly, 48, 88) + np.sign(years) * long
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
    # Whether the times have all been midnights, and the issues first days of a month.
    midnight: bool = True
    issued_on_firsts: bool = True
    # What all distances from issue to time are multiples of: in microseconds, and in months.
    lead_grain: int = 0
    lead_months: int = 0
    # The latest time like 202053.
    week_53: float = 0.0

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

    def stretches(self, issued: Any, times: Any, evidence: Flags) -> list[tuple[slice, "Calendar"]]:
        """Runs of whole issues, each with the calendar as it then stood.

        Rows are in order of issue, and within it the `evidence` comes first, in order of time.
        """
        rows = np.r_[np.flatnonzero(evidence), len(times)]
        found, start = [(slice(0, rows[0]), self)], rows[0]
        for stop, facts in self._stretches(issued[evidence], times[evidence]):
            found.append((slice(start, start := rows[stop]), replace(self, **facts)))
        return found

    def after(self, times: Any) -> "Calendar":
        """Having seen these times, in order, and nothing of their issues."""
        return self.stretches(np.zeros_like(times), times, np.ones(len(times), bool))[-1][1]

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
            (day, last), (day_before, last_before) = in_month(days), in_month(days_before)
            holds = {
                "weekly": ((days - days_before) % 7 == 0) & ((gaps == 0) | (gaps > DAY)),
                "monthly": (day == day_before) | (last & last_before),
                "on_weekdays": (days + 3) % 7 < 5,
                "midnight": times % DAY == 0,
                "issued_on_firsts": (issued % DAY == 0) & (in_month(issued // DAY)[0] == 0),
            }
            facts |= {n: np.logical_and.accumulate(x) & getattr(self, n) for n, x in holds.items()}
            jumps = ((days + 3) % 7 == 0) & (days - days_before == 3)
            facts["skipped_weekend"] = np.logical_or.accumulate(jumps) | self.skipped_weekend
            leads = {"lead_grain": times - issued, "lead_months": _months(times) - _months(issued)}
            facts |= {n: np.gcd.accumulate(np.gcd(x, getattr(self, n))) for n, x in leads.items()}
        elif self.kind == "numbers":
            long = np.maximum(
                *(x * (yearly.are_yearly(x) & (x % 100 == 53)) for x in (issued, times))
            )
            facts["week_53"] = np.maximum.accumulate(np.maximum(long, self.week_53))
        ends = np.flatnonzero(np.r_[issued[1:] != issued[:-1], True])
        news = np.any([values[ends[1:]] != values[ends[:-1]] for values in facts.values()], axis=0)
        facts["last_time"] = times
        opening = {"opening": (issued[-1].item(), openings[-1].item())}
        return [
            (end + 1, {name: values[end].item() for name, values in facts.items()} | opening)
            for end in ends[np.r_[news, True]].tolist()
        ]

    def matched(self, issued: Any, times: Any) -> tuple["Calendar", NDArray[np.uint32]]:
        """The number of each row's horizon, at the step as it stands."""
        firsts, known = list(self.firsts), {}
        if firsts:
            counted = _counted(self, *np.array(firsts, times.dtype).T).tolist()
            known = {count: number for number, count in reversed(list(enumerate(counted)))}
        counts, rows, codes = np.unique(
            _counted(self, issued, times), return_index=True, return_inverse=True
        )
        numbers = np.zeros(len(counts), np.uint32)
        for code in np.argsort(rows).tolist():
            numbers[code] = known.get(counts[code], len(firsts))
            if numbers[code] == len(firsts):
                firsts.append((issued[rows[code]].item(), times[rows[code]].item()))
        return replace(self, firsts=tuple(firsts)), numbers[codes]

    def unfinished(self, issued: Keys, *, ending: bool, finer: bool) -> Keys:
        """How long before each issue a time must be for its period to have ended.

        An issue that is stamped like the times is made at the end of its own period, unless it is
        written in a `finer` unit. With `ending`, times stamp the ends of their hours.
        """
        none, step = np.zeros(len(issued), np.int64), self.step
        if not self.kind.startswith("dates") or self.last_time is None:
            return none
        if isinstance(step, int):
            alike = ending or not self.has_gap or self.lead_grain % step == 0
            return none if alike else (issued - self.last_time) % step + 1
        if not self.midnight:
            return none
        # An issue without a clock is made at the end of its day.
        day, last = issued // DAY + (self.lead_grain % DAY == 0), self.last_time // DAY
        if step == "month" and self.monthly and in_month(np.array([last]))[0][0] == 0:
            span, months = max(round(self.least_gap / (30.4 * DAY)), 1), _months(day * DAY)
            if self.issued_on_firsts and self.lead_months % span == 0 and not finer:
                return none
            months -= (months - _months(np.array([self.last_time]))) % span
            day = months.view("M8[M]").astype("M8[D]").view(np.int64)
        elif step == "week" and (last + 3) % 7 == 0:
            if self.lead_grain % (7 * DAY) == 0 and not finer:
                return none
            day = day - (day + 3) % 7
        # Two hours allow for a change of the clocks.
        return np.asarray(np.maximum(issued - day * DAY + 2 * HOUR, 0))

    def horizons(self, issued: Any, times: Any) -> Horizons:
        """The same rows' horizons as a summary shows them."""
        counts, step = np.empty(len(times), float if self.step == "number" else np.int64), self.step
        for rows in (
            slice(top, top + _ROWS_AT_ONCE) for top in range(0, len(times), _ROWS_AT_ONCE)
        ):
            counts[rows] = _counted(self, issued[rows], times[rows])
        unit = _SHORT_STEPS[step] if isinstance(step, int) else None if step == "number" else step
        for name, months in [("year", 12), ("quarter", 3)] if step == "month" else []:
            if self.least_gap >= 28 * months * DAY and len(np.unique(counts % months)) == 1:
                return Horizons((counts // months).astype(np.int64), name)
        whole = step != "number" or (counts % 1 == 0).all()
        return Horizons(counts.astype(np.int64, copy=False) if whole else counts, unit)


def in_month(days: Keys) -> tuple[Any, Any]:
    """The day of the month, and whether it is the last."""
    dates = days.view("M8[D]")
    month = dates.astype("M8[M]")
    return (dates - month).view(np.int64), (dates + 1).astype("M8[M]") != month


def _months(times: Keys) -> Keys:
    return times.view("M8[us]").astype("M8[M]").view(np.int64)


def expiry(latest: int, kind: str, gap: float) -> int:
    """The key before which a forecast without an outcome is dropped.

    That is a year and 100 steps before the key `latest`, or 400 steps for numbers.
    """
    if kind != "numbers":
        age = max(366 * DAY, 100 * gap) if kind.startswith("dates") else 400 * gap
        return max(latest - int(age), -(2**63))
    return int(keys_of(times_of(np.array([latest]), kind) - 400 * gap)[0])
