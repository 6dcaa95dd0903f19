"""What happened in a run besides its accuracy: rows left open, trust, and guarantees."""

import math

import numpy as np

from wakeful._checks import listing
from wakeful._inputs.arrays import Floats
from wakeful._report.experts import add_regret
from wakeful._report.scorecard.accuracy import expert_names
from wakeful._scores.record import Record
from wakeful._settings import traits
from wakeful._summary import SummaryParts, counted, figure
from wakeful._wording import option


def add_events(summary: SummaryParts, record: Record) -> None:
    events = record.events
    wild_outcomes = len(events.wild_outcomes) + len(events.earlier_wild_outcomes)
    revised = (
        "and the change was learned"
        if events.replayed
        else f"and the change was not learned; give {option('revise', True)} to learn it"
    )
    for key, number, nouns, rest in [
        (
            "wild_forecasts",
            len(events.wild_forecasts),
            ("forecast was", "forecasts were"),
            "found wild",
        ),
        ("wild_outcomes", wild_outcomes, ("outcome was", "outcomes were"), "found wild"),
        (
            "learned_before",
            events.learned_before,
            ("row was", "rows were"),
            "left out as learned before",
        ),
        ("arrived_rows", events.arrived, ("row", "rows"), "of earlier runs got an outcome"),
        (
            "waiting_outcomes",
            events.waiting,
            ("new outcome has", ("new outcomes have")),
            "no forecast yet",
        ),
        (
            "changed_rows",
            len(events.changed) + len(events.earlier_changed),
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
            "backfilled_rows",
            len(events.backfilled),
            ("row was", "rows were"),
            "backfilled, and forecast from what was known at the time",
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


def _latest_steps(record: Record) -> slice | None:
    """Where the kept weights have the last issue in which someone was awake."""
    weights, closes = record.last_weights, record.steps.closes
    if not weights.size or record.table.groups is not None:
        return None
    if not len(played := np.flatnonzero(~np.isnan(weights[:, 0, 0]))):
        return None
    start = last = int(played[-1])
    if closes is not None:
        start = int(np.flatnonzero(closes[-len(weights) :][:last]).max(initial=-1)) + 1
    return slice(start, last + 1)


def latest_weights(record: Record) -> Floats | None:
    if (steps := _latest_steps(record)) is None:
        return None
    # A row has weights for all or for none.
    weights = record.last_weights[steps]
    played = ~np.isnan(weights[:, 0, 0])
    return np.asarray((weights if played.all() else weights[played]).mean(axis=0).mean(axis=1))


def add_trust(summary: SummaryParts, record: Record) -> None:
    if (steps := _latest_steps(record)) is None or (weights := latest_weights(record)) is None:
        return
    table, names = record.table, expert_names(record)
    order = [index for index in np.argsort(-weights, kind="stable").tolist() if weights[index]]
    summary.facts["latest_weights"] = {table.forecasts.labels[n]: float(weights[n]) for n in order}
    leaders = ", ".join(f"{names[index]} ({weights[index]:.0%})" for index in order[:3])
    # A sleeper has no weight in its row, however much it is trusted.
    rows = record.steps.rows(
        np.arange(steps.start, steps.stop) + len(table) - len(record.last_weights)
    )
    values = table.forecasts.values.reshape(len(table), len(names), -1)[:, :, 0]
    asleep = np.flatnonzero(np.isnan(values[rows[-1]]))
    asleep = asleep[np.isnan(values[rows[:, None], asleep]).all(axis=0)]
    lately = np.nansum(np.abs(record.last_weights[-1000:, asleep, 0]), axis=0)
    absent = listing((names[n] for n in asleep[np.argsort(-lately, kind="stable")]), 3)
    remark = f"; there is no forecast from {absent}" if absent else ""
    summary.sentences.append(f"Most trusted now: {leaders}{remark}.")


def add_guarantees(summary: SummaryParts, record: Record) -> None:
    scores = record.scores
    if record.bound is not None:
        expert, largest = scores.hardest_expert()
        bound = record.bound(expert, int(np.count_nonzero(~np.isnan(record.table.outcomes))))
        add_regret(summary, record.table.forecasts.labels[expert], largest, bound)
    if record.average_bound is not None and math.isfinite(
        regret := scores.totals[0] - scores.totals[1]
    ):
        bound = record.average_bound / len(traits(record.loss).specs)
        summary.facts.update(average_regret=regret, average_regret_bound=bound)
        summary.sentences.append(
            f"Guarantee: regret against the plain average is {figure(regret)}, "
            f"and cannot exceed {figure(bound)}."
        )
