"""Which issue made each row, and which is the first to know its outcome."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from wakeful._experts.plan import dated_clock, numbered_horizons
from wakeful._experts.tasks import SeriesNumbers
from wakeful._inputs.arrays import Indices
from wakeful._tables.keys import Steps
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import Calendar
from wakeful._time.calendars import Calendars
from wakeful._time.stamps import kind_of


@dataclass(frozen=True)
class Timing:
    """Issues are counted within each group."""

    issue: Indices
    seen: Indices
    # The rows of each group.
    groups: list[Indices]

    @classmethod
    def of(cls, table: ForecastTable, steps: Steps, delay: int) -> "Timing":
        """By the clock that the core was given."""
        issue = (
            np.arange(len(table))
            if steps.closes is None
            else np.cumsum(steps.closes) - steps.closes
        )
        spans = list(pairwise(accumulate(steps.group_sizes or [len(table)], initial=0)))
        seen = issue + 1 + delay
        if table.issued is not None and table.time is not None:
            series = SeriesNumbers().register(table.series and steps.of(table.series), len(table))
            calendars = Calendars((Calendar(kind_of(table.time)),))
            lags = numbered_horizons(calendars, table, steps, series)[2]
            cutoffs, known = dated_clock(table, steps, lags)
            for top, end in spans:
                first = issue[top]
                own = np.maximum.accumulate(cutoffs[first : issue[end - 1] + 1])
                seen[top:end] = first + np.searchsorted(own, known[steps.rows(slice(top, end))])
            seen = np.maximum(seen, issue + 1)
        firsts = np.repeat([issue[top] for top, _ in spans], [end - top for top, end in spans])
        groups = [steps.rows(np.arange(*span)) for span in spans]
        return cls(steps.restore(issue - firsts), steps.restore(seen - firsts), groups)
