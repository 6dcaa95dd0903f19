"""What a state has issued, with the outcomes as they now stand."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._daily import intake
from wakeful._daily.catalog import Catalog
from wakeful._daily.store import ROW, Store, latest, matrix, span
from wakeful._experts.engine import Engine
from wakeful._experts.results import Issued
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Floats
from wakeful._scores.record import Events, Record, Running, Scores
from wakeful._scores.skill import BASELINES
from wakeful._tables import labels
from wakeful._tables.frames import Tables, table_of
from wakeful._tables.options import Options
from wakeful._tables.table import ForecastTable
from wakeful._tables.training import Past, Start

# How many of the latest issues with outcomes count as recent.
_RECENT = 7


def losses(rows: pl.DataFrame, scores: Scores) -> pl.DataFrame:
    """The rows' keys and losses."""
    local = "local_time" if "local_time" in rows.columns else pl.lit(None, rows["time"].dtype)
    return rows.select(*ROW, local_time=local).with_columns(
        pl.Series(name, getattr(scores, name), nan_to_null=True) for name in BASELINES
    )


@dataclass(frozen=True)
class History:
    store: Store
    catalog: Catalog
    settings: Settings
    revise: bool

    def tables(self, rows: pl.DataFrame) -> Tables:
        form = self.catalog.form
        outcomes = intake.usable(
            intake.stored_outcomes(self.store, form, rows["time"]), rows, form, self.revise
        )
        playable = self.catalog.completed(self.catalog.playable(rows))
        return replace(self.catalog.tables(playable), outcomes=outcomes)

    def past(self, options: Options, columns: dict[str, Any]) -> Past:
        """The outcomes from before the first time that was scored."""
        store, form = self.store, self.catalog.form
        first = store.frame("SELECT min(issue) AS issue, min(time) AS time FROM scores")
        if first["issue"].has_nulls():
            return Past(options, columns=columns)
        names = ", ".join(intake.outcome_columns(form))
        query = f"SELECT {names} FROM outcomes WHERE time < ? ORDER BY run"
        early = store.frame(query, span(first["time"])[0])
        return Past(options, columns, early, form, Start(*(x.to_numpy()[0] for x in first)))

    def _table(self, rows: pl.DataFrame) -> ForecastTable:
        return table_of(tables := self.tables(rows), tables.outcomes)

    def rows(self) -> pl.DataFrame:
        """In the order of issue. Each row stands once, as it was last issued."""
        rows = latest(self.store.frame("SELECT * FROM forecasts WHERE prediction IS NOT NULL"))
        ranks = pl.Series(labels.ranks(self.catalog.form.labels)).gather(rows["series"])
        return rows.sort("issue", ranks, "time", "tie")

    def record(self, rows: pl.DataFrame) -> Record:
        table = replace(self._table(rows), origin=self.catalog.origin(rows))
        settings, calibrated = self.calibrated(rows)
        experts, size = len(self.catalog.form.experts), int(np.prod(self.catalog.form.parts))
        first = rows.select(
            pl.col("forecasts", "prediction", "offsets", "weights").first().list.len()
        ).row(0)
        ensembles = first[3] * size // first[0]
        weights = matrix(rows["weights"], experts * ensembles, 0).reshape(
            len(rows), experts, ensembles
        )
        issued = Issued(
            matrix(rows["prediction"], first[1]),
            matrix(rows["offsets"], first[2]),
            weights,
            calibrated,
        )
        wild = (
            rows.select("wild")
            .with_row_index()
            .drop_nulls()
            .explode("wild")
            .to_numpy()
            .astype(np.intp)
        )
        backfilled = np.flatnonzero(rows["mark"].eq_missing("backfilled"))
        events = Events(wild, late=int((rows["mark"] == "hindsight").sum()), backfilled=backfilled)
        return replace(Engine(settings).record_of(table, issued, events), is_history=True)

    def calibrated(self, rows: pl.DataFrame) -> tuple[Settings, Floats]:
        """Every level that was issued, and the latest interval. Rows without one have NaN."""
        runs = self.store.database.run(
            'SELECT "interval", quantiles, list(run) FROM runs GROUP BY ALL ORDER BY max(run)'
        )
        runs = [(*run[:2], own) for run in runs if (own := rows["run"].is_in(run[2])).any()]
        interval = next((x for x, _, _ in reversed(runs) if x is not None), None)
        levels = sorted({level for _, quantiles, _ in runs for level in quantiles or ()})
        ends = 2 * (interval is not None)
        whole = np.full((len(rows), ends + len(levels)), np.nan)
        for own_interval, quantiles, own in runs:
            skipped, quantiles = 2 * (own_interval is not None), quantiles or []
            values = matrix(rows["calibrated"].filter(own), skipped + len(quantiles))
            whole[np.ix_(own.to_numpy(), ends + np.searchsorted(levels, quantiles))] = values[
                :, skipped:
            ]
            if ends and own_interval == interval:
                whole[own.to_numpy(), :2] = values[:, :2]
        return replace(self.settings, interval=interval, quantiles=tuple(levels) or None), whole

    def score(
        self, times: pl.Series | None, own: tuple[int, pl.DataFrame] | None = None
    ) -> pl.DataFrame:
        """Sums the losses anew for these times, or for all. Gives the keys of their rows.

        `own` is a run and the `losses` of all that it has issued. Those come first, and are not
        read again.
        """
        columns = (
            "run, series, issue, time, tie, local_time, issued, local_issued, ending, forecasts, "
            "awake, context, prediction"
        )
        run, scored = (-1, []) if own is None else (own[0], [own[1]])
        query = f"SELECT {columns} FROM forecasts WHERE prediction IS NOT NULL AND run != {run:d}"
        rows = latest(self.store.at_times(query + " AND {}", times))
        if own is not None and len(rows):
            rows = rows.join(own[1], ROW, "anti")
        self.store.at_times("DELETE FROM scores WHERE {} RETURNING rows", times)
        if len(rows):
            predictions = matrix(rows["prediction"], rows["prediction"].list.len()[0])
            scores = Scores.of(
                self._table(rows), self.settings.loss, predictions, self.settings.limits
            )
            scored.append(losses(rows, scores))
        if not scored:
            return rows.select(ROW)
        whole, counted = pl.concat(scored, how="vertical_relaxed"), pl.col("combined").is_not_null()
        sums = whole.group_by("issue", "time").agg(
            pl.col("local_time").first(),
            pl.col(BASELINES).filter(counted).sum(),
            rows=counted.sum(),
        )
        self.store.insert("scores", sums.sort("issue", "time"))
        return whole.select(ROW)

    def running(self) -> list[Running]:
        """The accuracy of the last few issues, and of all."""
        sums = (
            "count(DISTINCT issue), sum(rows), sum(combined), sum(average), sum(median) FROM "
            "scores WHERE rows > 0"
        )
        recent = (
            f"SELECT DISTINCT issue FROM scores WHERE rows > 0 ORDER BY issue DESC LIMIT {_RECENT}"
        )
        found = [
            self.store.database.run(f"SELECT {sums} {part}")[0]
            for part in (f"AND issue IN ({recent})", "")
        ]
        return [
            Running(issues, rows, [total / rows for total in totals])
            for issues, rows, *totals in found
            if issues
        ]
