"""Outcomes that differ from those that the log holds."""

from dataclasses import replace

import numpy as np
import polars as pl

from wakeful._daily.book import Book
from wakeful._daily.entries import Observations
from wakeful._daily.log import Log
from wakeful._scores.record import Earlier
from wakeful._tables.keys import picked, positions_in
from wakeful._tables.table import ForecastTable
from wakeful._time.stamps import keys_of, times_of


def compare(
    table: ForecastTable, found: Observations | None, log: Log, book: Book, revise: bool
) -> tuple[pl.DataFrame, ForecastTable]:
    """The changed outcomes, with the old value in `before`, and the table as it is learned."""
    assert table.time is not None
    times = keys_of(table.time.instants)
    since = min(int(x.min(initial=2**63 - 1)) for x in [times, *([found.times] if found else [])])
    logged = log.outcomes(since)
    series, moments, ties, before, known = (column.to_numpy() for column in logged)
    keys, rows = (
        [book.series.find(table.series, len(table)), times, table.ties],
        np.flatnonzero(~np.isnan(table.outcomes)),
    )
    now = picked(
        table.outcomes[rows],
        positions_in([key[rows] for key in keys], [series, moments, ties]),
        before,
    )
    if found is not None:
        now = picked(found.outcomes, found.rows_for_series(moments, book.series.coded(series)), now)
    # Text and single precision do not give back the last digits.
    differs = ~np.isclose(now, before, rtol=2e-7, atol=0)
    changed = logged.with_columns(outcome=now, before=before).filter(differs)

    # An outcome that an earlier run gave also serves a row that is issued for it only now.
    entries = positions_in([series, moments, ties], keys)
    if table.known is not None:
        earlier = np.where(np.isnan(table.outcomes), entries, -1)
        table = replace(table, known=picked(times_of(known, book.time_kind), earlier, table.known))
    outcomes = picked(np.where(differs & revise, now, before), entries, table.outcomes)
    if not np.array_equal(outcomes, table.outcomes, equal_nan=True):
        table = replace(table, outcomes=outcomes, origin=replace(table.origin, has_target=False))
    return changed, table


def described(changed: pl.DataFrame, book: Book) -> list[Earlier]:
    labels, times = list(book.series.registry), times_of(changed["time"].to_numpy(), book.time_kind)
    lines = zip(changed["series"], times, changed["outcome"], changed["before"], strict=True)
    return [Earlier(labels[series], *rest) for series, *rest in lines]
