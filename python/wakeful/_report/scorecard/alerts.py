"""Alerts in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wakeful._checks import listing
from wakeful._scores.alerts.found import NOBODY, Alerts, Found
from wakeful._scores.alerts.window import single_values
from wakeful._scores.record import Record
from wakeful._summary import SummaryParts, counted, figure, percent

_SENTENCES, _LISTED = 8, 100


def add_alerts(summary: SummaryParts, record: Record, alerts: Alerts) -> None:
    """A sentence for each alert in the newest rows, and a count of the others."""
    told = list(newest_sentences(record, alerts))
    summary.sentences += [f"Alert: {sentence}" for sentence in told[:_SENTENCES]]
    if len(told) > _SENTENCES:
        summary.sentences.append(f"The newest rows have {len(told) - _SENTENCES:,} more such.")
    if earlier := earlier_counts(alerts):
        summary.sentences.append(earlier)
    summary.facts.update(
        alert_counts={found.kind: len(found.rows) for found in alerts.found},
        newest_alerts=alerts.newest_count,
        alerts=latest(record, alerts, _LISTED),
    )


def earlier_counts(alerts: Alerts) -> str:
    counts = [
        f"{found.kind.replace('_', ' ')} ({others:,})"
        for found, newest in zip(alerts.found, alerts.newest, strict=True)
        if (others := np.count_nonzero(~newest))
    ]
    return f"Other alerts: {', '.join(counts)}." if counts else ""


def latest(record: Record, alerts: Alerts, most: int) -> list[dict[str, Any]]:
    """The last alerts, newest first."""
    numbers = record.issue_numbers
    if alerts.earlier:
        numbers = np.r_[numbers, np.full(len(alerts.earlier), len(numbers))]
    picks = [
        (bool(flags[n]), int(numbers[found.rows[n]]), found, n)
        for found, flags in zip(alerts.found, alerts.newest, strict=True)
        for n in np.lexsort([-numbers[found.rows], ~flags])[:most].tolist()
    ]
    picks = sorted(picks, key=lambda pick: (not pick[0], -pick[1]))[:most]
    rows = [int(found.rows[n]) for *_, found, n in picks]
    return [
        {
            "row": place,
            "expert": None if found.experts[n] == NOBODY else alerts.experts[found.experts[n]],
            "kind": found.kind,
            "value": None if np.isnan(found.values[n]) else float(found.values[n]),
            "newest": newest,
        }
        for (newest, _, found, n), place in zip(picks, _places(record, alerts, rows), strict=True)
    ]


def newest_sentences(record: Record, alerts: Alerts) -> Iterator[str]:
    """One for each cause: experts that fail alike in the same issue share a sentence."""
    followers = set(alerts.successors.values())
    prefix = "expert " * (record.table.forecasts.names is None)
    names = [f"{prefix}{name}" for name in alerts.experts]
    batches = {x.kind: x for x in map(Found.take, alerts.found, alerts.newest) if len(x.rows)}
    for kind, batch in batches.items():
        if kind == "new_expert":
            if new := [names[n] for n in batch.experts.tolist() if n not in followers]:
                yield f"{listing(new)} {'is a new expert' if len(new) == 1 else 'are new experts'}."
            continue
        # A feed of zeros or of a code is both, and being wild says it all.
        if kind == "frozen" and "wild_forecast" in batches:
            batch = batch.take(~np.isin(batch.experts, batches["wild_forecast"].experts))
        for found in _by_cause(record, batch):
            experts = np.unique(found.experts[found.experts != NOBODY]).tolist()
            heirs = [names[alerts.successors[n]] for n in experts if n in alerts.successors]
            yield _sentence(record, alerts, found, [names[n] for n in experts], heirs)


def _by_cause(record: Record, batch: Found) -> Iterator[Found]:
    """Splits alerts of one kind by the issue in which each expert's begin."""
    experts, which = np.unique(batch.experts, return_inverse=True)
    onsets = np.zeros(len(experts), np.intp)
    if len(experts) > 1:
        onsets[:] = len(record.table)
        np.minimum.at(onsets, which, record.issue_numbers[batch.rows])
    return (batch.take(onsets[which] == onset) for onset in np.unique(onsets))


