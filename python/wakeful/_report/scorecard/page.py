"""The report on a combination: the questions that a reader has, in their order."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np

from wakeful._inputs.arrays import Indices
from wakeful._plots import combination as plots
from wakeful._report import Alarm, Answers, Folded, Heading, Panels, Part, Picture, Section
from wakeful._report.scorecard import (
    accuracy,
    alerts,
    breakdown,
    calibration,
    latest,
    planning,
    run,
)
from wakeful._scores.alerts.found import Alerts
from wakeful._scores.alerts.window import checked_steps
from wakeful._scores.coverage import bands
from wakeful._scores.latest import latest_rows, separate_series
from wakeful._scores.record import Record
from wakeful._summary import SummaryParts, Table, counted, figure

_FANS, _OPEN, _LISTED = 6, 15, 500
_LARGEST_DRAWN = 1e300
_BETTER = "Is it better?"
_QUESTIONS = [
    "What is the forecast now?",
    "Is anything broken?",
    _BETTER,
    "Where is it better?",
    "Is it calibrated?",
    "What does each expert add?",
    "Guarantees",
    "About this run",
]


def sections(record: Record, found: Alerts, summary: SummaryParts) -> list[Section]:
    """What `summary` says besides, such as a command's remarks on its input, comes last."""
    told, scored = SummaryParts(), record.scores.count > 0
    trust, coverage, guarantees, running = (
        SummaryParts(),
        SummaryParts(),
        SummaryParts(),
        SummaryParts(),
    )
    accuracy.add_running(running, record)
    alerts.add_alerts(told, record.base, found)
    run.add_trust(trust, record.base)
    calibration.add_coverage(coverage, record)
    planning.add_totals(coverage, record)
    if scored:
        accuracy.add_experts(told, record)
        accuracy.add_horizons(told, record)
        run.add_guarantees(guarantees, record)
    said = {
        line for draft in (told, trust, coverage, guarantees, running) for line in draft.sentences
    }
    said |= {planning.overrides(record)} if record.table.overrides is not None else set()
    others: list[Part] = [x for x in [*summary.opening, *summary.sentences[1:]] if x not in said]
    others += [
        _fitted(table)
        for table in summary.tables
        if table not in told.tables and not table.title.startswith(latest.OPEN_ROWS)
    ]
    answers: list[Iterable[Part]] = [
        _now(record),
        _broken(record.base, found),
        [
            *running.sentences,
            *([*breakdown.tests(record), _picture(record, "gain")] if scored else []),
        ],
        map(_fitted, [*told.tables[1:], *breakdown.by_group(record)] if scored else []),
        _calibrated(record, coverage),
        [*trust.sentences, *breakdown.experts(record.base), _picture(record, "weights")]
        if len(record.table)
        else [],
        _guarantees(record, guarantees),
        others,
    ]
    if not _drawable(record):
        answers = [[x for x in parts if not isinstance(x, Panels | partial)] for parts in answers]
        answers[0] = ["There are no pictures, since a value is too large to draw.", *answers[0]]
    page = [Section(title, list(parts)) for title, parts in zip(_QUESTIONS, answers, strict=True)]
    glance = list(planning.questions(record))
    return [Section("", [Answers(glance)]), *page] if glance else page


def side_by_side(
    pages: Mapping[str, tuple[str, list[Section]]], summary: SummaryParts
) -> list[Section]:
    """Several combinations, each with its headline and sections, question by question."""
    merged: dict[str, list[Part]] = {title: [] for title in _QUESTIONS}
    merged[_BETTER] += map(_fitted, summary.tables[:1])
    merged[_QUESTIONS[-1]] += [*summary.sentences[1:], *map(_fitted, summary.tables[1:])]
    for name, (headline, page) in pages.items():
        for section in (section for section in page if section.title):
            if parts := [headline] * (section.title == _BETTER) + [*section.parts]:
                merged[section.title] += [Heading(name), *parts]
    return [Section(title, parts) for title, parts in merged.items()]


def _picture(record: Record, kind: str, series: Hashable = None) -> Picture:
    return partial(plots.draw, record, kind, series)


def _drawable(record: Record) -> bool:
    """An axis needs room beyond its values, which the largest floats do not leave."""
    shown = record.table.outcomes, record.table.forecasts.values, record.predictions
    ends = (end.reduce(x, axis=None, initial=0) for x in shown for end in (np.fmin, np.fmax))
    return all(abs(end) < _LARGEST_DRAWN for end in ends)


def _fitted(table: Table) -> Part:
    return table if len(table.rows) <= 2 * _OPEN else Folded(table)


def _now(record: Record) -> Iterator[Part]:
    if not len(record.table):
        return
    rows = latest_rows(record, record.steps.rows(np.arange(len(record.table))))
    chosen: list[Hashable] = [None]
    if columns := separate_series(record):
        codes = _largest(record, rows, columns[0].codes[rows])
        chosen = [columns[0].labels[code] for code in codes[:_FANS]]
        if len(codes) > _FANS:
            yield f"These are the {_FANS} largest of its {len(codes):,} series."
    if not np.isnan(record.table.outcomes[rows]).any():
        yield "The outcomes of the latest forecast are known already."
    yield Panels([_picture(record, "fan", series) for series in chosen])
    size = counted(len(rows), "row")
    size = f"the last {_LISTED} of {size}" if len(rows) > _LISTED else size
    table = latest.forecast_table(record, rows[-_LISTED:], f"The latest forecast ({size})")
    yield table if len(rows) <= _OPEN else Folded(table)


def _largest(record: Record, rows: Indices, codes: Indices) -> list[int]:
    sizes = np.abs(np.nan_to_num(record.predictions[rows].reshape(len(rows), -1))).max(axis=1)
    return list(dict.fromkeys(codes[np.argsort(-sizes, kind="stable")].tolist()))


def _broken(record: Record, found: Alerts) -> Iterator[Part]:
    for sentence in (told := list(alerts.newest_sentences(record, found)))[:_OPEN]:
        yield Alarm(sentence)
    if not told:
        yield "There is no alert in the newest rows."
    if earlier := alerts.earlier_counts(found):
        yield earlier
    if (checked := len(checked_steps(record))) < len(record.table):
        yield f"The feeds were checked in the latest {checked:,} rows."
    if listed := alerts.latest(record, found, _LISTED):
        title = f"All {counted(found.count, 'alert')}, newest first"
        if found.count > _LISTED:
            title = f"The newest {_LISTED} of {found.count:,} alerts"
        lines = [
            [
                x["kind"].replace("_", " "),
                "" if x["expert"] is None else str(x["expert"]),
                x["row"],
                figure(math.nan if x["value"] is None else x["value"]),
            ]
            for x in listed
        ]
        yield Folded(Table(title, ["kind", "expert", "row", "value"], lines, 3))


def _calibrated(record: Record, coverage: SummaryParts) -> Iterator[Part]:
    yield from coverage.sentences
    if (table := calibration.coverage_table(record)) is not None:
        if len(bands(record)) > 2:
            yield _picture(record, "coverage")
        yield _fitted(table)


def _guarantees(record: Record, guarantees: SummaryParts) -> Iterator[Part]:
    if not guarantees.sentences:
        return
    yield (
        "Regret is the combination's total loss less a rival's. Its bound holds whatever the "
        "outcomes are, and is usually far above what happens."
    )
    yield from guarantees.sentences
    if record.average_bound is not None:
        yield _picture(record, "regret")
    if record.bound is not None:
        yield _picture(record, "bound")
