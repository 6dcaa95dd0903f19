"""The summary of a hub's ensemble."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from wakeful import _checks
from wakeful._hubs.columns import MODEL
from wakeful._hubs.combining import Part
from wakeful._hubs.config import POINTS
from wakeful._hubs.ensemble import Ensemble
from wakeful._hubs.layout import scaled, shaped
from wakeful._hubs.required import Missing
from wakeful._hubs.spelling import number_of
from wakeful._inputs.arrays import Floats
from wakeful._inputs.labels import cell_of
from wakeful._scores.coverage import Band
from wakeful._scores.measure import Measure
from wakeful._scores.record import Record, Scores
from wakeful._summary import SummaryParts, Table, counted, figure, percent
from wakeful._tables.forecasts import Forecasts
from wakeful._wording import option

_MEASURES = {"quantile": "WIS", "mean": "RMSE", "median": "MAE", "pmf": "Brier", "cdf": "CRPS"}
_BASELINES = "combined", "average", "median"
_INTERVALS = 0.5, 0.8, 0.9, 0.95
_SHOWN = 20

Entry = dict[str, Any]


def summary_of(made: Ensemble) -> SummaryParts:
    pairs, summary = list(zip(made.parts, made.records, strict=True)), SummaryParts()
    entries = [_entry(made, *pair) for pair in pairs]
    models = sorted(
        {*made.weights["model"], *(x for part in made.parts for x in part.group.models)}
    )
    rounds = len({x.round for x in made.files if x.model in made.members.targets} - {None})
    summary.facts.update(
        round=made.round.id,
        rounds=rounds,
        rows=len(made.submission),
        models=models,
        excluded=made.members.excluded,
        scale="log" if made.options.log else None,
        targets=entries,
        missing=[{"output_type": x.output_type, "tasks": x.tasks} for x in made.missing],
        file_formats=made.round.file_formats,
    )
    summary.sentences.append(
        f"The ensemble for {made.round.id} has {counted(len(made.submission), 'row')}, "
        f"from {counted(len(models), 'model')} and {counted(rounds, 'round')}."
    )
    summary.sentences += map(_missing, made.missing)
    _add_members(summary, made)
    _add_scores(summary, entries, made)
    for part, record in pairs:
        if notes := _notes(part, record):
            title = f"{part.group.output.target.name} ({part.group.output.kind})"
            summary.sentences.append(f"{title}: {'; '.join(notes)}.")
    _add_outcomes(summary, made)
    _add_samples(summary, made)
    _add_left_out(summary, made)
    return summary


def _missing(lack: Missing) -> str:
    named = [f"{name} {_checks.listing(values)}" for name, values in lack.absent.items()]
    if not named:
        tasks = (" and ".join(f"{n} {x}" for n, x in task.items()) for task in lack.tasks)
        named = [_checks.listing(filter(None, tasks), 3)]
    return (
        f"The submission is incomplete: tasks.json requires the {lack.output_type} output of "
        f"{counted(len(lack.tasks), 'more task')}{': ' * any(named)}{'; '.join(named)}."
    )


def _add_members(summary: SummaryParts, made: Ensemble) -> None:
    having, members = {file.model for file in made.files}, made.members
    left_out = {model: reason for model, reason in members.left_out.items() if model in having}
    asked = [task.target for task in made.round.tasks if task.target.name in made.targets]
    for model in sorted(having & members.targets.keys()):
        if not all(members.has(model, target) for target in asked):
            left_out[model] = f"designated only for {_checks.listing(members.targets[model])}"
    summary.facts["left_out"] = left_out
    if members.designated:
        summary.sentences.append(
            f"The members are the models that model-metadata designates; {option('models', 'all')} "
            "takes every model."
        )
    for reason in dict.fromkeys(left_out.values()):
        names = [model for model in left_out if left_out[model] == reason]
        summary.sentences.append(f"Left out ({reason}): {_checks.listing(names, 100)}.")


def _entry(made: Ensemble, part: Part, record: Record) -> Entry:
    group, kind, everything = part.group, part.group.output.kind, np.ones(len(record.table), bool)
    # Hubs give WIS also for a single level.
    measure = Measure("WIS", False, 2) if kind == "quantile" else Measure.of(record.loss)

    def mean(total: float, count: float) -> float:
        return float(measure(total / count)) if count else math.nan

    def losses(rows: Any) -> Entry:
        rows = rows & ~np.isnan(record.scores.combined)
        with np.errstate(over="ignore"):
            totals = {name: getattr(record.scores, name)[rows].sum() for name in _BASELINES}
        return {"scored_rows": int(rows.sum())} | {
            n: mean(x, rows.sum()) for n, x in totals.items()
        }

    entry: Entry = {"target": group.output.target.name, "output_type": kind}
    entry |= {"measure": _MEASURES[kind], "rows": len(group.tasks)} | losses(everything)
    rival = None if group.against is None else scaled(group.output, group.against, part.log)
    if rival is not None:
        alone = Forecasts(shaped(group.output, rival[:, None]), None)
        scores = Scores.of(
            replace(record.table, forecasts=alone),
            record.loss,
            record.full_predictions,
            part.settings.limits,
        )
        shared = int(scores.expert_rows[0])
        entry["against"] = {
            "name": made.against,
            "rows": shared,
            "own": mean(scores.expert_loss[0], shared),
            "combined": mean(scores.combined_loss[0], shared),
        }
    bands = _bands(part, record, rival) if kind == "quantile" and entry["scored_rows"] else {}

    def coverage(rows: Any, names: slice) -> list[Entry]:
        lines: list[Entry] = [{"interval": width} for width in bands]
        for line, each in zip(lines, bands.values(), strict=True):
            for name, band in list(each.items())[names]:
                judged, inside = band.judge(np.where(rows, record.table.outcomes, np.nan))
                line[name] = float(inside.sum() / judged.sum()) if judged.any() else math.nan
        return lines

    if bands:
        entry["coverage"] = coverage(everything, slice(None))
    if (name := made.config.horizon) is not None:
        horizons = group.tasks.select(made.config.spellings[name].typed(name)).to_series()
        entry["horizons"] = [
            {"horizon": x, **losses(rows), "coverage": coverage(rows, slice(1))}
            for x in horizons.unique().drop_nulls().sort()
            if (rows := horizons.eq_missing(x).to_numpy()).any()
        ]
    return entry


def _bands(part: Part, record: Record, rival: Floats | None) -> dict[float, dict[str, Band]]:
    """The usual central intervals that the levels give, or else the widest."""
    places = {round(number_of(x), 7): place for place, x in enumerate(part.group.output.ids)}
    ends = {
        round(1 - 2 * level, 7): [place, places[round(1 - level, 7)]]
        for level, place in places.items()
        if level < 0.5 and round(1 - level, 7) in places
    }
    bands = {}
    for width in [x for x in _INTERVALS if x in ends] or list(ends)[:1]:
        # Sleepers sort last.
        given = np.sort(record.table.forecasts.values[:, :, ends[width]].transpose(0, 2, 1))
        awake = np.count_nonzero(~np.isnan(given[:, :1]), axis=2, keepdims=True)
        middle = [np.take_along_axis(given, n // 2, 2)[:, :, 0] / 2 for n in (awake - 1, awake)]
        intervals = {
            "combined": record.predictions[:, ends[width]],
            "average": np.nansum(given / awake, axis=2),
            "median": middle[0] + middle[1],
        } | ({} if rival is None else {"against": rival[:, ends[width]]})
        bands[width] = {name: Band(width, *x.T) for name, x in intervals.items()}
    return bands


def _add_scores(summary: SummaryParts, entries: list[Entry], made: Ensemble) -> None:
    def add(title: str, columns: list[str], lines: list[list[str]]) -> None:
        if lines:
            summary.tables.append(Table(title, ["", *columns], lines))

    def figures(entry: Entry) -> list[str]:
        return [f"{entry['scored_rows']:,}", *(figure(entry[name]) for name in _BASELINES)]

    scored = [(f"{x['target']} ({x['output_type']})", x) for x in entries if x["scored_rows"]]
    against, columns = made.against, ["tasks", "combined", "mean", "median"]
    if made.options.log:
        summary.sentences.append(
            "Quantiles, means and medians are learned and scored as log(1 + x)."
        )
    add(
        "Loss over all rounds, beside the mean and the median of the models",
        ["", *columns],
        [[title, entry["measure"], *figures(entry)] for title, entry in scored],
    )
    lines = []
    for title, entry in scored:
        if (x := entry.get("against")) and x["rows"]:
            lines.append(
                [title, entry["measure"], f"{x['rows']:,}", figure(x["combined"]), figure(x["own"])]
            )
        elif x:
            summary.sentences.append(f"{title}: {against} has no forecast with an outcome.")
    add(f"Loss on the tasks that {against} forecast", ["", *columns[:2], str(against)], lines)
    add(
        "Coverage of the central intervals",
        ["interval", *columns[1:], *filter(None, [against])],
        [
            [entry["target"], f"{100 * x['interval']:g}%", *map(percent, list(x.values())[1:])]
            for entry in entries
            for x in entry.get("coverage", ())
        ],
    )
    lines = []
    for title, entry in scored:
        if (
            1
            < len(horizons := [x for x in entry.get("horizons", ()) if x["scored_rows"]])
            <= _SHOWN
        ):
            for x in horizons:
                widest = (
                    f"{percent(y['combined'])} of {100 * y['interval']:g}%"
                    for y in x["coverage"][-1:]
                )
                lines.append([title, str(x["horizon"]), *figures(x), next(widest, "")])
    add("By horizon", ["horizon", *columns, "covered"], lines)


def _notes(part: Part, record: Record) -> list[str]:
    table, group, notes = record.table, part.group, list[str]()
    has_outcome = ~np.isnan(table.outcomes)
    issues = part.tables.forecasts["issued"].unique()
    known = part.tables.outcomes.drop_nulls("value")["known"]
    informed = int((issues >= known.min()).sum()) if len(known) else 0
    if not has_outcome.any():
        notes.append("target-data has no outcome" + ", so the models count alike" * (not informed))
    elif not informed:
        notes.append("no outcome was known by this round, so the models count alike")
    elif table.series is not None and table.time is not None:
        codes, past = (
            table.series.codes,
            table.time.instants <= table.time.instants[has_outcome].max(),
        )
        if len(lost := np.setdiff1d(codes[past], codes[has_outcome])):
            names = _checks.listing(cell_of(table.series.labels[code]) for code in lost)
            notes.append(f"target-data has no outcome for {names}")
    if part.outcomes.versioned and 0 < informed < len(issues) / 2 - 2:
        notes.append(
            f"by their as_of, only the last {informed} of {len(issues)} rounds knew an outcome"
        )
    if group.unfit:
        unfit = counted(group.unfit, "forecast")
        notes.append(f"left out {unfit} with another set of output_type_id than this round's")
    if len(wild := record.events.wild_forecasts):
        names = _checks.listing(group.models[n] for n in np.unique(wild[:, 1]).tolist())
        notes.append(f"set aside {counted(len(wild), 'forecast')} as wild, of {names}")
    if group.output.target.compositional and group.output.kind in POINTS and part.shares is None:
        notes.append(
            "the members' shares add up over no column, so the ensemble's may not sum to 1"
        )
    return notes + part.outcomes.notes


def _add_outcomes(summary: SummaryParts, made: Ensemble) -> None:
    found = [part.outcomes for part in made.parts]
    plain, versioned = (
        list(dict.fromkeys(name for x in found if x.versioned is flag for name in x.sources))
        for flag in (False, True)
    )
    summary.facts["outcomes"] = {"with_as_of": versioned, "without_as_of": plain}
    if plain:
        summary.sentences.append(
            f"Outcomes are from {_checks.listing(plain)}, as last revised: there are no versions."
        )
    if versioned:
        summary.sentences.append(
            f"The ensemble uses {_checks.listing(versioned)} as of {made.round.cutoff}. Each "
            "earlier round uses what was known at its deadline, and all are scored on the latest."
        )


def _add_samples(summary: SummaryParts, made: Ensemble) -> None:
    say, pool, (total, latest) = summary.sentences.append, made.pool, made.sample_rows
    summary.facts.update(sample_rows=total, samples=pool.counts if pool.parts else [])
    if pool.parts:
        models = counted(pl.concat(pool.parts)[MODEL].n_unique(), "model")
        counts = " or ".join(counted(count, "sample") for count in pool.counts)
        say(f"Each task has {counts}, pooled from those of {models}.")
        if len(pool.counts) > 1:
            say("hubValidations asks for one number in all tasks, and tasks.json allows none.")
    elif pool.counts:
        say("No member has samples to pool in this round.")
    elif total:
        advice = f"; {option('samples')} pools them" * bool(latest)
        rows = counted(total, "sample row was", "sample rows were")
        say(f"{rows} left out, {latest:,} in this round{advice}.")
    if pool.shortened:
        shortened = counted(pool.shortened, "sample was", "samples were")
        say(f"{shortened} cut to the tasks that the others have, since all must have the same.")


def _add_left_out(summary: SummaryParts, made: Ensemble) -> None:
    say, faults = summary.sentences.append, made.faults
    summary.facts["set_aside"] = [fault._asdict() for fault in faults]
    if lacking := [name for name in made.targets if name not in made.weights["target"]]:
        say(f"This round has nothing to combine for {_checks.listing(lacking)}.")
    if made.unasked_rows:
        rows = counted(made.unasked_rows, "row was", "rows were")
        say(f"{rows} left out for an output_type_id that tasks.json does not list.")
    read = {*made.members.targets, made.against}
    if strays := [x.path.name for x in made.files if x.round is None and x.model in read]:
        files = counted(len(strays), "file was", "files were")
        say(f"{files} left out for naming no round of tasks.json: {_checks.listing(strays, 3)}.")
    if not faults:
        return
    unreadable = sum(fault.forecasts is None for fault in faults)
    forecasts = sum(fault.forecasts or 0 for fault in faults)
    parts = [counted(forecasts, "faulty forecast")] * bool(forecasts)
    parts += [counted(unreadable, "unreadable file")] * bool(unreadable)
    models = _checks.listing(dict.fromkeys(fault.model for fault in faults), 30)
    say(f"Set aside: {' and '.join(parts)}, of {models}.")
    lines = [
        [
            f"{x.model}: {x.problem}",
            x.round,
            x.target or "",
            f"{x.forecasts:,}" if x.forecasts else "all",
        ]
        for x in faults[:_SHOWN]
    ]
    title = "Set aside" + f" (the latest {_SHOWN} of {len(faults):,})" * (len(faults) > _SHOWN)
    summary.tables.append(Table(title, ["", "round", "target", "forecasts"], lines))
