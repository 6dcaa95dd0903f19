"""The numbers that a combiner's run leaves, in the order of the input."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.ordering import unique
from wakeful._settings import Loss, traits
from wakeful._tables.forecasts import loss_table
from wakeful._tables.keys import Steps
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import Horizons


@dataclass(frozen=True)
class Scores:
    # Losses by row, NaN where there is none.
    combined: Floats
    average: Floats
    median: Floats
    # For each expert, sums over the scored rows on which it was awake.
    expert_rows: Floats
    expert_loss: Floats
    combined_loss: Floats
    average_loss: Floats
    median_loss: Floats

    @classmethod
    def of(
        cls,
        table: ForecastTable,
        loss: Loss,
        predictions: Floats,
        limits: tuple[float | None, float | None] | None = None,
    ) -> "Scores":
        """The average and the median are sorted and held within `limits`, as predictions are."""
        low, high = limits or (None, None)
        ends = -np.inf if low is None else low, np.inf if high is None else high
        core, specs = loss_table(table.forecasts.values, table.outcomes, table.awake, loss)
        by_row, sums = core.score(specs, np.ascontiguousarray(predictions).reshape(-1), ends)
        return cls(*by_row.reshape(3, -1), *sums.reshape(-1, 5).T)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.combined)))

    @cached_property
    def totals(self) -> list[float]:
        """Those of the combination, the average and the median."""
        scored: Any = self.count == len(self.combined) or ~np.isnan(self.combined)
        with np.errstate(over="ignore"):
            return [float(x.sum(where=scored)) for x in (self.combined, self.average, self.median)]

    def hardest_expert(self) -> tuple[int, float]:
        """The expert against which the regret is largest, and that regret."""
        with np.errstate(invalid="ignore"):
            regrets = self.combined_loss - self.expert_loss
        regrets[np.isnan(regrets) | (self.expert_rows == 0)] = -np.inf
        return int(regrets.argmax()), float(regrets.max())


class ExpertSums(NamedTuple):
    """For each expert, over the scored rows on which it was awake."""

    labels: Sequence[Hashable]
    rows: Floats
    own: Floats
    combined: Floats
    average: Floats

    @classmethod
    def of(cls, record: "Record") -> "ExpertSums":
        scores = record.scores
        sums = scores.expert_rows, scores.expert_loss, scores.combined_loss, scores.average_loss
        return cls(record.table.forecasts.labels, *sums)


class Earlier(NamedTuple):
    """An outcome that belongs to an earlier run's row. The time is an instant, or a number."""

    series: Hashable
    time: Any
    value: float = np.nan
    # What had been learned in its place, if it has changed.
    before: float = np.nan


def _no_rows(*shape: int) -> Any:
    return field(default_factory=lambda: np.zeros((0, *shape), np.intp))


@dataclass(frozen=True)
class Events:
    """What happened in a run besides forecasting. Arrays hold rows of the record's table."""

    # A row and a column. A wild forecast has no weight, unless all of its row are wild.
    wild_forecasts: Indices = _no_rows(2)
    wild_outcomes: Indices = _no_rows()
    earlier_wild_outcomes: Sequence[Earlier] = ()
    # Rows that an earlier run issued, and those of them that now came with other forecasts and
    # their outcome. The record has what was issued.
    recalled: Indices = _no_rows()
    changed: Indices = _no_rows()
    earlier_changed: Sequence[Earlier] = ()
    # Rows that came after a later issue, and were forecast from what was known at their own.
    backfilled: Indices = _no_rows()
    # Outcomes that differ from those learned, and whether the model was rebuilt with them.
    revised: Sequence[Earlier] = ()
    replayed: bool = False
    # Counts of rows: forecast after later outcomes had been learned; left out as finished; dropped
    # after waiting too long; and earlier runs' rows, absent here, that got their outcome.
    late: int = 0
    learned_before: int = 0
    expired: int = 0
    arrived: int = 0
    # New outcomes for which the state has no row.
    waiting: int = 0


class Running(NamedTuple):
    """The mean losses of the combination, the average and the median, over some issues."""

    issues: int
    rows: int
    means: Sequence[float]


@dataclass(frozen=True)
class Plan:
    """What a hierarchy, totals and overrides added to a run."""

    # The run itself. It lacks the rows of the aggregates that nobody forecasts, which come last.
    base: "Record"
    # The forecasts before overrides.
    combined: Floats
    # No columns; or the total so far in each issue, and then its interval and quantiles.
    totals: Floats
    # With a hierarchy, the rows of its aggregates.
    aggregates: Flags | None
    # The outcomes of the totals over two horizons or more.
    total_outcomes: Callable[[], Floats]
    # How many overrides came to a state after their outcome, and were not used.
    late_overrides: int = 0


