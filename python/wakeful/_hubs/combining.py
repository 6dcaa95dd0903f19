"""Running the groups, and making what they issue into what a hub takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wakeful._experts.engine import Engine
from wakeful._experts.replay import with_versions
from wakeful._experts.settings import Settings
from wakeful._hubs.columns import MODEL, OUTPUT, ROUND, ROW, TASK, WEIGHT
from wakeful._hubs.config import CHANCES, POINTS, Config
from wakeful._hubs.groups import Group
from wakeful._hubs.layout import scaled
from wakeful._hubs.outcomes import Outcomes
from wakeful._hubs.shares import Shares
from wakeful._hubs.spelling import number_of
from wakeful._inputs.arrays import Floats, Indices
from wakeful._scores.record import Record, Scores
from wakeful._tables import versions
from wakeful._tables.frames import Tables, table_of
from wakeful._tables.table import ForecastTable


@dataclass(frozen=True)
class Part:
    """One output type of one target, and the run that its last round comes from."""

    group: Group
    outcomes: Outcomes
    shares: Shares | None
    log: bool
    tables: Tables
    settings: Settings
    # Whether any outcome has several versions, so that the run's earlier rounds knew too much.
    revised: bool
    run: Record

    @classmethod
    def of(
        cls,
        group: Group,
        outcomes: Outcomes,
        shares: Shares | None,
        log: bool,
        tables: Tables,
        progress: bool,
    ) -> "Part":
        output, limits = group.output, None
        log = log and output.kind not in CHANCES
        if output.kind not in CHANCES:
            limits = output.low, output.high
            if log:
                limits = (
                    math.log1p(output.low) if output.low > -1 else -math.inf,
                    math.log1p(output.high),
                )
        settings = Settings.checked(loss=tables.form.loss, limits=limits)
        known, revised = tables.outcomes, versions.are_several(tables.outcomes)
        if revised:
            known = known.filter(pl.col("known") <= tables.forecasts["issued"][-1])
        run = Engine(settings).play(
            _table(tables, known), progress=progress, all_weights=False, lasting=False
        )
        return cls(group, outcomes, shares, log, tables, settings, revised, run)

    def backtest(self, progress: bool) -> Record:
        """Every round as it would have been issued, scored on the latest outcomes."""
        if not self.revised:
            return self.run
        table = _table(self.tables, self.tables.outcomes)
        return with_versions(self.settings, self.tables, table, progress)

    def weights(self) -> pl.DataFrame:
        """TASK, MODEL and WEIGHT for each forecast of the last round."""
        group, rows = self.group, np.arange(len(self.group.tasks))[self.group.newest]
        weights = np.empty((len(rows), len(group.models)))
        weights[self.run.steps.rows(rows) - rows[0]] = self.run.last_weights[-len(rows) :].mean(2)
        tasks, models = np.nonzero(~np.isnan(group.values[group.newest, :, 0]))
        return pl.DataFrame(
            [
                group.tasks[TASK].gather(rows[tasks]),
                pl.Series(MODEL, group.models).gather(models),
                pl.Series(WEIGHT, weights[tasks, models]),
            ]
        )


def _table(tables: Tables, outcomes: pl.DataFrame) -> ForecastTable:
    # To the alerts, the rows of one series and time are still of one outcome.
    return replace(table_of(tables, outcomes), ties=None)


def submitted(config: Config, parts: Sequence[Part], records: Sequence[Record]) -> list[Floats]:
    """Each part's rows by ids, as a submission has them."""
    made = [_valid(config, part, record) for part, record in zip(parts, records, strict=True)]
    for median, values in zip(parts, made, strict=True):
        for other, quantiles in zip(parts, made, strict=True):
            rows, theirs = medians_with_quantiles(config, median.group, other.group)
            if len(rows):
                levels = np.array(list(map(number_of, other.group.output.ids)))
                low = quantiles[theirs][:, levels <= 0.5].max(axis=1, initial=-np.inf)
                high = quantiles[theirs][:, levels >= 0.5].min(axis=1, initial=np.inf)
                values[rows, 0] = np.clip(values[rows, 0], low, high)
                values[:] = within_limits(config, median.group.tasks, values)
    return made


def medians_with_quantiles(config: Config, one: Group, other: Group) -> tuple[Indices, Indices]:
    """The rows of a median, and those of the same tasks' quantiles, with which it must agree."""
    if (one.output.kind, other.output.kind, one.output.target) != (
        "median",
        "quantile",
        other.output.target,
    ):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    pairs = one.tasks.join(other.tasks, [ROUND, *config.columns], nulls_equal=True)
    return pairs[ROW].to_numpy(), pairs[f"{ROW}_right"].to_numpy()


def _valid(config: Config, part: Part, record: Record) -> Floats:
    output, tasks = part.group.output, part.group.tasks
    values = record.full_predictions.reshape(len(tasks), -1)[:, : len(output.ids)]
    if output.kind == "pmf":
        values = values / values.sum(axis=1, keepdims=True)
    else:
        values = np.maximum.accumulate(np.expm1(values) if part.log else values, axis=1)
    if part.shares is not None and output.kind in POINTS:
        values = part.shares.adding_up(values[:, 0])[:, None]
    return within_limits(config, tasks, values)


def within_limits(config: Config, tasks: pl.DataFrame, values: Floats) -> Floats:
    """Those of each row's own model task, and rounded where that takes integers."""
    limits = np.array([(output.low, output.high, output.whole) for output in config.outputs])
    low, high, whole = limits[tasks[OUTPUT].to_numpy()].T[:, :, None]
    rounded = np.clip(np.rint(values), np.ceil(low), np.floor(high)) if whole.any() else values
    return np.asarray(np.where(whole, rounded, np.clip(values, low, high)) + 0.0)


def as_submitted(part: Part, record: Record, values: Floats) -> Record:
    """So that scores are those of the submissions."""
    predictions = record.full_predictions.copy()
    own = predictions.reshape(len(values), -1)[:, : values.shape[1]]
    if np.array_equal(own, values := scaled(part.group.output, values, part.log)):
        return record
    own[:] = values
    scores = Scores.of(record.table, record.loss, predictions, part.settings.limits)
    return replace(record, full_predictions=predictions, scores=scores)
