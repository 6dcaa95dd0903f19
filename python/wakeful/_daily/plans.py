"""A state's plans: worked out from its whole history, and kept as they were issued."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._daily import plan_rows
from wakeful._daily.history import History
from wakeful._daily.plan_rows import BLOCK, IS_MADE, KEY, places_in
from wakeful._daily.store import ROW, lists
from wakeful._experts.engine import Engine
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Flags, Indices
from wakeful._inputs.places import Places
from wakeful._planning.backtest import planned, with_corrections
from wakeful._planning.layer import Figures, as_record, figures_of
from wakeful._planning.request import Request
from wakeful._scores.record import Record
from wakeful._tables import versions
from wakeful._tables.frames import Tables, table_of
from wakeful._tables.table import ForecastTable


def key_roles(table: ForecastTable) -> dict[str, Any]:
    roles = table.account.facts.get("columns", {})
    return {x: roles[x] for x in ("target", "time", "issued", "series", "by") if x in roles}


@dataclass(frozen=True)
class Given:
    """A run's table. An override that is null withdraws an earlier one, and NaN is no news."""

    rows: pl.DataFrame
    overrides: pl.Series | None
    shown: Flags
    places: Places

    def said(self, places: Indices) -> pl.Series:
        """The overrides of these rows, where -1 is none of the table's."""
        silent = pl.Series(np.full(len(places), np.nan))
        if self.overrides is None:
            return silent
        return self.overrides.gather(np.maximum(places, 0)).zip_with(pl.Series(places >= 0), silent)