def _sentence(
    record: Record, alerts: Alerts, found: Found, names: list[str], heirs: list[str]
) -> str:
    count, row, value = len(found.rows), int(found.rows[0]), float(found.values[0])
    place, example = _places(record, alerts, [row])[0], ", such as" if count > 1 else ":"
    name, one = listing(names), len(names) == 1
    share = found.values[np.unique(found.experts, return_index=True)[1]].sum()
    weight = "" if np.isnan(share) else f", which had {share:.0%} of the weight,"
    seem = "seems" if one else "seem"
    match found.kind:
        case "wild_forecast":
            wild = counted(count, "wild forecast")
            followed = " No sound forecast was left to follow." * _has_no_other(record, found)
            return f"{name} gave {wild}{example} {figure(value)} ({place}).{followed}"
        case "missing":
            return f"{name}{weight} {'is' if one else 'are'} missing ({place})."
        case "frozen":
            return (
                f"{name} {seem} frozen: {'it' if one else 'one'} repeats {figure(value)} ({place})."
            )
        case "renamed":
            return (
                f"{name}{weight} {seem} renamed to {listing(heirs)}, which start{'s' * one} afresh."
            )
        case "no_forecast":
            return f"{counted(count, 'row has', 'rows have')} no forecast{example} {place}."
        case "changed_forecast":
            rows = counted(count, "row")
            return f"forecasts were changed after their issue in {rows}{example} {place}."
        case "wild_outcome":
            shown = "the one" if np.isnan(value) else figure(value)
            return (
                f"{counted(count, 'outcome is', 'outcomes are')} wild{example} {shown} ({place})."
            )
        case "revised_outcome":
            before = alerts.earlier[row - len(record.table)].before
            return (
                f"{counted(count, 'outcome was', 'outcomes were')} revised{example} "
                f"{before:.10g} to {value:.10g} ({place})."
            )
    return f"recent coverage has drifted down to {percent(value)} ({place})."


def _has_no_other(record: Record, found: Found) -> bool:
    """Whether these are all the forecasts of some row."""
    rows, counts = np.unique(found.rows, return_counts=True)
    return bool((np.count_nonzero(~np.isnan(single_values(record, rows)), axis=1) == counts).any())


def moment_text(moment: Any) -> str:
    if isinstance(moment, np.datetime64):
        return str(np.datetime_as_string(moment, "auto")).replace("T", " ")
    return f"{moment:.15g}" if isinstance(moment, float) else str(moment)


def key_texts(record: Record, rows: Any) -> dict[str, list[str]]:
    """The rows' keys as the user gave them, or else their places in the input."""
    table = record.table
    keys = {
        str(name): _without_midnight(list(map(moment_text, column)))
        for name, column in table.origin.take(rows).keys().items()
    }
    return keys or {"": [table.places.of(row) for row in rows.tolist()]}


def _without_midnight(texts: list[str]) -> list[str]:
    days = [text.removesuffix(" 00:00:00") for text in texts]
    return texts if any(map(str.__eq__, days, texts)) else days


def _places(record: Record, alerts: Alerts, rows: list[int]) -> list[str]:
    size = len(record.table)
    here = np.array([row for row in rows if row < size], np.intp)
    keys = key_texts(record, here) if len(here) else {}
    texts = (
        ", ".join(f"{name} {cell}".strip() for name, cell in zip(keys, cells, strict=True))
        for cells in zip(*keys.values(), strict=True)
    )
    return [
        next(texts) if row < size else _earlier_place(record, alerts, row - size) for row in rows
    ]


def _earlier_place(record: Record, alerts: Alerts, index: int) -> str:
    series, time = alerts.earlier[index][:2]
    zone = " UTC" * (record.table.time is not None and record.table.time.zoned)
    return f"time {moment_text(time)}{zone}" + ("" if series is None else f", series {series}")
