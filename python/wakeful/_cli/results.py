"""Giving a combination: its table, its report and its summary."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from wakeful._cli.shared import Job
from wakeful._experts.combination import Combination, record_of
from wakeful._scores.record import Record
from wakeful._summary import Draft, Table, figure


def write(job: Job, result: Combination, summary: Draft) -> None:
    record = record_of(result)
    _add_open_rows(summary, record)
    kinds = ["forecasts", "regret", "weights", *(["bound"] if record.bound else [])]
    pictures = [partial(_plot, result, kind) for kind in kinds] if len(record.table) else []
    job.write(summary, partial(_columns, result), pictures)


def _plot(result: Combination, kind: str, ax: Any) -> Any:
    return result.plot(kind, ax=ax)


def _columns(result: Combination) -> list[pl.Series]:
    frame = result.to_frame()
    frame = (
        frame
        if isinstance(frame, pl.DataFrame)
        else pl.DataFrame(
            {str(name): list(frame[name]) for name in frame.columns}, nan_to_null=True
        )
    )
    numbers = pl.col(pl.Float64)
    return frame.with_columns(pl.when(numbers.is_finite()).then(numbers).name.keep()).get_columns()


def _add_open_rows(summary: Draft, record: Record) -> None:
    table = record.table
    rows = record.steps.rows(np.flatnonzero(np.isnan(record.steps.of(table.outcomes))))
    if not len(rows):
        return
    shown, results = rows[-10:], record.columns()
    keys = {str(name): list(map(str, x)) for name, x in table.origin.take(shown).keys().items()}
    keys = keys or {"": [table.places.of(row) for row in shown.tolist()]}
    columns = keys | {name: list(map(figure, values[shown])) for name, values in results.items()}
    title = "Forecasts for the rows without an outcome"
    if len(shown) < len(rows):
        title += f" (the last {len(shown)} of {len(rows):,})"
    summary.tables.append(Table(title, list(columns), list(zip(*columns.values(), strict=True))))
