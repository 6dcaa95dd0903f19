"""The plan: a function of the issued rows, their outcomes, and when those were known."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from wakeful._experts.engine import Engine
from wakeful._experts.results import Issued
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import BadValue, Flags, Floats, Indices
from wakeful._planning.aggregates import Made, extended
from wakeful._planning.calibrating import calibrated, moved
from wakeful._planning.errors import shown_by
from wakeful._planning.lead_times import LeadTimes, gap_at
from wakeful._planning.reconciling import Rows, reconciled
from wakeful._planning.request import Request
from wakeful._planning.timing import Timing
from wakeful._planning.totals import History, total_quantiles
from wakeful._scores.record import Plan, Record
from wakeful._tables.keys import Steps, distinct
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import Horizons
from wakeful._time.stamps import keys_of

# The fields of `Figures` that outcomes bear on.
ISSUED = ("combined", "predictions", "calibrated", "totals")


@dataclass(frozen=True)
class Figures:
    """What the plan issues, for a table's rows and then for those that it `made`."""

    made: Made | None
    # Before the overrides, and after.
    combined: Floats
    predictions: Floats
    calibrated: Floats
    # No columns, or the total and then its interval and quantiles.
    totals: Floats
    # With a hierarchy, the rows of its aggregates.
    aggregates: Flags | None = None
    # How many came to a state after their outcome, and were not used.
    late_overrides: int = 0


def figures_of(
    base: Record, settings: Settings, request: Request, checked: Flags | None = None
) -> Figures:
    """A gap in the horizons is refused in the `checked` rows, by default all."""
    if not len(base.table):
        width = (1 + settings.calibrated) * request.cumulative
        return Figures(
            None, base.predictions, base.predictions, base.calibrated, np.zeros((0, width))
        )
    with base.table.places.in_errors(), np.errstate(over="ignore", invalid="ignore"):
        return _Layer(base, settings, request).figures(checked)


def as_record(base: Record, settings: Settings, request: Request, figures: Figures) -> Record:
    table, steps, made = base.table, base.steps, figures.made
    sources = np.arange(len(table))
    if made is not None:
        table, sources = extended(table, made, request.series), np.r_[sources, made.beside]
        steps = table.arrange()
    mixed = np.nan_to_num(base.predictions - base.offsets)
    offsets = figures.predictions - np.pad(mixed, (0, len(table) - len(mixed)))
    issued = Issued(
        steps.of(figures.combined[:, None]),
        steps.of(offsets[:, None]),
        base.last_weights[:0],
        steps.of(figures.calibrated),
    )

    horizons = None if base.count_horizons is None else partial(_horizons, base, sources)
    outcomes = partial(_total_outcomes, table, steps, figures)
    return replace(
        Engine(settings).record(table, steps, issued, base.events),
        full_predictions=figures.predictions,
        count_horizons=horizons,
        plan=Plan(
            base,
            figures.combined,
            figures.totals,
            figures.aggregates,
            outcomes,
            figures.late_overrides,
        ),
        # A state's running accuracy is that of the forecasts before they add up.
        running=base.running if request.parents is None else (),
        is_history=base.is_history,
    )


def _horizons(base: Record, sources: Indices) -> Horizons:
    assert base.horizons is not None
    return base.horizons._replace(counts=base.horizons.counts[sources])


def _total_outcomes(table: ForecastTable, steps: Steps, figures: Figures) -> Floats:
    """NaN where the table lacks the issue's earlier rows, as a day's result can."""
    leads = LeadTimes(table, steps, _series_of(table))
    whole = np.isclose(leads.running(figures.predictions), figures.totals[:, 0], 1e-9, 0)
    return np.where(whole & (leads.lengths > 1), leads.running(table.outcomes), np.nan)


def _series_of(table: ForecastTable) -> Indices:
    """A number for each series of each group."""
    columns = [column for column in (table.series, table.groups) if column is not None]
    if len(columns) == 1:
        return columns[0].codes
    return distinct(columns)[1] if columns else np.zeros(len(table), np.intp)