@dataclass(frozen=True)
class Plans:
    history: History
    # The model has learned from rows that the state does not hold, so no run can repeat it.
    migrated: bool

    def issue(
        self, record: Record, given: Given, request: Request, run: int, *, altered: bool
    ) -> tuple[Record, bool]:
        """The result with its plan, and whether any was stored. `altered` is said of the options.

        An issue with news is planned anew, except for the times that have an outcome.
        """
        history = self.history
        settings, store, form = history.settings, history.store, history.catalog.form
        if not len(given.rows) or not len(rows := history.rows()):
            return planned(record, settings, request, None), False
        tables, places = history.tables(rows), places_in(rows, given.rows, ROW)
        # A series can leave the hierarchy once it is no longer forecast.
        if not (kept := request.knows(table_of(tables, tables.outcomes)) | (places >= 0)).all():
            rows, places = rows.filter(kept), places[kept]
            tables = history.tables(rows)
        store.database.run(plan_rows.SCHEMA)
        # Overrides teach nothing, so those of other issues play no part.
        held = plan_rows.held(store, given.rows["issue"])
        keys = plan_rows.keyed(rows, form).with_columns(
            said=given.said(places),
            new=rows["run"] == run,
            news=(places >= 0) & altered,
            open=np.isnan(table_of(tables, tables.outcomes).outcomes),
        )
        keys = _with_overrides(keys, held, together=request.parents is not None)
        tables = replace(
            tables,
            forecasts=tables.forecasts.with_columns(keys["override"]),
            places=given.places.take(np.maximum(places, 0)),
        )
        figures = self._figures(rows, tables, request, (places >= 0) & given.shown[places])

        fresh = plan_rows.framed(keys, figures).with_columns(run=pl.lit(run, pl.Int32))
        new = pl.col("new") | (IS_MADE & pl.col("new").any().over(BLOCK))
        stored = fresh.filter(new | (pl.col("open") & pl.col("news").any().over("group", "issue")))
        store.insert("plans", stored.select(held.columns))
        standing = self._alike(held, figures).join(stored, KEY, "anti", nulls_equal=True)
        plans = pl.concat([standing, fresh.select(held.columns)], how="vertical_relaxed")
        shown = given.rows.filter(given.shown)
        base, found = plan_rows.assembled(record, form, shown, fresh, figures, plans)
        found = replace(found, late_overrides=int(keys["late"].sum()))
        return _result(base, settings, request, found), len(stored) > 0

    def _figures(
        self, rows: pl.DataFrame, tables: Tables, request: Request, shown: Flags
    ) -> Figures:
        """From one run on all that is known now, in which corrections count from the start."""
        settings, table = self.history.settings, table_of(tables, tables.outcomes)
        if self.migrated:
            base = replace(self.history.record(rows), table=table)
            return figures_of(base, settings, request, shown)
        base = Engine(settings).play(table, all_weights=False, lasting=False)
        figures = figures_of(base, settings, request, shown)
        if tables.form.versioned and versions.are_several(tables.outcomes):
            return with_corrections(figures, settings, request, tables, shown)
        return figures

    def _alike(self, held: pl.DataFrame, figures: Figures) -> pl.DataFrame:
        """The plans that have today's columns."""
        settings = self.history.settings
        runs = self.history.store.database.run(
            'SELECT run FROM runs WHERE "interval" IS NOT DISTINCT FROM ? '
            "AND quantiles IS NOT DISTINCT FROM ?",
            settings.interval,
            settings.quantiles and list(settings.quantiles),
        )
        return held.filter(
            pl.col("run").is_in([number for (number,) in runs]),
            pl.col("totals").list.len() == figures.totals.shape[1],
        )

    def as_issued(self, rows: pl.DataFrame, request: Request) -> Record:
        """The history. Rows that were issued with no plan stand as they were."""
        history, form = self.history, self.history.catalog.form
        record = history.record(rows)
        if not history.store.database.has_table("plans"):
            return record
        held = plan_rows.held(history.store, None)
        anew = held.join(rows.select(*ROW, last="run"), ROW).filter(pl.col("run") < pl.col("last"))
        held = held.join(anew, ROW, "anti")
        # Each gets a column for every level that was ever issued.
        lots = rows, held, held.with_columns(calibrated=pl.col("totals").list.slice(1))
        settings, whole = history.calibrated(pl.concat(x.select("run", "calibrated") for x in lots))
        own, ends, totals = np.split(whole, [len(rows), len(rows) + len(held)])
        record = replace(
            record, interval=settings.interval, levels=settings.quantiles, calibrated=own
        )
        totals = np.c_[held["totals"].list.first().to_numpy(), totals]
        totals = totals if (held["totals"].list.len() > 0).any() else totals[:, :0]
        held = held.with_columns(lists("calibrated", ends), lists("totals", totals))

        # This tells which rows are aggregates, and what their outcomes now are.
        part, plain = (
            rows.filter(request.knows(record.table)),
            replace(settings, interval=None, quantiles=None),
        )
        base = history.record(part) if 0 < len(part) < len(rows) else record
        shape = replace(request, cumulative=False, parents=request.parents if len(part) else None)
        figures = replace(figures_of(base, plain, shape), totals=totals)
        keys = plan_rows.with_made(plan_rows.keyed(part, form), figures.made)
        base, found = plan_rows.assembled(record, form, rows, keys, figures, held)
        return _result(base, settings, request, found)


def _with_overrides(keys: pl.DataFrame, held: pl.DataFrame, *, together: bool) -> pl.DataFrame:
    """With the `override` that stands, and whether the one that was `said` is `news` or `late`."""
    before = held.select(*KEY, before="override")
    keys = keys.join(before, KEY, "left", nulls_equal=True, maintain_order="left")
    if together:
        keys = keys.with_columns(pl.col("open").all().over(BLOCK))
    said, in_time = pl.col("said"), pl.col("open") | pl.col("new")
    differs = said.is_not_nan().fill_null(True) & versions.differ(said, pl.col("before"))
    return keys.with_columns(
        news=pl.col("news") | pl.col("new") | (differs & in_time),
        late=differs & ~in_time & said.is_not_null(),
        override=pl.when(differs & in_time).then(said).otherwise("before"),
    )


def _result(base: Record, settings: Settings, request: Request, figures: Figures) -> Record:
    assert base.table.overrides is not None
    if not request.override and np.isnan(base.table.overrides).all():
        base = replace(base, table=replace(base.table, overrides=None))
    return as_record(base, settings, request, figures)
