"""What the core's loop is told: the order of the rows, and what each issue may know."""

import warnings
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from wakeful._inputs.arrays import Flags, Floats
from wakeful._inputs.clocks import Calendar, Keys, ends_of, keys_of
from wakeful._inputs.labels import Coded
from wakeful._tables.keys import Steps, distinct
from wakeful._tables.table import ForecastTable


class Arrivals(NamedTuple):
    """Outcomes for rows that wait. Without `issued`, each is for all of its series and time."""

    series: Any
    times: Keys
    issued: Keys | None
    outcomes: Floats
    known: Keys


@dataclass(frozen=True)
class Absent:
    """Outcomes for rows that wait and are not in the table."""

    series: Coded
    times: Keys
    issued: Keys
    outcomes: Floats
    known: Keys


@dataclass(frozen=True)
class Ticks:
    """A clock that counts times, for a table whose rows without an outcome are to be kept."""

    # For each row, the tick at which it is issued, and that at which its outcome is known.
    cutoffs: Keys
    known: Keys
    # The model is left at this tick.
    settle: int


@dataclass(frozen=True)
class Plan:
    """The core's `Plan`, which says what each field means."""

    tasks: Any = None
    learn: bool = True
    order: Any = None
    closes: Flags | None = None
    cells: Any = None
    groups: list[int] | None = None
    clock: tuple[Keys, Keys] | None = None
    settle: int = 0
    ranks: Any = None
    keys: tuple[Keys, Keys] | None = None
    arrivals: Arrivals | None = None

    def only(self, steps: Flags) -> "Plan":
        """Without the other steps, and the issues that have none left."""
        assert self.closes is not None and self.clock is not None
        issue_of: Any = (np.cumsum(self.closes) - self.closes)[steps]
        closes = np.r_[issue_of[1:] != issue_of[:-1], True][: len(issue_of)]
        order = np.arange(len(steps), dtype=np.uintp) if self.order is None else self.order
        clock = self.clock[0][issue_of[closes]], self.clock[1]
        return replace(
            self, order=order[steps], closes=closes, tasks=self.tasks[steps], clock=clock
        )


def _spans(steps: Steps, rows: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(steps.group_sizes or [rows], initial=0))]


def dated_clock(table: ForecastTable, steps: Steps) -> tuple[Keys, Keys]:
    """Each issue's cutoff, and when each row's outcome is known."""
    assert table.issued is not None and table.time is not None
    times = keys_of(table.time.instants)
    if steps.closes is None:
        return times, times
    ends = np.flatnonzero(steps.closes)
    cutoffs = keys_of(table.issued.instants[steps.rows(ends)])
    if table.known is not None:
        return cutoffs, keys_of(table.known)
    earliest = np.minimum.reduceat(steps.of(times), np.r_[0, ends[:-1] + 1])
    cutoffs = np.minimum(cutoffs, earliest - 1)
    own = cutoffs.copy()
    for span in _spans(steps, len(table)):
        # What is learned stays learned, so an issue may know no more than a later one may.
        part = cutoffs[slice(*np.searchsorted(ends, [span.start, span.stop]))][::-1]
        np.minimum.accumulate(part, out=part)
    # More than one issue in a row that is held back is no jitter between series.
    if (
        len(
            held := np.flatnonzero(
                (cutoffs < own)[:-1] & (cutoffs < own)[1:] & (np.diff(cutoffs) == 0)
            )
        )
        > 2
    ):
        culprit = held[0] + int(np.argmax(own[held[0] :] == cutoffs[held[0]]))
        rows = steps.rows(np.arange(ends[culprit - 1] + 1, ends[culprit] + 1))
        warnings.warn(
            f"{table.places.of(rows[times[rows].argmin()])} forecasts a time that was already past "
            "for earlier issues, which then learn nothing from that time on; leave such rows out, "
            "or say when outcomes are known with known_after=",
            stacklevel=1,
        )
    return cutoffs, times


def numbered_horizons(
    calendar: Calendar, table: ForecastTable, steps: Steps
) -> tuple[Calendar, Any]:
    """The calendar after the table, and each step's horizon. Each group has its own calendar."""
    assert table.issued is not None and table.time is not None
    firsts, pair_of = distinct([table.groups, table.issued, table.time])
    issued, time = table.issued.take(firsts), table.time.take(firsts)
    groups = np.zeros(len(firsts), np.intp) if table.groups is None else table.groups.codes[firsts]
    order = np.lexsort([time.instants, issued.instants, groups])
    starts, ends = ends_of(issued, time)
    numbers, finest = np.zeros(len(firsts), np.uint32), None
    for pairs in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        seen, numbers[pairs] = calendar.numbered(starts[pairs], ends[pairs])
        finest = seen if finest is None or seen.least_gap < finest.least_gap else finest
    return finest or calendar, steps.of(numbers[pair_of])
