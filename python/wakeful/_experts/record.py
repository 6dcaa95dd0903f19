"""The numbers that a combiner's run leaves, in the order of the input."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wakeful import _core
from wakeful._experts.guarantee import Start
from wakeful._experts.rows import Rows, Steps
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Floats


@dataclass(frozen=True)
class Scores:
    """Losses by row, NaN where there is none, and the core's four sums for each expert."""

    combined: Floats
    average: Floats
    expert_rows: Floats
    expert_loss: Floats
    combined_loss: Floats
    average_loss: Floats


@dataclass(frozen=True)
class Record:
    settings: Settings
    rows: Rows
    steps: Steps
    # With both classes, even where the forecasts gave only the second.
    full_predictions: Floats
    offsets: Floats
    intervals: Floats
    # In the order of the steps, for the last of them.
    late_weights: Floats
    scores: Scores | None = None
    # Set only where the bound against an expert, or that against the average, holds.
    start: Start | None = None
    tasks: Any = None
    average_bound: float | None = None

    @classmethod
    def of(cls, settings: Settings, rows: Rows, steps: Steps, results: list[Floats]) -> "Record":
        predictions, offsets, weights, intervals = results
        count, experts, *parts = rows.forecasts.values.shape
        levels = parts if len(settings.loss._specs()) > 1 else []
        parts = parts or ([2] if settings.loss._on_classes else [])
        return cls(
            settings,
            rows,
            steps,
            steps.restore(predictions.reshape(count, *parts)),
            steps.restore(offsets.reshape(count, *levels)),
            steps.restore(intervals.reshape(count, 2)) if settings.interval else intervals,
            weights.reshape(-1 if weights.size else 0, experts, *levels),
        )

    @property
    def predictions(self) -> Floats:
        binary = self.full_predictions.ndim == self.rows.forecasts.values.ndim
        return self.full_predictions[:, 1] if binary else self.full_predictions

    def scored(self, table: _core.Table, losses: str) -> "Record":
        combined, average, sums = table.score(losses, self.full_predictions.reshape(-1))
        return replace(self, scores=Scores(combined, average, *sums.reshape(-1, 4).T))

    def guaranteed(self, start: Start | None, tasks: Any, average_bound: float | None) -> "Record":
        """For the run of a new model. `tasks` numbers each step's series."""
        if start is not None and (self.settings.delay or not self._one_row_at_a_time(start, tasks)):
            start = None
        if self.settings.prior is not None:
            average_bound = None  # the rule's own average is then a weighted one
        if start is not None and tasks is not None:
            tasks = tasks[~np.isnan(self.steps.of(self.rows.outcomes))]
        return replace(
            self, start=start, tasks=tasks if start else None, average_bound=average_bound
        )

    def _one_row_at_a_time(self, start: Start, tasks: Any) -> bool:
        """Whether every row was forecast from all the outcomes that its weights could use."""
        closes = self.steps.closes
        if closes is None or closes.all():
            return True
        if tasks is None or start.shares_tasks:
            return False
        return not (~closes[:-1] & (tasks[1:] == tasks[:-1])).any()

    def bound(self, expert: int, rows: int) -> float | None:
        """On the regret against an expert over the first `rows` rows that have an outcome."""
        if self.start is None:
            return None
        return self.start.bound(len(self.rows.forecasts.labels), expert, self.tasks, rows)
