"""How the combination did beside the baselines and the experts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful._scores import significance
from wakeful._scores.grouping import sums_by
from wakeful._scores.measure import Measure, change
from wakeful._scores.record import ExpertSums, Record
from wakeful._scores.significance import LEVEL, Difference, too_large
from wakeful._scores.skill import BASELINES
from wakeful._settings import Loss
from wakeful._summary import SummaryParts, Table, counted, figure, percent, printable

_EXPERTS, _HORIZONS = 10, 60
_RIVALS = {"average": "the plain average", "median": "the median"}


@dataclass(frozen=True, repr=False)
class Comparison(Difference):
    """A Diebold-Mariano test of the combination against a rival, on the rows that both have.

    `ours` and `theirs` are their losses in `measure`, and `difference` is ours less theirs, with
    the 95% interval `lower` to `upper`. `p_value` is two-sided. With too few `issues` to tell, or
    an infinite or huge loss, it is NaN, the interval is infinite, and `reason` says why.
    """

    def __repr__(self) -> str:
        if not self.rows:
            return printable(f"No row has an outcome and a forecast from {self.against}.")
        text = f"{_lead(self)}. {chance(self)}"
        if not math.isnan(self.p_value):
            text += (
                f" The difference is {figure(self.difference)}, with a 95% interval of "
                f"{figure(self.lower)} to {figure(self.upper)}."
            )
        return printable(text)


def verdict(ours: float, theirs: float) -> str:
    if abs(share := change(ours, theirs)) < 0.0005:
        return "level with"
    size = percent(abs(share)) + " " if math.isfinite(share) else ""
    return f"{size}{'better' if share < 0 else 'worse'} than"


def _lead(test: Difference) -> str:
    rival = _RIVALS.get(test.against, test.against)
    finding = (
        f"The losses of the combined forecast and {rival} are too large to compare"
        if too_large(test.ours, test.theirs)
        else f"The combined forecast is {verdict(test.ours, test.theirs)} {rival}"
    )
    return f"{finding}: {test.measure} {figure(test.ours)} against {figure(test.theirs)}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def chance(test: Difference) -> str:
    if too_large(test.ours, test.theirs):
        return "Look for a wild outcome or forecast."
    if not math.isfinite(test.ours + test.theirs):
        return "An infinite loss, or one too large to compute, allows no test against chance."
    if math.isnan(test.p_value):
        issues = counted(test.issues, "issue time is", "issue times are")
        return f"{issues} too few to tell whether that is chance."
    finding = "is unlikely to be" if test.p_value < LEVEL else "could be"
    return f"The difference {finding} chance ({p_text(test.p_value)})."


def expert_names(record: Record) -> list[str]:
    forecasts = record.table.forecasts
    return [f"{'expert ' * (forecasts.names is None)}{name}" for name in forecasts.labels]


def add_headline(summary: SummaryParts, record: Record) -> None:
    table = record.table
    size = counted(len(table.forecasts.labels), "expert")
    for column, noun, plural in [(table.series, "series", "series"), (table.groups, "group", None)]:
        if column is not None:
            size += f", {counted(len(column.labels), noun, plural)}"
    test = significance.compare(record, "average")
    tell_headline(summary, record.loss, len(table), size, test, record.scores.totals)
    if not len(table) and record.events.learned_before:
        summary.sentences[-1] = "There are no new rows."
    elif record.running and not test.rows:
        summary.sentences[-1] = f"Combined {counted(len(table), 'row')} ({size})."


def tell_headline(
    summary: SummaryParts,
    loss: Loss,
    rows: int,
    size: str,
    test: Difference,
    totals: Sequence[float],
) -> None:
    measure, count = Measure.of(loss), test.rows
    summary.facts.update(rows=rows, scored_rows=count, measure=measure.name)
    if not count:
        summary.sentences.append(f"No row has both a forecast and an outcome to score ({size}).")
        return
    means = dict(zip(BASELINES, (total / count for total in totals), strict=True))
    summary.facts.update({name: float(measure(mean)) for name, mean in means.items()})
    summary.facts["issues"] = test.issues
    if not math.isnan(test.p_value):
        summary.facts["p_value"] = test.p_value
    summary.sentences.append(
        f"{_lead(test)}, and {figure(measure(means['median']))} for the median "
        f"({counted(count, 'row')}, {size}). {chance(test)}"
    )


def add_running(summary: SummaryParts, record: Record) -> None:
    """A state's accuracy so far, as issued."""
    if not record.running or (
        record.running[-1].rows == record.scores.count and not record.events.learned_before
    ):
        return
    measure, spans, told = Measure.of(record.loss), {}, []
    for name, (issues, rows, means) in zip(("recent", "history"), record.running, strict=True):
        ours, *rivals = values = [float(measure(mean)) for mean in means]
        spans[name] = {"issues": issues, "rows": rows, **dict(zip(BASELINES, values, strict=True))}
        span = f"{'the last' if name == 'recent' else 'all'} {counted(issues, 'issue')}"
        against = (
            f"{verdict(ours, x)} {rival}" for x, rival in zip(rivals, _RIVALS.values(), strict=True)
        )
        told.append(f"over {span}, {measure.name} {figure(ours)} is {' and '.join(against)}")
    summary.facts["running"] = {"measure": measure.name, **spans}
    summary.sentences.append(
        f"So far: {'; '.join(told[record.running[0].issues == record.running[1].issues :])}."
    )


