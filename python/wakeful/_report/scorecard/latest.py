"""The newest forecasts as a table."""

import numpy as np

from wakeful._inputs.arrays import Indices
from wakeful._report.scorecard.alerts import key_texts
from wakeful._scores.record import Record
from wakeful._summary import SummaryParts, Table, figure

OPEN_ROWS = "Forecasts for the rows without an outcome"
_SHOWN, _VALUES = 10, 7


def forecast_table(record: Record, rows: Indices, title: str) -> Table:
    keys, values = key_texts(record, rows), record.columns()
    if len(values) > _VALUES:
        names = list(values)
        picks = np.linspace(0, len(names) - 1, _VALUES).round().astype(int)
        values = {names[n]: values[names[n]] for n in picks}
        title += f", with {_VALUES} of their {len(names):,} values"
    cells = [*keys.values(), *(list(map(figure, x[rows].tolist())) for x in values.values())]
    headings = [*keys, *(name.replace("_", " ") for name in values)]
    return Table(title, headings, list(zip(*cells, strict=True)), len(keys))


def add_open_rows(summary: SummaryParts, record: Record) -> None:
    rows = record.steps.rows(np.flatnonzero(record.steps.of(np.isnan(record.table.outcomes))))
    if len(rows):
        title = OPEN_ROWS + f" (the last {_SHOWN} of {len(rows):,})" * (len(rows) > _SHOWN)
        summary.tables.append(forecast_table(record, rows[-_SHOWN:], title))
