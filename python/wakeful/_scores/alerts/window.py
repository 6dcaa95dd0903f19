"""The rows that the checks look at, with one number for each forecast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._scores.record import Record
from wakeful._settings import traits
from wakeful._time.stamps import Keys, keys_of

# A large table is checked in its latest issues: this many forecasts, or up to four times as many
# to reach the fewest issues that tell what is usual.
FORECASTS, _FEWEST_ISSUES = 2**18, 12
_BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class Window:
    """Its rows are in order of issue, series and time."""

    rows: Indices
    series: Indices
    issues: Keys
    # Rows by all the experts of the memory.
    values: Floats
    outcomes: Floats
    awake: Indices
    # The experts' median.
    centre: Floats

    @classmethod
    def of(cls, record: Record, series: Any, slots: Indices, experts: int) -> "Window":
        rows, issues = checked_rows(record), record.table.issues
        values = np.full((len(rows), experts), np.nan)
        step = max(_BLOCK_VALUES // max(record.table.forecasts.values[:1].size, 1), 1)
        for top in range(0, len(rows), step):
            values[top : top + step, slots] = single_values(record, rows[top : top + step])
        keys = rows.astype(np.int64) if issues is None else keys_of(issues[rows])
        return cls(
            rows,
            series[rows],
            keys,
            values,
            record.table.outcomes[rows],
            *_counts_and_medians(values),
        )

    def take(self, which: Flags) -> "Window":
        return self if which.all() else Window(*(x[which] for x in vars(self).values()))


def starts_of(keys: Any) -> Indices:
    """Where each run of equal keys starts."""
    return np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])


def single_values(record: Record, rows: Any, experts: Any = slice(None)) -> Floats:
    """Forecasts as one number each: the mean of its parts, or the expected class."""
    table = record.table
    values = table.forecasts.values[rows, experts]
    if table.forecasts.values.ndim == 3:
        parts = values.shape[-1]
        values = (
            values * np.arange(parts) if traits(record.loss).on_classes else values / parts
        ).sum(-1)
    return values if table.awake is None else np.where(table.awake[rows, experts], values, np.nan)


def checked_rows(record: Record) -> Indices:
    numbers, values = record.issue_numbers, record.table.forecasts.values
    behind = np.cumsum(np.bincount(numbers)[::-1]) * max(values.shape[1], values[:1].size // 8)
    usual, most = np.searchsorted(behind, [FORECASTS, 4 * FORECASTS], "right")
    first = len(behind) - max(usual, min(most, _FEWEST_ISSUES), 1)
    rows = record.steps.rows(np.flatnonzero(record.steps.of(numbers >= first)))
    return np.asarray(rows[np.argsort(numbers[rows], kind="stable")])


def _counts_and_medians(values: Floats) -> tuple[Indices, Floats]:
    awake = np.count_nonzero(~np.isnan(values), axis=1)
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    return awake, ordered[rows, np.maximum(awake - 1, 0) // 2] / 2 + ordered[rows, awake // 2] / 2
