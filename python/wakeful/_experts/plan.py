"""What the core's loop is told: the order of the rows, and what each issue may know."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import BadValue, Flags, Floats
from wakeful._inputs.labels import Coded
from wakeful._tables.keys import Steps, distinct
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import wall_clock
from wakeful._time.calendars import Calendars
from wakeful._time.stamps import Keys, Stamps, keys_of
from wakeful._wording import option


class Arrivals(NamedTuple):
    """Outcomes for rows that wait. Without `issued`, each is for all of its series and time."""

    series: Any
    times: Keys
    issued: Keys | None
    outcomes: Floats
    known: Keys


@dataclass(frozen=True)
class EarlierOutcomes:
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
    contexts: NDArray[np.uint8] | None = None
    local_times: Keys | None = None
    is_last: bool = False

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


def dated_clock(table: ForecastTable, steps: Steps, lags: Keys) -> tuple[Keys, Keys]:
    """Each issue's cutoff, and when each row's outcome is known. `lags` are by step."""
    assert table.issued is not None and table.time is not None
    times = keys_of(table.time.instants)
    if steps.closes is None:
        return times, times
    ends = np.flatnonzero(steps.closes)
    issues = keys_of(table.issued.instants[steps.rows(ends)])
    if table.known is not None:
        return issues, keys_of(table.known)
    starts = np.r_[0, ends[:-1] + 1]
    own = np.minimum(issues, np.minimum.reduceat(steps.of(times), starts) - 1)
    cutoffs = own.copy()
    for span in _spans(steps, len(table)):
        # What is learned stays learned, so an issue may know no more than a later one may.
        part = cutoffs[slice(*np.searchsorted(ends, [span.start, span.stop]))][::-1]
        np.minimum.accumulate(part, out=part)
    # Several issues in a row that are held back are no jitter between series.
    held = np.flatnonzero((cutoffs < own)[:-1] & (cutoffs < own)[1:] & (np.diff(cutoffs) == 0))
    if len(held) > 2:
        culprit = held[0] + int(np.argmax(own[held[0] :] == cutoffs[held[0]]))
        rows = steps.rows(np.arange(starts[culprit], ends[culprit] + 1))
        problem = (
            "it forecasts a time that was already past for earlier issues, which could then learn "
            "nothing from that time on; leave such rows out, or say when outcomes are known with "
            + option("known_after")
        )
        raise BadValue(int(rows[times[rows].argmin()]), "", problem)
    if table.later_time is not None:
        cutoffs = np.minimum(cutoffs, table.later_time - 1)
    return np.minimum(cutoffs, issues - np.maximum.reduceat(lags, starts)), times


def numbered_horizons(
    calendars: Calendars, table: ForecastTable, steps: Steps, series: Any
) -> tuple[Calendars, Any, Keys]:
    """The calendars after the table, and each step's horizon and lag. Each group has its own."""
    assert table.issued is not None and table.time is not None
    issued, time = steps.of(table.issued), steps.of(table.time)
    if len(table) and table.groups is None:
        return _numbered(calendars, issued, time, series)
    horizons, lags = np.zeros(len(table), np.uint32), np.zeros(len(table), np.int64)
    finest, alike = None, dict[bytes, tuple[Calendars, Any, Keys]]()
    for span in _spans(steps, len(table)) if len(table) else []:
        own = series[span]
        columns = [x[span] for stamps in (issued, time) for x in (stamps.instants, stamps.local)]
        key = b"".join(x.tobytes() for x in [*columns, own - own[0]])
        if key not in alike:
            alike[key] = _numbered(calendars, issued.take(span), time.take(span), own)
            after = alike[key][0]
            is_finer = finest is None or after.main.least_gap < finest.main.least_gap
            finest = after if is_finer else finest
        _, horizons[span], lags[span] = alike[key]
    return finest or calendars, horizons, lags


def _numbered(
    calendars: Calendars, issued: Stamps, time: Stamps, series: Any
) -> tuple[Calendars, Any, Keys]:
    which, evidence = np.zeros(len(time), np.int8), np.ones(len(time), bool)
    if time.dated:
        frequencies, which, evidence = calendars.frequencies.after(
            series, keys_of(issued.instants), wall_clock(time)
        )
        calendars = replace(calendars, frequencies=frequencies)
    kinds = 2 * which + evidence
    firsts, pair_of = distinct([issued, time, kinds if kinds.min() < kinds.max() else None])
    calendars, horizons, lags = calendars.numbered(
        issued.take(firsts), time.take(firsts), which[firsts], evidence[firsts]
    )
    return (
        calendars,
        horizons.take(pair_of),
        lags[pair_of] if lags.any() else np.broadcast_to(lags[0], len(time)),
    )
