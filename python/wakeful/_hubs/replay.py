"""Running a group through the combiner, so that each round knows only what it could have."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from wakeful import losses
from wakeful._experts.engine import Engine
from wakeful._experts.settings import Settings
from wakeful._hubs import outcomes
from wakeful._hubs.config import POINTS, Config, Output
from wakeful._hubs.groups import Group
from wakeful._hubs.outcomes import Outcomes, Source
from wakeful._hubs.spelling import number_of
from wakeful._hubs.tasks import Tasks
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import Coded, together
from wakeful._scores.record import Record, Scores
from wakeful._settings import Loss
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.table import ForecastTable, Origin
from wakeful._time.stamps import Stamps, Times

# Pinball loss has no levels 0 and 1, which a hub may ask for.
_EDGE = 1e-6


@dataclass(frozen=True)
class Replay:
    output: Output
    record: Record
    # The hub's task for each of the record's rows.
    tasks: Indices
    outcomes: Outcomes
    # The sums of the model that is compared with, as the one expert of a table.
    against: Scores | None
    against_values: Floats | None
    unfit: int


def earliest_times(config: Config, tasks: Tasks, groups: Sequence[Group]) -> Times:
    """For each round, the first day that any of these groups forecasts, or NaT."""
    earliest = np.full(len(config.rounds), "NaT", "M8[D]")
    for group in groups:
        np.fmin.at(earliest, tasks.rounds[group.tasks], tasks.times[group.tasks])
    return earliest


def replay(
    config: Config,
    tasks: Tasks,
    group: Group,
    sources: Sequence[Source],
    earliest: Times,
    progress: bool,
) -> Replay:
    output, rounds, times = group.output, tasks.rounds[group.tasks], tasks.times[group.tasks]
    codes = {name: tasks.codes[name][group.tasks] for name in config.spellings}
    days, cutoffs = (
        np.array([getattr(one, name) for one in config.rounds], "M8[D]")
        for name in ("day", "cutoff")
    )
    played = np.unique(rounds)
    found = outcomes.find(config, sources, output, codes, times, cutoffs[played[-1]])
    if found.reported is None:
        # An outcome comes before the deadline, and before every time that the round forecasts.
        ready, cutoffs = times, np.fmin(cutoffs, earliest - 1)
    else:
        # A report of a day that has not yet come is of a part of it.
        ready = np.where(times > found.reported, times, found.reported)
    known = _known(ready, days[rounds], days[played], cutoffs[played])

    loss, grid = _loss(output)

    def as_scored(values: Floats) -> Floats:
        if grid is None:
            return values
        return np.where(np.isnan(values), np.nan, grid[np.nan_to_num(values).astype(np.intp)])

    columns = [name for name in config.spellings if codes[name].any()]
    frame = pl.DataFrame([config.spellings[name].column(name, codes[name]) for name in columns])
    table = ForecastTable(
        Forecasts(_shaped(output, group.values), list(group.models)),
        as_scored(found.latest),
        _stamps(np.where(np.isnat(times), days[rounds], times)),
        issued=_stamps(days[rounds]),
        known=known,
        series=_series(config, output, codes, np.isnat(times)),
        origin=Origin(Frame(frame), list(columns), target="observation"),
    )
    limits = None if output.kind in ("pmf", "cdf") else (output.low, output.high)
    settings = Settings.checked(loss=loss, limits=limits)
    if found.reported is None:
        record = Engine(settings).play(table, progress=progress, all_weights=False, lasting=False)
    else:
        versions = _Versions(as_scored(found.first), as_scored(found.then), rounds == played[-1])
        record = _play_versions(settings, versions, table, False, progress)

    scores, rival = None, group.against
    if rival is not None:
        alone = replace(table, forecasts=Forecasts(_shaped(output, rival[:, None]), None))
        scores = Scores.of(alone, loss, record.full_predictions, settings.limits)
    return Replay(output, record, group.tasks, found, scores, rival, group.unfit)


def _stamps(days: Times) -> Stamps:
    return Stamps.plain(days.astype("M8[us]"))


def _known(ready: Times, issued: Times, days: Times, cutoffs: Times) -> Times:
    """The day of the first round that may know each outcome, or one after the last round."""
    # What is learned stays learned, so a round may know no more than a later one may.
    cutoffs = np.minimum.accumulate(cutoffs[::-1])[::-1]
    known = np.append(days, days[-1] + 1)[np.searchsorted(cutoffs, ready)]
    return np.maximum(known, issued + 1).astype("M8[us]")  # type: ignore[no-any-return]


def _loss(output: Output) -> tuple[Loss, Floats | None]:
    """The loss, and for a cdf the number that each of its points stands for."""
    numbers = np.array(list(map(number_of, output.ids)))
    if output.kind == "quantile":
        return losses.Pinball(np.clip(numbers, _EDGE, 1 - _EDGE).tolist()), None
    if output.kind == "cdf":
        if len(numbers) < 2 or not np.isfinite(numbers).all():
            numbers = np.arange(max(len(numbers), 2), dtype=float)
        return losses.CRPS(numbers.tolist()), numbers
    # Log loss is infinite wherever a team rules out what then happens.
    named = {"mean": losses.Square(), "median": losses.Absolute(), "pmf": losses.Brier()}
    return named[output.kind], None


def _shaped(output: Output, values: Floats) -> Floats:
    """As the loss takes them. A lone category or threshold gets a second, for all the rest."""
    if output.kind in POINTS:
        return values[:, :, 0]
    if output.kind == "cdf":
        values = np.maximum.accumulate(values, axis=2)
    if output.kind == "quantile" or values.shape[2] > 1:
        return values
    return np.concatenate([values, 0 * values + (output.kind == "cdf")], axis=2)


def _series(
    config: Config, output: Output, codes: dict[str, Indices], undated: Any
) -> Coded | None:
    """What is observed: the task, less its target and all that tells of time."""
    timing = {*config.origins, *config.derived, config.time, *dict(output.target.keys)}
    if config.horizon is not None and not codes[config.horizon][undated].any():
        timing.add(config.horizon)
    columns = []
    for name in (name for name in codes if name not in timing and codes[name].any()):
        used, rows = np.unique(codes[name], return_inverse=True)
        texts = [config.spellings[name].labels[code] or "NA" for code in used]
        labels, order = np.unique(texts, return_inverse=True)
        columns.append(Coded(order[rows], labels.tolist()))
    return together(columns) if columns else None


@dataclass(frozen=True)
class _Versions:
    """Each row's outcome as first reported and at the last round, and the rows of that round."""

    first: Floats
    then: Floats
    last: Any


