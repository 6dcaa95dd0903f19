"""The rows that say what the forecast is now."""

import numpy as np

from wakeful._inputs.arrays import Indices
from wakeful._inputs.labels import Coded
from wakeful._scores.record import Record
from wakeful._tables.keys import distinct


def latest_rows(record: Record, rows: Indices) -> Indices:
    """Of these rows, those of their last issue.

    Without issue times they are all the rows after the last outcome, if there are any.
    """
    numbers = record.issue_numbers[rows]
    first = numbers.max(initial=0, where=record.issued_rows[rows])
    if record.table.issued is None:
        first = min(
            first, numbers.max(initial=-1, where=~np.isnan(record.table.outcomes[rows])) + 1
        )
    return np.asarray(rows[numbers >= first])


def last_for_each_time(record: Record, rows: Indices) -> Indices:
    """Of one series' rows, the last that was issued for each time, in order of time."""
    if record.table.issued is None or record.table.time is None:
        return rows
    times = record.table.time.instants[rows]
    order = np.lexsort([record.issue_numbers[rows], times])
    return rows[order[np.r_[times[order][1:] != times[order][:-1], True]]]


def separate_series(record: Record) -> list[Coded]:
    """The columns that tell lines apart. Series that never share a time, like hours, make one."""
    table = record.table
    series = table.series
    if series is not None and table.time is not None and len(series.labels) > 1:
        times = distinct([table.groups, table.time])[0]
        # They take turns, and do not follow one another.
        turns = np.diff(series.codes[times[np.argsort(table.time.instants[times], kind="stable")]])
        shared = len(distinct([table.groups, table.time, series])[0]) > len(times)
        series = series if shared or 2 * np.count_nonzero(turns) < len(turns) else None
    return [column for column in (series, table.groups) if column is not None]
