"""A plan in words: what adds up, what overrides did, and a planner's questions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags
from wakeful._report.scorecard.accuracy import verdict
from wakeful._scores.measure import Measure
from wakeful._scores.outlook import Outlook, Series, scale_free
from wakeful._scores.record import Record
from wakeful._summary import SummaryParts, Table, counted, figure, percent

_LISTED = 5
# Bias, and the series that need a look, are judged on this many months.
_MONTHS = 3


def add_scale_free(summary: SummaryParts, record: Record) -> None:
    if (found := scale_free(record)) is None:
        return
    share, measure = found.gained / found.series, Measure.of(record.loss).name
    summary.facts.update(relative_loss=found.relative, series_gained=share)
    summary.sentences.append(
        f"The series differ much in size. With each counted alike, the {measure} is "
        f"{found.relative:.3f} of the plain average's (a geometric mean), and {share:.0%} of the "
        f"{found.series:,} series gained."
    )


def add_totals(summary: SummaryParts, record: Record) -> None:
    """How often the highest quantile of a total was enough."""
    if (plan := record.plan) is None or not record.levels or not plan.totals.size:
        return
    outcomes, highest = plan.total_outcomes(), plan.totals[:, -1]
    if (judged := ~np.isnan(outcomes) & ~np.isnan(highest)).any():
        summary.facts["cumulative_coverage"] = share = float((outcomes <= highest)[judged].mean())
        summary.sentences.append(
            f"Over two horizons or more, the {record.levels[-1]:g} quantile of the total was at or "
            f"above {percent(share)} of totals."
        )


def add_plan(summary: SummaryParts, record: Record) -> None:
    if (plan := record.plan) is None:
        return
    if plan.aggregates is not None and len(record.table):
        summary.sentences.append(_reconciled(record))
    if record.table.overrides is not None:
        summary.facts["overrides"] = int(np.count_nonzero(~np.isnan(record.table.overrides)))
        summary.sentences.append(overrides(record))
    if plan.late_overrides:
        summary.facts["late_overrides"] = plan.late_overrides
        late = counted(plan.late_overrides, "override")
        summary.sentences.append(
            f"{late} changed after the outcome was known; what was issued stands."
        )


def _reconciled(record: Record) -> str:
    base, measure = record.base, Measure.of(record.loss)
    sentence, own = "The forecasts add up over the hierarchy", len(base.table)
    if added := len(record.table) - own:
        sentence += f", with {counted(added, 'row')} added for aggregates that nobody forecasts"
    after, before = record.scores.combined[:own], base.scores.combined
    if (shared := ~np.isnan(after) & ~np.isnan(before)).any() and (after != before)[shared].any():
        with np.errstate(over="ignore"):
            ours, theirs = (measure(x[shared].mean()) for x in (after, before))
        sentence += f". That is {verdict(ours, theirs)} leaving them apart, in {measure.name}"
    return f"{sentence}."


def overrides(record: Record) -> str:
    assert record.table.overrides is not None
    given, measure = ~np.isnan(record.table.overrides), Measure.of(record.loss)
    if not given.any():
        return "There are no overrides."
    scored = ~np.isnan(record.scores.combined)
    if not (judged := given & scored).any():
        return f"There is no outcome yet to judge {counted(int(given.sum()), 'override')} by."
    after, before = record.losses, record.scores.combined
    with np.errstate(over="ignore"):
        own, whole = (
            [measure(x[rows].mean()) for x in (after, before)] for rows in (judged, scored)
        )
    helped, count = np.count_nonzero((after < before)[judged]), np.count_nonzero(judged)
    return (
        f"Overrides were {verdict(*own)} the combined forecast on their rows ({measure.name} "
        f"{figure(own[0])} against {figure(own[1])}), and {helped:,} of {count:,} helped. Over all "
        f"rows the plan is {verdict(*whole)} one without them."
    )


def questions(record: Record) -> Iterator[tuple[str, str | Table]]:
    """Each with its answer. They are for several series of demand, or for a plan."""
    series, outlook = Series.of(record), Outlook.of(record)
    if outlook is not None and (series is not None or record.plan is not None):
        recent, span = outlook.counted, "in all rows"
        if (found := outlook.months()) is not None:
            months, codes = found
            yield "Are we better than last month?", _trend(outlook, months, codes)
            last = np.unique(codes[recent])[-_MONTHS:]
            recent, span = recent & (codes >= last[0]), f"since {_month(months[last[0]])}"
        yield "Where is the bias?", _bias(outlook, series, recent, span)
        if series is not None:
            yield "Which series need a look?", _worst(outlook, series, recent, span)
    if record.table.overrides is not None:
        yield "Did overrides help?", overrides(record)


def _month(month: Any) -> str:
    return f"{month.astype('M8[D]').item():%B %Y}"


def _trend(outlook: Outlook, months: Any, codes: Any) -> str:
    found = outlook.errors(codes, outlook.counted)
    known = np.flatnonzero(found.demand > 0)[-3:]
    wapes, rows = found.share(found.absolute)[known].tolist(), found.rows[known]
    said = [
        f"{percent(x)} in {_month(m)}"
        for x, m in zip(wapes, months[found.groups[known]], strict=True)
    ]
    if len(said) < 2:
        return f"WAPE was {said[0]}, and there is no earlier month to compare it with."
    begun = ""
    if rows[-1] < rows[-2] / 2:
        said[-1] += " so far"
        # A month that has only begun is no fair match for a whole one.
        if len(said) > 2:
            begun, wapes = f" It is {said.pop()}.", wapes[:-1]
    answer = "Yes" if wapes[-1] < wapes[-2] else "No"
    answer = "About the same" if abs(wapes[-1] - wapes[-2]) < 0.0005 else answer
    return f"{answer}. WAPE was {said[-1]}, and {said[-2]}.{begun}"


def _lean(bias: float) -> str:
    return f"{percent(abs(bias))} too {'high' if bias > 0 else 'low'}"


def _bias(outlook: Outlook, series: Series | None, rows: Flags, span: str) -> str:
    whole = outlook.errors(np.zeros(len(rows), np.intp), rows)
    if not whole.demand[0] > 0:
        return f"There was no demand {span}."
    sentence = f"Forecasts were {_lean(whole.share(whole.signed)[0])} {span}"
    horizons = outlook.record.horizons
    if horizons is not None and len(counts := np.unique(horizons.counts[rows])) > 1:
        found = outlook.errors(np.searchsorted(counts, horizons.counts), rows)
        shares = found.share(found.signed)
        most = int(np.nanargmax(np.abs(shares)))
        sentence += f"; most so at horizon {counts[found.groups[most]]:g}, {_lean(shares[most])}"
    sentence += "."
    if series is not None:
        found = outlook.errors(series.codes, rows)
        for words, sign in [("Furthest over", 1), ("Furthest under", -1)]:
            if sign * found.signed[most := int(np.argmax(sign * found.signed))] > 0:
                size = figure(abs(found.signed[most]) / found.rows[most])
                sentence += f" {words}: {series.name(found.groups[most])}, by {size} a forecast."
    return sentence


def _worst(outlook: Outlook, series: Series, rows: Flags, span: str) -> Table:
    """Those that make the most error, since mending them mends the plan most."""
    found = outlook.errors(series.codes, rows)
    wape, bias = found.share(found.absolute), found.share(found.signed)
    lines = [
        [
            series.name(found.groups[n]),
            percent(found.absolute[n] / (found.absolute.sum() or np.nan)),
            percent(wape[n]),
            percent(bias[n], "+"),
        ]
        for n in np.argsort(-found.absolute, kind="stable")[:_LISTED].tolist()
    ]
    return Table(f"The largest errors {span}", ["series", "of all error", "WAPE", "bias"], lines)
