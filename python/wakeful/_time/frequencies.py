"""Series of different frequencies in one table, each with a calendar of its own."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import Flags, Indices
from wakeful._inputs.ordering import sorted_order, starts_of
from wakeful._time.calendar import DAY, HOUR, Calendar, in_month
from wakeful._time.stamps import Keys

_HOURS, _DAYS, _WEEKS, _MONTHS, _UNEVEN = range(5)
UNJUDGED = -1
_ENOUGH = 3


@dataclass(frozen=True)
class Frequencies:
    """A series is judged once it has had three different times, and then keeps its calendar.

    The first calendar is that of the first regular series, and of all the uneven ones.
    """

    # The frequency of each calendar, and the calendar of each series.
    found: tuple[int, ...] = ()
    members: NDArray[np.int8] = field(default_factory=lambda: np.zeros(0, np.int8))
    # The series that are not judged yet, and their times.
    young: Keys = field(default_factory=lambda: np.zeros((0, 2), np.int64))

    @classmethod
    def sharing(cls, calendar: Calendar, series: int) -> "Frequencies":
        """Of so many series that have had one calendar."""
        ranks = {"day": _DAYS, "weekday": _DAYS, "week": _WEEKS, "month": _MONTHS}
        return cls((ranks.get(str(calendar.step), _HOURS),), np.zeros(series, np.int8))

    def after(self, series: Any, issues: Any, times: Keys) -> tuple["Frequencies", Any, Flags]:
        """Also each row's calendar, and whether the row tells of its step.

        Rows are in order of `issues`, and their times are on the wall clock.
        """
        more = max(int(series.max(initial=0)) + 1 - len(self.members), 0)
        members = np.pad(self.members, (0, more), constant_values=UNJUDGED)
        found, young, start = list(self.found), self.young, 0
        since = np.full(len(members), -1, np.int64)
        founded = -1 if found else np.inf
        # Most series are judged in their first issues, so the later rows are seldom sorted.
        while start < len(series) and (members < 0).any():
            stop = int(np.searchsorted(issues, issues[min(2 * start, len(series) - 1)], "right"))
            rows, start = start + np.flatnonzero(members[series[start:stop]] < 0), stop
            if not len(rows):
                continue
            before = *young.T, np.full(len(young), -1)
            seen = (
                np.r_[x, now[rows]] for x, now in zip(before, (series, times, issues), strict=True)
            )
            judged, when, ranks, young = _judged(*seen)
            for rank in dict.fromkeys(ranks[np.lexsort([ranks, when])].tolist()):
                if rank not in (*found, _UNEVEN):
                    founded = min(founded, when[ranks == rank].min())
                    found.append(rank)
            calendars = np.array([found.index(r) if r in found else 0 for r in range(_UNEVEN + 1)])
            members[judged], since[judged] = calendars[ranks], when
        which, early = members[series], slice(np.searchsorted(issues, since.max(initial=-1)))
        which[early][issues[early] < since[series[early]]] = UNJUDGED
        evidence = (which >= 0) | (issues < founded)
        return (
            replace(self, found=tuple(found), members=members, young=young),
            np.maximum(which, 0),
            evidence,
        )


def _judged(owner: Keys, times: Keys, issues: Keys) -> tuple[Indices, Keys, Keys, Keys]:
    """Of rows of series, time and issue: the series that have enough times, the issue by which
    they had them and their frequencies; and the other series with their times."""
    order = sorted_order([owner, times, issues])
    owner, times = owner[order], times[order]
    first = np.r_[True, (owner[1:] != owner[:-1]) | (times[1:] != times[:-1])]
    owner, times, issues = owner[first], times[first], issues[order[first]]
    starts = starts_of(owner)
    series, counts = owner[starts], np.diff(starts, append=len(owner))
    enough, by_issue = counts >= _ENOUGH, issues[sorted_order([owner, issues])]
    when = np.where(enough, by_issue[np.minimum(starts + _ENOUGH - 1, len(owner) - 1)], -2)
    few, counted = np.repeat(~enough, counts), issues <= np.repeat(when, counts)
    young, owner, times = np.c_[owner[few], times[few]], owner[counted], times[counted]
    if not len(owner):
        return series[:0], when[:0], when[:0], young
    within = np.flatnonzero(owner[1:] == owner[:-1])
    firsts = np.searchsorted(owner[within], series[enough])
    gaps = np.diff(times)[within]
    least, most = np.minimum.reduceat(gaps, firsts), np.maximum.reduceat(gaps, firsts)
    if (monthly := least >= 28 * HOUR).any():
        day, last = in_month(times // DAY)
        aligned = ((day[1:] == day[:-1]) | (last[1:] & last[:-1]))[within]
        monthly = np.logical_and.reduceat(aligned, firsts)
    cases = [
        least < 20 * HOUR,
        least < 28 * HOUR,
        monthly,
        (least == most) & (least % (7 * DAY) == 0),
    ]
    return (
        series[enough],
        when[enough],
        np.select(cases, [_HOURS, _DAYS, _MONTHS, _WEEKS], _UNEVEN),
        young,
    )
