"""The summary of a hub's ensemble."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import _checks
from wakeful._hubs.config import Round
from wakeful._hubs.forecasts import Fault
from wakeful._hubs.replay import Replay
from wakeful._hubs.spelling import number_of
from wakeful._inputs.labels import cell_of
from wakeful._summary import Draft, Table, counted, figure, percent

_MEASURES = {"quantile": "WIS", "mean": "RMSE", "median": "MAE", "pmf": "Brier", "cdf": "CRPS"}
_INTERVALS = 0.5, 0.8, 0.9, 0.95
_FAULTS_SHOWN = 20


@dataclass(frozen=True)
class Run:
    # That of the hub's folder.
    name: str
    round: Round
    rounds: int
    rows: int
    replays: list[Replay]
    against: str | None
    excluded: list[str]
    faults: list[Fault]
    # In all rounds, and in the last.
    sample_rows: tuple[int, int]
    unasked_rows: int
    # The files whose name has no round of tasks.json.
    strays: list[str]
    # Those that were asked for.
    targets: list[str]


def scorecard(run: Run) -> Draft:
    entries = [_entry(one, run.against) for one in run.replays]
    models = sorted({str(x) for one in run.replays for x in one.record.table.forecasts.labels})
    summary = Draft()
    summary.facts.update(
        round=run.round.id,
        rounds=run.rounds,
        rows=run.rows,
        models=models,
        excluded=run.excluded,
        targets=entries,
        sample_rows=run.sample_rows[0],
        set_aside=[fault._asdict() for fault in run.faults],
    )
    summary.sentences.append(
        f"The ensemble for {run.round.id} has {counted(run.rows, 'row')}, "
        f"from {counted(len(models), 'model')} and {counted(run.rounds, 'round')}."
    )
    _add_scores(summary, entries, run.against)
    _add_coverage(summary, entries, run.against)
    for one in run.replays:
        summary.sentences += _notes(one, run.against)
    _add_outcomes(summary, run)
    _add_left_out(summary, run)
    return summary


def _reported(kind: str, total: float, count: float) -> float:
    """WIS is twice the mean pinball loss."""
    mean = float(total) / count if count else math.nan
    return 2 * mean if kind == "quantile" else math.sqrt(mean) if kind == "mean" else mean


def _entry(one: Replay, against: str | None) -> dict[str, Any]:
    kind, scores = one.output.kind, one.record.scores
    count = int(np.count_nonzero(~np.isnan(scores.combined)))
    entry: dict[str, Any] = {"target": one.output.target.name, "output_type": kind}
    entry |= {"measure": _MEASURES[kind], "rows": len(one.tasks), "scored_rows": count}
    with np.errstate(over="ignore"):
        for name in ("combined", "average", "median"):
            entry[name] = _reported(kind, np.nansum(getattr(scores, name)), count)
    if (rival := one.against) is not None:
        shared = int(rival.expert_rows[0])
        entry["against"] = {
            "name": against,
            "rows": shared,
            "own": _reported(kind, rival.expert_loss[0], shared),
            "combined": _reported(kind, rival.combined_loss[0], shared),
        }
    if kind == "quantile" and count:
        entry["coverage"] = _coverage(one)
    return entry


def _coverage(one: Replay) -> list[dict[str, float]]:
    """Of the usual central intervals that the levels give, or else of the widest."""
    places = {round(number_of(label), 7): place for place, label in enumerate(one.output.ids)}
    ends = {
        round(1 - 2 * level, 7): [place, places[round(1 - level, 7)]]
        for level, place in places.items()
        if level < 0.5 and round(1 - level, 7) in places
    }
    table, entries = one.record.table, []
    rows = np.flatnonzero(~np.isnan(one.record.scores.combined))
    for width in [x for x in _INTERVALS if x in ends] or list(ends)[:1]:
        # Sleepers sort last.
        given = np.sort(table.forecasts.values[:, :, ends[width]][rows].transpose(0, 2, 1))
        awake = np.count_nonzero(~np.isnan(given[:, :1]), axis=2, keepdims=True)
        middle = [np.take_along_axis(given, n // 2, 2)[:, :, 0] / 2 for n in (awake - 1, awake)]
        intervals = {
            "combined": one.record.predictions[rows][:, ends[width]],
            "average": np.nansum(given / awake, axis=2),
            "median": middle[0] + middle[1],
        }
        if one.against_values is not None:
            intervals["against"] = one.against_values[rows][:, ends[width]]
        entry, outcomes = {"interval": width}, table.outcomes[rows]
        for name, (lower, upper) in ((name, x.T) for name, x in intervals.items()):
            covered = np.count_nonzero((lower <= outcomes) & (outcomes <= upper))
            judged = np.count_nonzero(~np.isnan(lower))
            entry[name] = float(covered / judged) if judged else math.nan
        entries.append(entry)
    return entries


def _title(entry: dict[str, Any]) -> str:
    return f"{entry['target']} ({entry['output_type']})"


def _add_scores(summary: Draft, entries: list[dict[str, Any]], against: str | None) -> None:
    if not (scored := [entry for entry in entries if entry["scored_rows"]]):
        return
    names = ["combined", "average", "median"]
    lines = [
        [_title(e), e["measure"], f"{e['scored_rows']:,}", *(figure(e[name]) for name in names)]
        for e in scored
    ]
    title = "Loss over all rounds, beside the mean and the median of the models"
    summary.tables.append(Table(title, ["", "", "tasks", "combined", "mean", "median"], lines))
    lines = [
        [_title(e), e["measure"], f"{x['rows']:,}", figure(x["combined"]), figure(x["own"])]
        for e in scored
        if (x := e.get("against")) and x["rows"]
    ]
    if lines and against:
        title = f"Loss on the tasks that {against} forecast"
        summary.tables.append(Table(title, ["", "", "tasks", "combined", against], lines))


def _add_coverage(summary: Draft, entries: list[dict[str, Any]], against: str | None) -> None:
    lines = [
        [entry["target"], f"{100 * line['interval']:g}%", *map(percent, list(line.values())[1:])]
        for entry in entries
        for line in entry.get("coverage", ())
    ]
    columns = ["", "interval", "combined", "mean", "median", *([against] if against else [])]
    if lines:
        summary.tables.append(Table("Coverage of the central intervals", columns, lines))


def _notes(one: Replay, against: str | None) -> list[str]:
    table, found, notes = one.record.table, one.outcomes, []
    assert table.known is not None and table.issued is not None
    has_outcome, due = ~np.isnan(table.outcomes), table.known <= table.issued.instants.max()
    if not has_outcome.any():
        notes.append("target-data has no outcome, so the models count alike")
    elif not (due & ~np.isnan(found.then)).any():
        notes.append("no outcome was known by this round, so the models count alike")
    elif table.series is not None:
        codes = table.series.codes
        lost = np.setdiff1d(codes[table.time.instants <= _latest(one)], codes[has_outcome])  # type: ignore[union-attr]
        if len(lost):
            names = _checks.listing(cell_of(table.series.labels[code]) for code in lost)
            notes.append(f"target-data has no outcome for {names}")
    if one.against is not None and has_outcome.any() and not one.against.expert_rows[0]:
        notes.append(f"{against} has no forecast with an outcome")
    for count, noun, rest in [
        (one.unfit, "forecast", "with another set of output_type_id than this round's"),
        (found.disputed, "outcome", "given twice with different values"),
        (found.unreadable, "outcome", "that could not be read"),
    ]:
        if count:
            notes.append(f"left out {counted(count, noun)} {rest}")
    if len(wild := one.record.events.wild_forecasts):
        names = _checks.listing(table.forecasts.labels[n] for n in np.unique(wild[:, 1]).tolist())
        notes.append(f"set aside {counted(len(wild), 'forecast')} as wild, of {names}")
    if found.lacking:
        notes.append(f"the outcomes do not say their {_checks.listing(found.lacking)}")
    return [f"{one.output.target.name} ({one.output.kind}): {'; '.join(notes)}."] * bool(notes)


def _latest(one: Replay) -> Any:
    table = one.record.table
    assert table.time is not None
    return table.time.instants[~np.isnan(table.outcomes)].max()


def _add_outcomes(summary: Draft, run: Run) -> None:
    found = [one.outcomes for one in run.replays]
    plain, versioned = (
        list(dict.fromkeys(n for x in found if (x.reported is None) is flag for n in x.sources))
        for flag in (True, False)
    )
    summary.facts["outcomes"] = {"with_as_of": versioned, "without_as_of": plain}
    if plain:
        summary.sentences.append(
            f"Outcomes are from {_checks.listing(plain)}, as last revised: there is no as_of."
        )
    if versioned:
        summary.sentences.append(
            f"The ensemble uses {_checks.listing(versioned)} as of {run.round.cutoff}. Earlier "
            "rounds learn from first reports, and all are scored on the latest."
        )


def _add_left_out(summary: Draft, run: Run) -> None:
    say, (total, latest) = summary.sentences.append, run.sample_rows
    done = {one.output.target.name for one in run.replays}
    if lacking := [name for name in run.targets if name not in done]:
        say(f"This round has nothing to combine for {_checks.listing(lacking)}.")
    if total:
        rows = counted(total, "sample row was", "sample rows were")
        say(f"{rows} left out, {latest:,} in this round.")
    if any(task.needs_samples and task.target.name in done for task in run.round.tasks):
        say("The hub requires samples, which the submission lacks.")
    if run.unasked_rows:
        rows = counted(run.unasked_rows, "row was", "rows were")
        say(f"{rows} left out for an output_type_id that tasks.json does not list.")
    if run.strays:
        files = counted(len(run.strays), "file was", "files were")
        say(
            f"{files} left out for naming no round of tasks.json: {_checks.listing(run.strays, 3)}."
        )
    if not run.faults:
        return
    counts = Counter(fault.forecasts is None for fault in run.faults)
    forecasts = sum(fault.forecasts or 0 for fault in run.faults)
    parts = [counted(forecasts, "faulty forecast")] * bool(forecasts)
    parts += [counted(counts[True], "unreadable file")] * bool(counts[True])
    models = _checks.listing(dict.fromkeys(fault.model for fault in run.faults), 30)
    say(f"Set aside: {' and '.join(parts)}, of {models}.")
    lines = [
        [
            f"{x.model}: {x.problem}",
            x.round,
            x.target or "",
            f"{x.forecasts:,}" if x.forecasts else "all",
        ]
        for x in run.faults[:_FAULTS_SHOWN]
    ]
    title = "Set aside" + f" (the latest {len(lines)} of {len(run.faults):,})" * (
        len(lines) < len(run.faults)
    )
    summary.tables.append(Table(title, ["", "round", "target", "forecasts"], lines))