def _play_versions(
    settings: Settings,
    versions: _Versions,
    table: ForecastTable,
    all_weights: bool,
    progress: bool = False,
) -> Record:
    """The table's own outcomes, the latest, only score the rounds.

    The last round learns from the outcomes as they stood at its deadline. Some of those were
    revised after earlier rounds, which therefore come from a second run, on the first reports.
    """

    def learning(values: Floats, progress: bool) -> Record:
        taught = replace(table, outcomes=values)
        engine = Engine(settings)
        return engine.play(taught, progress=progress, all_weights=all_weights, lasting=False)

    # A refit can be of some of the rows.
    rows = slice(None) if table.origin.rows is None else table.origin.rows
    first, then, now = versions.first[rows], versions.then[rows], versions.last[rows]
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(learning, first, False) if (np.abs(first - then) > 0).any() else None
        record = learning(then, progress)
    if second is not None:
        past = second.result()
        for name in ("full_predictions", "offsets"):
            getattr(record, name)[~now] = getattr(past, name)[~now]
        if all_weights:
            earlier = ~record.steps.of(now)
            record.last_weights[earlier] = past.last_weights[earlier]
    scores = Scores.of(table, settings.loss, record.full_predictions, settings.limits)
    return replace(
        record, table=table, scores=scores, refit=partial(_play_versions, settings, versions)
    )