class _Layer:
    def __init__(self, base: Record, settings: Settings, request: Request) -> None:
        self.base, self.settings, self.request = base, settings, request
        low, high = settings.limits or (None, None)
        self.limits = -np.inf if low is None else low, np.inf if high is None else high
        given = base.table.overrides
        self.overrides = np.full(len(base.table), np.nan) if given is None else given

    @cached_property
    def timing(self) -> Timing:
        return Timing.of(self.base.table, self.base.steps, self.settings.delay)

    @cached_property
    def lowest(self) -> Floats:
        """Without limits, a series stops at 0 until it has shown a negative value."""
        base, table = self.base, self.base.table
        if self.settings.limits is not None:
            return np.full(len(table), self.limits[0])
        if not ((base.predictions < 0).any() or (table.outcomes < 0).any()):
            return np.zeros(len(table))
        series, issue = _series_of(table), self.timing.issue
        signed = shown_by(series, issue, issue, base.predictions < 0)
        signed |= shown_by(series, issue, self.timing.seen, table.outcomes < 0)
        return np.where(signed, -np.inf, 0.0)

    def figures(self, checked: Flags | None) -> Figures:
        base, settings, request = self.base, self.settings, self.request
        table, steps, lowest = base.table, base.steps, self.lowest
        if request.parents is None:
            made, combined, aggregates = None, base.predictions, None
            predictions = np.where(np.isnan(self.overrides), combined, self.overrides)
        else:
            made, combined, predictions, lowest, aggregates = self._reconciled()
        if made is not None:
            table = extended(table, made, request.series)
        bounds, ends = (lowest, np.full(len(table), self.limits[1])), base.calibrated
        if request.parents is not None:
            ends = calibrated(settings, table, combined)
        sums = np.zeros((len(table), 0))
        if request.cumulative:
            series = _series_of(table)
            leads = LeadTimes(table, steps if made is None else table.arrange(), series)
            gaps = self._gaps(table, leads, made, predictions, checked)
            before, after = (np.where(gaps, np.nan, x) for x in (combined, predictions))
            sums = leads.running(after)[:, None]
            if settings.calibrated:
                history = self._history(table, made, series, before)
                limits = leads.running(bounds[0]), leads.running(bounds[1])
                found = total_quantiles(
                    leads, history, settings, np.where(gaps[:, None], np.nan, ends), limits
                )
                sums = np.c_[sums, moved(found, leads.running(before), sums[:, 0], *limits)]
        ends = moved(ends, combined, predictions, *bounds)
        return Figures(made, combined, predictions, ends, sums, aggregates)

    def _history(
        self, table: ForecastTable, made: Made | None, series: Indices, forecasts: Floats
    ) -> History:
        issue, seen = self.timing.issue, self.timing.seen
        if made is not None:
            issue, seen = np.r_[issue, issue[made.beside]], np.r_[seen, made.seen]
        groups = np.zeros(len(table), np.intp) if table.groups is None else table.groups.codes
        return History(series, groups, issue, seen, forecasts, table.outcomes)

    def _gaps(
        self,
        table: ForecastTable,
        leads: LeadTimes,
        made: Made | None,
        predictions: Floats,
        checked: Flags | None,
    ) -> Flags:
        assert self.base.horizons is not None
        horizons, own = self.base.horizons.counts, len(self.base.table)
        horizons = horizons if made is None else np.r_[horizons, horizons[made.beside]]
        gaps = leads.after_gaps(horizons, predictions)
        if (refused := gaps[:own] if checked is None else gaps[:own] & checked).any():
            raise gap_at(table, row := int(refused.argmax()), horizons[row])
        return gaps

    def _reconciled(self) -> tuple[Made | None, Floats, Floats, Floats, Flags]:
        """The new rows. And for all rows: the forecasts before and after overrides, the floor, and
        whether it is an aggregate's."""
        table, timing = self.base.table, self.timing
        assert table.time is not None
        times = keys_of(table.time.instants)
        whole = Rows(
            times,
            timing.issue,
            timing.seen,
            times,
            self.base.predictions,
            table.outcomes,
            self.overrides,
            self.lowest,
            np.full(len(table), self.limits[1]),
        )
        own, parts, added = np.empty((2, len(table))), [], []
        aggregates = np.zeros(len(table), bool)
        for rows in timing.groups:
            hierarchy, nodes = self.request.placed(table, rows)
            aggregates[rows] = nodes >= hierarchy.bottoms
            try:
                for found in reconciled(
                    hierarchy, replace(whole.take(rows), nodes=nodes), self.limits
                ):
                    here, split = found.rows >= 0, hierarchy.bottoms
                    own[:, rows[found.rows[here]]] = found.combined[here], found.predictions[here]
                    if found.made.any():
                        parts.append(Made.of(table, hierarchy, rows, found, timing.seen))
                        floors = np.where(here[:split], self.lowest[rows[found.rows[:split]]], 0)
                        floors = np.minimum(hierarchy.sums(floors), max(self.limits[0], 0))
                        columns = found.combined[split:], found.predictions[split:], floors
                        added.append([column[found.made] for column in columns])
            except BadValue as error:
                raise error.moved(int(rows[error.row]), error.place) from None
        combined, predictions, lowest = np.hstack([np.vstack([own, self.lowest]), *added])
        aggregates = np.pad(aggregates, (0, len(combined) - len(table)), constant_values=True)
        return Made.joined(parts) if parts else None, combined, predictions, lowest, aggregates
