"""The result of combining forecasts."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wakeful import _checks, _report
from wakeful._inputs.arrays import Floats
from wakeful._report.scorecard import scorecard
from wakeful._report.scorecard.accuracy import Comparison
from wakeful._report.scorecard.alerts import newest_sentences
from wakeful._scores import contributions, coverage, nixtla, significance, skill, value_added
from wakeful._scores.alerts.found import Alerts
from wakeful._scores.alerts.watch import watch
from wakeful._scores.grouping import By
from wakeful._scores.record import Record
from wakeful._summary import Summarised, Summary, SummaryParts
from wakeful._wording import option

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wakeful._tables.training import Past


class Combination(Summarised):
    """What `Combiner.run` and `wakeful.combine` return. Rows are in the order of the input.

    For point forecasts under a weighted mean, prediction = weights . forecasts + offset.
    """

    def __init__(
        self, record: Record, alerts: Alerts | None = None, past: "Past | None" = None
    ) -> None:
        self._record, self._given_alerts, self._past = record, alerts, past

    @cached_property
    def _alerts(self) -> Alerts:
        return self._given_alerts or watch(watched(self._record))

    @property
    def predictions(self) -> Floats:
        """(T,), or (T, C) for forecasts with C parts. NaN where everyone slept."""
        return self._record.predictions

    @property
    def weights(self) -> Floats:
        """(T, M), or (T, M, C) for C quantile levels. Sleepers have 0."""
        return self._record.weights

    @property
    def offsets(self) -> Floats:
        """What was added to the weighted mean to correct a shared bias."""
        return self._record.offsets

    @property
    def lower(self) -> Floats | None:
        """The intervals' lower ends, or None without `interval`."""
        return None if (ends := self._record.intervals) is None else ends[:, 0]

    @property
    def upper(self) -> Floats | None:
        """The intervals' upper ends, or None without `interval`."""
        return None if (ends := self._record.intervals) is None else ends[:, 1]

    @property
    def quantiles(self) -> Floats | None:
        """(T, levels), or None without `quantiles`."""
        return self._record.quantiles

    @property
    def losses(self) -> Floats:
        """Each row's loss. NaN where there was no outcome or no forecast."""
        return self._record.losses

    @property
    def experts(self) -> list[Hashable]:
        """The names, or positions, that go with the columns of `weights`."""
        return list(self._record.table.forecasts.labels)

    def summary(self) -> Summary:
        """The combined loss beside the plain average and the best experts, on the same rows."""
        return scorecard(self._record, self._alerts).finished()

    def scores(
        self,
        by: By = None,
        *,
        measures: Sequence[str] | None = None,
        train: Any = None,
        weight: Hashable = None,
    ) -> Any:
        """A frame of `forecaster`, `rows`, `loss` and `relative`, after the columns of `by`.

        The forecasters are "combined", "average", "median" and each expert. `loss` is the printed
        summary's measure on the forecaster's own rows: for several quantile levels, WIS. `relative`
        is the geometric mean of its ratios to every forecaster, each on the rows that the two
        share. Lower is better.

        `by` is "horizon", "series", "group", a key column, a period such as "1mo" (whose column is
        `period`), or a list of them.

        `measures` adds a column for each of "mase", "rmsse", "wape" and "bias". The first two are
        means over series, each scaled by its one-step changes in `train`, a table of outcomes, or
        else in the outcomes known at the first issue. `weight` is a column of `train`, whose mean
        over a series weights it. `left_out` counts the series without a scale or a weight.
        """
        if measures is None and train is None and weight is None:
            return self._like(skill.scores(self._record, by))
        from wakeful._experts.measures import scores

        return self._like(scores(self._record, past_of(self), by, measures, train, weight))

    def value_added(self, by: By = None) -> Any:
        """A frame of `step`, `rows`, `loss` and `change`, after the columns of `by`.

        The steps are "average", "combined" and, with `override`, "override". All are scored on the
        same rows, and `change` is the relative change in loss from the step before.
        """
        return self._like(value_added.value_added(self._record, by))

    def coverage(self, by: By = None) -> Any:
        """A frame of `level` and `covered`, after the columns of `by`, which is as for `scores`.

        `covered` is the share of outcomes at or below a quantile, or inside the interval. A result
        with both also has the column `kind`, and one with neither gives no rows.
        """
        return self._like(coverage.coverage(self._record, by))

    def compare(self, against: Hashable = "average") -> Comparison:
        """Test whether the difference from the "average", the "median" or an expert is chance."""
        return Comparison(**vars(significance.compare(self._record, against)))

    def contributions(self, *, progress: bool = False) -> Any:
        """A frame of `expert` and `change`: the relative rise in loss without that expert.

        A new model runs on this result's rows once with all experts and once without each, on all
        cores. A negative change means that the combination does better without the expert.
        """
        record = self._record.base
        changes = contributions.contributions(record, record.table, progress=progress)
        return self._like(
            {"expert": np.array(list(map(str, self.experts)), str), "change": changes}
        )

    def alerts(self) -> Any:
        """A frame of the row's keys, `expert` (null for an outcome or a row), `kind` and `value`.

        The kinds are "wild_forecast", "missing", "frozen", "renamed", "new_expert", "no_forecast",
        "changed_forecast", "wild_outcome", "revised_outcome" and "coverage".
        """
        return self._alerts.frame(self._record.base)

    def _like(self, columns: dict[Any, Any]) -> Any:
        return self._record.table.origin.frame.like(columns)

    def to_frame(self, *, layout: str | None = None) -> Any:
        """The keys and the outcome, then `prediction` (and `quantile_0.1`, `lower`, `upper`).

        It is the kind of frame that came in, with its index; for arrays it is a polars frame.
        With `layout="nixtla"` its columns are `unique_id`, `ds`, `cutoff`, `y`, the experts,
        `wakeful`, and bands such as `wakeful-lo-80` and `wakeful-hi-80`.
        """
        if layout is not None:
            _checks.choice("layout", layout, ["nixtla"])
            roles = self._record.table.account.facts.get("columns")
            return self._like(
                nixtla.columns(self._record, roles or (self._past.columns if self._past else {}))
            )
        record = self._record
        table, columns = record.table, dict[str, Any](record.columns())
        if record.is_history and len(record.events.backfilled):
            columns["backfilled"] = np.isin(np.arange(len(table)), record.events.backfilled)
        return table.origin.with_columns(columns, table.outcomes)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the forecast now, alerts, and all the evidence."""
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"report needs the name of an HTML file, not {path!r}")
        _report.check_name(name := os.fspath(path), "report")
        summary = SummaryParts.of(self.summary())
        _report.write(name, None, summary.sentences[0], sections_of(self, summary))

    def plot(
        self, kind: str = "forecasts", *, series: Hashable = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the "forecasts", the latest as a "fan", the "weights", the "gain" over time, the
        "coverage", the "regret" against the average, or the "bound".

        `series` picks one series. Without it, forecasts are those of the first series, weights
        are averaged over each time, and the rest is over all rows.
        """
        from wakeful._plots import combination

        return combination.draw(self._record, kind, series, ax)