@dataclass(frozen=True)
class Record:
    table: ForecastTable
    loss: Loss
    interval: float | None
    levels: Sequence[float] | None
    steps: Steps
    # With both classes, even where the forecasts gave only the second.
    full_predictions: Floats
    offsets: Floats
    # The interval's ends, and then the quantiles at `levels`.
    calibrated: Floats
    # Steps by experts by the core's weight vectors, for the last of the steps.
    last_weights: Floats
    scores: Scores
    events: Events = field(default_factory=Events)
    # Only with issue times.
    count_horizons: Callable[[], Horizons] | None = None
    # Runs a new model of the same settings on a table, keeping all weights if asked.
    refit: Callable[[ForecastTable, bool], "Record"] | None = None
    # On the regret against an expert over the first so many rows with an outcome, where one holds.
    bound: Callable[[int, int], float] | None = None
    average_bound: float | None = None
    # With a state: the accuracy of its last few issues and of all; and whether this is all of it.
    running: Sequence[Running] = ()
    is_history: bool = False
    # Whether the rule judged what is wild, so that `events` has it.
    screened: bool = False
    # With a plan, `scores` are those of the forecasts before overrides.
    plan: Plan | None = None

    @property
    def base(self) -> "Record":
        """The run that learned the weights."""
        return self if self.plan is None else self.plan.base

    @property
    def combined(self) -> Floats:
        """The predictions before overrides."""
        return self.predictions if self.plan is None else self.plan.combined

    @cached_property
    def losses(self) -> Floats:
        """Those of what was issued."""
        if self.table.overrides is None:
            return self.scores.combined
        return Scores.of(self.table, self.loss, self.full_predictions).combined

    @property
    def predictions(self) -> Floats:
        binary = self.full_predictions.ndim == self.table.forecasts.values.ndim
        return self.full_predictions[:, 1] if binary else self.full_predictions

    @property
    def issued_rows(self) -> Any:
        """Whether each row got a forecast."""
        return ~np.isnan(self.offsets if self.offsets.ndim == 1 else self.offsets[:, 0])

    @property
    def intervals(self) -> Floats | None:
        return None if self.interval is None else self.calibrated[:, :2]

    @property
    def quantiles(self) -> Floats | None:
        return None if self.levels is None else self.calibrated[:, -len(self.levels) :]

    @cached_property
    def weights(self) -> Floats:
        """Rows by experts, and by levels if there are several. A large run works them out again."""
        if self.plan is not None:
            added = len(self.table) - len(self.base.table)
            return np.pad(self.base.weights, [(0, added), (0, 0)], constant_values=np.nan)
        weights = self.last_weights
        if len(weights) < len(self.table):
            assert self.refit is not None
            weights = self.refit(self.table, True).last_weights
        weights, levels = self.steps.restore(weights), len(traits(self.loss).specs)
        if levels == 1:
            return weights[:, :, 0]
        return (
            weights
            if weights.shape[2] > 1
            else np.broadcast_to(weights, (*weights.shape[:2], levels))
        )

    @cached_property
    def horizons(self) -> Horizons | None:
        return None if self.count_horizons is None else self.count_horizons()

    @cached_property
    def issue_numbers(self) -> Indices:
        """For each row, the rank of its issue. Independent groups share their issues."""
        if (issues := self.table.issues) is None or not len(issues):
            return np.arange(len(self.table))
        if self.table.groups is not None or self.steps.closes is None:
            return np.searchsorted(unique(issues), issues)
        sizes = self.steps.issue_sizes()
        kind = np.int16 if len(sizes) < 2**14 else np.int32
        return self.steps.restore(np.repeat(np.arange(len(sizes), dtype=kind), sizes))

    def columns(self) -> dict[str, Floats]:
        """What was issued, under the names that it has in a frame."""
        width = self.predictions.shape[1] if self.predictions.ndim == 2 else None
        values = [*(self.predictions.T if width else [self.predictions])]
        values += [
            x for part in (self.quantiles, self.intervals) if part is not None for x in part.T
        ]
        if cumulative := self.plan is not None and self.plan.totals.shape[1] > 0:
            assert self.plan is not None
            total, *others = self.plan.totals.T
            ends = 2 * (self.interval is not None)
            values += [total, *others[ends:], *others[:ends]]
        names = column_names(self.loss, width, self.levels, self.interval, cumulative)
        return dict(zip(names, values, strict=True))


def column_names(
    loss: Loss,
    width: int | None,
    levels: Sequence[float] | None,
    interval: float | None,
    cumulative: bool = False,
) -> list[str]:
    """`width` is the number of values in a forecast, if it has parts."""
    names = ["prediction"]
    if width is not None:
        names = [f"prediction_{x:.12g}" for x in traits(loss).parts or range(width)]
    shown, ends = [f"{x:.12g}" for x in levels or ()], ["lower", "upper"] * bool(interval)
    totals = ["cumulative", *(f"cumulative_{x}" for x in [*shown, *ends])] * cumulative
    return names + [f"quantile_{x}" for x in shown] + ends + totals
