"""The summary of a combiner's run."""

import math
from typing import Any

import numpy as np

from wakeful._experts.guarantee import add_regret
from wakeful._inputs.arrays import Floats
from wakeful._scores.record import Record, Scores
from wakeful._settings import traits
from wakeful._summary import Draft, Table, counted, figure, percent

_SHOWN, _HORIZONS = 5, 60


def scorecard(record: Record) -> Draft:
    rows, scores, loss = record.table, record.scores, traits(record.loss)
    count = int(np.count_nonzero(~np.isnan(scores.combined)))
    size = counted(len(rows.forecasts.labels), "expert")
    for column, noun, plural in [(rows.series, "series", "series"), (rows.groups, "group", None)]:
        if column is not None:
            size += f", {counted(len(column.labels), noun, plural)}"
    summary = Draft()
    summary.facts.update(rows=len(rows), scored_rows=count, measure=loss.measure)
    if count:
        totals = float(np.nansum(scores.combined)), float(np.nansum(scores.average))
        combined, average = (loss.reported(total / count) for total in totals)
        median = loss.reported(float(np.nansum(scores.median)) / count)
        summary.facts.update(combined=combined, average=average, median=median)
        summary.sentences.append(
            f"The combined forecast is {_verdict(_change(combined, average))} the plain average: "
            f"{loss.measure} {figure(combined)} against {figure(average)} "
            f"({counted(count, 'row')}, {size})."
        )
        _add_comparison(summary, record, scores, count)
        _add_horizons(summary, record)
    elif not len(rows) and record.events.learned_before:
        summary.sentences.append("There are no new rows.")
    else:
        summary.sentences.append(f"No row has both a forecast and an outcome to score ({size}).")
    _add_trust(summary, record)
    _add_coverage(summary, record)
    if count:
        _add_guarantees(summary, record, scores, totals[0] - totals[1])
    unforecast = (
        int(np.isnan(record.offsets.reshape(len(rows), -1)[:, 0]).sum()) if len(rows) else 0
    )
    for number, what in [
        (len(rows) - count - unforecast, "forecast but not learned, for lack of an outcome"),
        (unforecast, "not forecast, because no expert with weight was awake"),
    ]:
        if number:
            summary.sentences.append(f"{counted(number, 'row was', 'rows were')} {what}.")
    _add_events(summary, record)
    return summary


def _change(new: float, old: float) -> float:
    if new == old:
        return 0.0
    return new / old - 1 if old > 0 else math.inf


def _verdict(change: float) -> str:
    if abs(change) < 0.0005:
        return "level with"
    size = percent(abs(change)) + " " if math.isfinite(change) else ""
    return f"{size}{'better' if change < 0 else 'worse'} than"


def _add_comparison(summary: Draft, record: Record, scores: Scores, count: int) -> None:
    loss, names, facts = traits(record.loss), record.table.forecasts.labels, summary.facts
    experts: list[dict[str, Any]] = []
    for index in np.flatnonzero(scores.expert_rows > 0).tolist():
        rows = float(scores.expert_rows[index])
        sums = scores.expert_loss, scores.combined_loss, scores.average_loss
        own, combined, average = (loss.reported(float(total[index]) / rows) for total in sums)
        experts.append(
            {
                "name": names[index],
                "rows": int(rows) if rows.is_integer() else rows,  # a partly awake row counts less
                "own": own,
                "combined": combined,
                "average": average,
            }
        )
    # An expert seen on a few easy rows is not one of the best.
    enough = max(expert["rows"] for expert in experts) / 4
    experts.sort(key=lambda e: (e["rows"] < enough, _change(e["own"], e["average"])))
    facts["experts"] = experts

    def line(name: str, rows: float, own: float, combined: float) -> list[str]:
        change = percent(_change(combined, own), "+")
        return [name, f"{rows:,.0f}", figure(own), figure(combined), change]

    prefix = "expert " if record.table.forecasts.names is None else ""
    lines = [
        line("plain average", count, facts["average"], facts["combined"]),
        line("median", count, facts["median"], facts["combined"]),
    ] + [line(f"{prefix}{e['name']}", e["rows"], e["own"], e["combined"]) for e in experts[:_SHOWN]]
    measure = loss.measure[0].upper() + loss.measure[1:]
    title = (
        f"{measure} of the baselines and the best experts, beside the combination's on their rows"
    )
    summary.tables.append(Table(title, ["", "rows", "its own", "combined", "change"], lines))