class AlertError(ValueError):
    """What `strict=True` raises. `result` is the combination that was refused."""

    result: Combination

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args


def refuse_alerts(result: Combination) -> None:
    if told := list(newest_sentences(record_of(result).base, alerts_of(result))):
        more = f" There are {len(told) - 5:,} more alerts." * (len(told) > 5)
        alerts = " ".join(f"Alert: {sentence}" for sentence in told[:5])
        events, advice = (
            record_of(result).events,
            f"To accept this, run once without {option('strict', True)}.",
        )
        if events.revised and not events.replayed:
            advice += f" To learn a revision, give {option('revise', True)}."
        error = AlertError(f"nothing was saved. {alerts}{more} {advice}")
        error.result = result
        raise error


def watched(record: Record) -> Record:
    """The run whose feeds are checked. A row that the plan has filled does not lack a forecast."""
    base = record.base
    if base is record or base.issued_rows.all():
        return base
    return replace(base, offsets=record.offsets[: len(base.table)])


def record_of(result: Combination) -> Record:
    return result._record


def past_of(result: Combination) -> "Past":
    from wakeful._tables.training import Past

    return result._past or Past()


def alerts_of(result: Combination) -> Alerts:
    return result._alerts


def sections_of(result: Combination, summary: SummaryParts) -> list[_report.Section]:
    from wakeful._report.scorecard import page

    return page.sections(record_of(result), alerts_of(result), summary)


def sections_of_several(
    results: Mapping[str, Combination], summary: SummaryParts
) -> list[_report.Section]:
    """For named combinations that one summary sums up, with its main table first."""
    from wakeful._report.scorecard import page

    drafts = {name: SummaryParts.of(result.summary()) for name, result in results.items()}
    pages = {name: (x.sentences[0], sections_of(results[name], x)) for name, x in drafts.items()}
    return page.side_by_side(pages, summary)
