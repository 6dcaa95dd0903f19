"""The rows that the checks look at, with one number for each forecast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.ordering import sorted_order
from wakeful._scores.record import Record
from wakeful._settings import traits
from wakeful._time.stamps import Keys, keys_of

# A large table is checked in its latest issues: this many forecasts, or up to four times as many
# to reach the fewest issues that tell what is usual.
FORECASTS, _FEWEST_ISSUES = 2**18, 12
BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class Window:
    """Its rows are in order of issue, series and time."""

    steps: Indices
    rows: Indices
    series: Indices
    issues: Keys
    # Rows by all the experts of the memory.
    values: Floats
    outcomes: Floats
    awake: Indices

    @classmethod
    def of(cls, record: Record, series: Any, slots: Indices, experts: int) -> "Window":
        steps, issues = checked_steps(record), record.table.issues
        rows = record.steps.rows(steps)
        # By columns, since the checks sum each expert's over an issue.
        values = np.full((len(rows), experts), np.nan, order="F")
        step = max(BLOCK_VALUES // max(record.table.forecasts.values[:1].size, 1), 1)
        for top in range(0, len(rows), step):
            values[top : top + step, slots] = single_values(record, rows[top : top + step])
        keys = rows.astype(np.int64) if issues is None else keys_of(issues[rows])
        return cls(
            steps,
            rows,
            series[rows],
            keys,
            values,
            record.table.outcomes[rows],
            np.count_nonzero(~np.isnan(values), axis=1),
        )

    def take(self, which: Flags) -> "Window":
        return self if which.all() else Window(*(x[which] for x in vars(self).values()))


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


def checked_steps(record: Record) -> Indices:
    """In order of issue."""
    numbers, values, steps = record.issue_numbers, record.table.forecasts.values, record.steps
    in_order = record.table.groups is None and steps.closes is not None
    rows = np.cumsum((steps.issue_sizes() if in_order else np.bincount(numbers))[::-1])
    behind = rows * max(values.shape[1], values[:1].size // 8)
    usual, most = np.searchsorted(behind, [FORECASTS, 4 * FORECASTS], "right")
    issues = max(usual, min(most, _FEWEST_ISSUES), 1)
    if in_order:
        return np.arange(len(numbers) - rows[:issues].max(initial=0), len(numbers))
    checked = np.flatnonzero(steps.of(numbers >= len(behind) - issues))
    return checked[sorted_order([numbers[steps.rows(checked)]])]


def medians(values: Floats) -> Floats:
    awake = np.count_nonzero(~np.isnan(values), axis=1)
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    lower: Floats = ordered[rows, np.maximum(awake - 1, 0) // 2]
    upper: Floats = ordered[rows, awake // 2]
    return lower / 2 + upper / 2
