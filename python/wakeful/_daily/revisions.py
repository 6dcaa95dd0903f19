"""Outcomes that differ from those that the log holds."""

from dataclasses import replace

import numpy as np
import polars as pl

from wakeful._daily.book import Book
from wakeful._daily.log import Log
from wakeful._inputs.clocks import keys_of, times_of
from wakeful._scores.record import Earlier
from wakeful._tables.keys import positions_in
from wakeful._tables.outcomes import picked
from wakeful._tables.table import ForecastTable


def compare(table: ForecastTable, log: Log, book: Book) -> tuple[pl.DataFrame, ForecastTable]:
    """The changed outcomes, with the old value in `before`, and the table with the old values."""
    assert table.time is not None
    rows, found = np.flatnonzero(~np.isnan(table.outcomes)), table.observations
    times = keys_of(table.time.instants)[rows]
    given = times if found is None else np.r_[times, found.times]
    logged = log.outcomes(int(given.min(initial=2**63 - 1)))
    series, moments, ties, before, _ = (column.to_numpy() for column in logged)
    keys = [book.series.find(table.series, len(table))[rows], times, table.ties[rows]]
    now = picked(table.outcomes[rows], positions_in(keys, [series, moments, ties]), before)
    if found is not None:
        now = picked(found.outcomes, found.rows_for_series(moments, book.series.coded(series)), now)
    # Text and single precision do not give back the last digits.
    differs = ~np.isclose(now, before, rtol=2e-7, atol=0)
    if (now != before).any():
        outcomes = table.outcomes.copy()
        outcomes[rows] = picked(before, positions_in([series, moments, ties], keys), outcomes[rows])
        table = replace(table, outcomes=outcomes)
    return logged.with_columns(outcome=now, before=before).filter(differs), table


def described(changed: pl.DataFrame, book: Book) -> list[Earlier]:
    labels, times = list(book.series.registry), times_of(changed["time"].to_numpy(), book.time_kind)
    lines = zip(changed["series"], times, changed["outcome"], changed["before"], strict=True)
    return [Earlier(labels[series], *rest) for series, *rest in lines]
