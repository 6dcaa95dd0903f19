"""What each expert adds: the loss of the same model, run from the start without it."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from wakeful import _progress
from wakeful._inputs.arrays import Floats
from wakeful._scores.measure import Measure, change
from wakeful._scores.record import Record
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.table import ForecastTable


def contributions(record: Record, table: ForecastTable, *, progress: bool) -> Floats:
    """For each expert, the relative rise in loss without it, on the rows that both runs score.

    `table` is the record's, or a part of it. A figure is NaN if there are no such rows.
    """
    experts, measure = len(table.forecasts.labels), Measure.of(record.loss)
    changes = np.full(experts, np.nan)
    with _progress.tracked(progress, experts, "experts", kept=False) as bar:
        if experts < 2 or np.isnan(table.outcomes).all():
            return changes
        pool = ThreadPoolExecutor(_threads())
        try:
            # The record's own model may have learned from earlier tables, so it is no fair match.
            whole = pool.submit(_losses, record, table)
            for expert, without in enumerate(
                pool.map(partial(_losses_without, record, table), range(experts))
            ):
                if (shared := ~np.isnan(whole.result()) & ~np.isnan(without)).any():
                    with np.errstate(over="ignore"):
                        means = without[shared].mean(), whole.result()[shared].mean()
                    changes[expert] = change(*map(measure, means))
                if bar is not None:
                    bar(expert + 1)
        finally:
            pool.shutdown(cancel_futures=True)
    return changes


def _threads() -> int:
    """As many as the core uses."""
    if (asked := os.environ.get("RAYON_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _losses(record: Record, table: ForecastTable) -> Floats:
    assert record.refit is not None
    return record.refit(table, False).scores.combined


def _losses_without(record: Record, table: ForecastTable, expert: int) -> Floats:
    names = table.forecasts.names
    others = Forecasts(
        np.ascontiguousarray(np.delete(table.forecasts.values, expert, axis=1)),
        names and names[:expert] + names[expert + 1 :],
    )
    awake = None if table.awake is None else np.ascontiguousarray(np.delete(table.awake, expert, 1))
    try:
        return _losses(record, replace(table, forecasts=others, awake=awake))
    except ValueError:
        # Settings that count the experts, such as a prior by position, keep its seat: it sleeps.
        values = table.forecasts.values.copy()
        values[:, expert] = np.nan
        return _losses(record, replace(table, forecasts=Forecasts(values, names)))