def ranked_experts(sums: ExpertSums) -> list[int]:
    """Those with a scored row, the best against the average first."""
    rows = sums.rows
    # An expert seen on a few easy rows is not one of the best.
    rare = rows < rows.max() / 4

    def rank(expert: int) -> tuple[bool, float]:
        share = change(sums.own[expert], sums.average[expert])
        return rare[expert], math.inf if math.isnan(share) else share

    return sorted(np.flatnonzero(rows > 0).tolist(), key=rank)


def add_experts(summary: SummaryParts, record: Record) -> None:
    scores = record.scores
    tell_experts(
        summary,
        record.loss,
        ExpertSums.of(record),
        expert_names(record),
        scores.count,
        scores.totals,
    )


def tell_experts(
    summary: SummaryParts,
    loss: Loss,
    experts: ExpertSums,
    names: Sequence[str],
    count: int,
    totals: Sequence[float],
) -> None:
    measure = Measure.of(loss)
    present, rows = ranked_experts(experts), experts.rows.tolist()
    sums = experts.own, experts.combined, experts.average
    means = {n: [float(total[n]) / rows[n] for total in sums] for n in present}
    summary.facts["experts"] = [
        {
            "name": experts.labels[n],
            "rows": int(rows[n]) if rows[n].is_integer() else rows[n],  # partly awake counts less
            **dict(
                zip(
                    ("own", "combined", "average"),
                    measure(np.array(means[n])).tolist(),
                    strict=True,
                )
            ),
        }
        for n in present
    ]

    def line(name: str, count: float, *losses: float) -> list[str]:
        own, combined = map(measure, losses)
        gain = percent(-change(combined, own), "+")
        return [name, f"{count:,.0f}", figure(own), figure(combined), gain]

    combined, average, median = (total / count for total in totals)
    lines = [
        line("plain average", count, average, combined),
        line("median", count, median, combined),
        *(line(names[n], rows[n], *means[n][:2]) for n in present[:_EXPERTS]),
    ]
    which = "the" if len(present) <= _EXPERTS else f"the best {_EXPERTS} of {len(present):,}"
    title = (
        f"{measure.title} of the baselines and {which} experts, "
        "beside the combination's on their rows"
    )
    summary.tables.append(Table(title, ["", "rows", "its own", "combined", "gain"], lines))


def grouped_means(record: Record, codes: Any) -> tuple[Any, Any, Any]:
    """The groups with a scored row, their numbers of rows, and the three mean losses of each."""
    scored = ~np.isnan(record.scores.combined)
    losses = [getattr(record.scores, name) for name in BASELINES]
    groups, (sizes, *sums) = sums_by(codes, scored, [scored, *losses])
    return groups, sizes.astype(np.int64), np.transpose(sums) / sizes[:, None]


def grouped_table(title: str, key: str, labels: Any, sizes: Any, losses: Any) -> Table:
    lines = [
        [
            label,
            *(percent(-change(three[0], x), "+") for x in three[1:]),
            *map(figure, three),
            f"{size:,}",
        ]
        for label, size, three in zip(labels, sizes.tolist(), losses.tolist(), strict=True)
    ]
    return Table(title, [key, "gain over average", "over median", *BASELINES, "rows"], lines)


def add_horizons(summary: SummaryParts, record: Record) -> None:
    if (horizons := record.horizons) is None:
        return
    low, high = horizons.counts.min(), horizons.counts.max()
    if horizons.counts.dtype.kind == "i" and high - low < len(horizons.counts):
        counts, codes = np.arange(low, high + 1), horizons.counts - low
    else:
        counts, codes = np.unique(horizons.counts, return_inverse=True)
    groups, sizes, means = grouped_means(record, codes)
    tell_horizons(summary, record.loss, horizons.unit, counts[groups], sizes, means)


def tell_horizons(
    summary: SummaryParts, loss: Loss, unit: str | None, counts: Any, sizes: Any, means: Any
) -> None:
    measure = Measure.of(loss)
    summary.facts["horizons"] = [
        {
            "horizon": count,
            "rows": size,
            **dict(zip(BASELINES, three, strict=True)),
        }
        for count, size, three in zip(
            counts.tolist(), sizes.tolist(), measure(means).tolist(), strict=True
        )
    ]
    summary.facts["horizon_unit"] = unit
    title = f"{measure.title} by horizon"
    if unit is not None:
        title += f", in {unit}s" if unit.isalpha() else f", in steps of {unit}"
    title += f" (the first {_HORIZONS} of {len(counts):,})" * (len(counts) > _HORIZONS)
    labels = [f"{count:g}" for count in counts[:_HORIZONS].tolist()]
    summary.tables.append(
        grouped_table(title, "horizon", labels, sizes[:_HORIZONS], measure(means[:_HORIZONS]))
    )
