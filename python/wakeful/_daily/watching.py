"""The alerts of a run with a state."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wakeful._daily import entries
from wakeful._daily.book import Book
from wakeful._daily.log import Log
from wakeful._experts.plan import Absent
from wakeful._scores.alerts.found import Alerts
from wakeful._scores.alerts.memory import Memory
from wakeful._scores.alerts.outcomes import Arrived
from wakeful._scores.alerts.watch import Daily, watch
from wakeful._scores.record import Earlier, Record
from wakeful._tables.keys import positions_in
from wakeful._time.stamps import keys_of


def alerts(
    record: Record, absent: Absent | None, memory: Memory, book: Book, log: Log, *, first: bool
) -> Alerts:
    """Also brings the memory up to date."""
    table, arrived = record.table, Arrived(np.zeros((0, 3), np.int64), np.zeros(0))
    if absent is not None:
        series = book.series.enrol(absent.series, len(absent.times))
        ties = absent.issued * (table.issued is None)
        arrived = Arrived(np.c_[series, absent.times, ties], absent.outcomes)
    numbers = book.series.enrol(table.series, len(table)).astype(np.intp)
    daily = Daily(memory, numbers, list(book.series.registry), book.time_kind, arrived, first)
    return replace(watch(record, daily), earlier_keys=partial(_logged_keys, log, book))


def _logged_keys(log: Log, book: Book, earlier: Sequence[Earlier]) -> dict[str, list[Any]]:
    """The keys of the last row that was issued for each outcome, or None if the log lacks it."""
    series = np.array(
        [book.series.registry.get(book.series.known_as(x.series), -1) for x in earlier]
    )
    times, left = keys_of(np.array([x.time for x in earlier])), np.arange(len(earlier))
    keys: dict[str, list[Any]] = {}
    for run in log.newest_first("forecasts") if log.is_there else ():
        run = run.reverse()
        rows = positions_in(
            [run[n].to_numpy() for n in ("series", "time")], [series[left], times[left]]
        )
        for name, column in entries.keys_in(run).items():
            values = keys.setdefault(name, [None] * len(earlier))
            for index, value in zip(left[rows >= 0], column.gather(rows[rows >= 0]), strict=True):
                values[index] = value
        if not len(left := left[rows < 0]):
            break
    return keys