def _add_horizons(summary: Draft, record: Record) -> None:
    if (horizons := record.horizons) is None:
        return
    scores, loss, scored = record.scores, traits(record.loss), ~np.isnan(record.scores.combined)
    counts, codes = np.unique(horizons.counts[scored], return_inverse=True)
    sizes = np.bincount(codes)
    columns: dict[str, Any] = {"horizon": counts.tolist(), "rows": sizes.tolist()}
    for name in ("combined", "average", "median"):
        means = np.bincount(codes, getattr(scores, name)[scored]) / sizes
        columns[name] = [loss.reported(mean) for mean in means.tolist()]
    entries = [
        dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)
    ]
    summary.facts.update(horizons=entries, horizon_unit=horizons.unit)
    lines = [
        [
            f"{e['horizon']:g}",
            f"{e['rows']:,}",
            *(figure(e[name]) for name in list(columns)[2:]),
            percent(_change(e["combined"], e["average"]), "+"),
        ]
        for e in entries[:_HORIZONS]
    ]
    title = f"{loss.measure[0].upper()}{loss.measure[1:]} by horizon"
    title += (
        ""
        if horizons.unit is None
        else f", in steps of {'a ' * horizons.unit.isalpha()}{horizons.unit}".replace(
            "a hour", "an hour"
        )
    )
    title += f" (the first {_HORIZONS} of {len(entries):,})" * (len(entries) > _HORIZONS)
    summary.tables.append(Table(title, [*columns, "against the average"], lines))


def _add_events(summary: Draft, record: Record) -> None:
    events = record.events
    wild_outcomes = len(events.wild_outcomes) + len(events.earlier_wild_outcomes)
    revised = (
        "and the model was rebuilt with the change"
        if events.replayed
        else "and the change was not learned; give revise=True to learn it"
    )
    for key, number, nouns, rest in [
        (
            "wild_forecasts",
            len(events.wild_forecasts),
            ("forecast was", "forecasts were"),
            "set aside as wild",
        ),
        ("wild_outcomes", wild_outcomes, ("outcome was", "outcomes were"), "set aside as wild"),
        (
            "learned_before",
            events.learned_before,
            ("row was", "rows were"),
            "left out as learned before",
        ),
        ("arrived_rows", events.arrived, ("row", "rows"), "of earlier runs got an outcome"),
        (
            "changed_rows",
            len(events.changed),
            ("row", "rows"),
            "came with an outcome and changed forecasts; what was issued stands",
        ),
        (
            "revised_outcomes",
            len(events.revised),
            ("outcome has", "outcomes have"),
            f"changed, {revised}",
        ),
        (
            "late_rows",
            events.late,
            ("row was", "rows were"),
            "forecast here after outcomes of the same or a later time had been learned",
        ),
        ("expired", events.expired, ("forecast", "forecasts"), "expired without an outcome"),
    ]:
        if number:
            summary.facts[key] = number
            summary.sentences.append(f"{counted(number, *nouns)} {rest}.")


def _latest_weights(record: Record) -> Floats | None:
    """The mean weights of the last time at which someone was awake."""
    weights, closes = record.last_weights, record.steps.closes
    if not weights.size or record.table.groups is not None:
        return None
    if not len(played := np.flatnonzero(~np.isnan(weights[:, 0, 0]))):
        return None
    start = last = int(played[-1])
    if closes is not None:
        start = int(np.flatnonzero(closes[-len(weights) :][:last]).max(initial=-1)) + 1
    return np.asarray(np.nanmean(weights[start : last + 1], axis=(0, 2)))


def _add_trust(summary: Draft, record: Record) -> None:
    if (weights := _latest_weights(record)) is None:
        return
    names = record.table.forecasts.labels
    prefix = "expert " if record.table.forecasts.names is None else ""
    order = [index for index in np.argsort(-weights, kind="stable").tolist() if weights[index]]
    summary.facts["latest_weights"] = {names[index]: float(weights[index]) for index in order}
    leaders = ", ".join(f"{prefix}{names[index]} ({weights[index]:.0%})" for index in order[:3])
    summary.sentences.append(f"Most trusted now: {leaders}.")


def _add_coverage(summary: Draft, record: Record) -> None:
    if (level := record.interval) is None or record.intervals is None:
        return
    (lower, upper), outcomes = record.intervals.T, record.table.outcomes
    judged = np.isfinite(lower) & ~np.isnan(outcomes)
    if not (count := np.count_nonzero(judged)):
        summary.sentences.append("None of these rows has both a finite interval and an outcome.")
        return
    coverage = np.count_nonzero(judged & (lower <= outcomes) & (outcomes <= upper)) / count
    width = float(np.mean(upper[judged] - lower[judged]))
    summary.facts.update(interval=level, coverage=float(coverage), mean_width=width)
    summary.sentences.append(
        f"The {100 * level:g}% intervals covered {percent(coverage)} of outcomes, "
        f"with a mean width of {figure(width)}."
    )


def _add_guarantees(summary: Draft, record: Record, scores: Scores, regret: float) -> None:
    if record.bound is not None:
        expert, largest = scores.hardest_expert()
        bound = record.bound(expert, int(np.count_nonzero(~np.isnan(record.table.outcomes))))
        add_regret(summary, record.table.forecasts.labels[expert], largest, bound)
    if record.average_bound is not None and math.isfinite(regret):
        bound = record.average_bound / len(traits(record.loss).specs)
        summary.facts.update(average_regret=regret, average_regret_bound=bound)
        summary.sentences.append(
            f"Total loss less the average's is {figure(regret)}; "
            f"it is guaranteed to be at most {figure(bound)}."
        )
