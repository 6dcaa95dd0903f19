"""The distinct tasks that the teams forecast, placed in tasks.json and in time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful._hubs.config import Config, Output, Round, Task
from wakeful._hubs.spelling import NO_DAY, Spelling, day_of
from wakeful._hubs.submissions import KIND
from wakeful._inputs.arrays import Indices
from wakeful._inputs.labels import Coded
from wakeful._tables.keys import distinct
from wakeful._time.stamps import Times


@dataclass(frozen=True)
class Tasks:
    """Each array has an entry for each round, task and output type that some file has."""

    rounds: Indices
    codes: dict[str, Indices]
    # The position in `outputs`, or -1 for a task that the hub does not ask for.
    output_of: Indices
    outputs: list[Output]
    # The day that is forecast. NaT where there is none, as for a season's peak.
    times: Times
    # What is wrong with those that are not asked for.
    problems: dict[int, str]


def placed(
    config: Config,
    spellings: dict[str, Spelling],
    rounds: Indices,
    codes: dict[str, Indices],
    votes: Any,
) -> Tasks:
    """`votes` counts the models that forecast each task."""
    outputs: dict[Output, int] = {}
    output_of, steps = np.full(len(rounds), -1), np.full(len(rounds), "", "U5")
    days = np.array([one.day for one in config.rounds], "M8[D]")[rounds]
    times = np.full(len(rounds), NO_DAY)
    if config.time is not None:
        times = spellings[config.time].days()[codes[config.time]]

    own = np.ones(len(rounds), bool)
    for variable in {one.variable for one in config.rounds if one.variable}:
        ids = [
            spellings[variable].code(one.id) if one.variable == variable else -1
            for one in config.rounds
        ]
        own &= (np.array(ids)[rounds] < 0) | (np.array(ids)[rounds] == codes[variable])
    for task, in_rounds in _rounds_of_tasks(config):
        rows = np.flatnonzero(in_rounds[rounds] & own & (output_of < 0))
        for name in config.spellings:
            rows = rows[_fits(config, task, name, codes[name][rows], times[rows])]
        steps[rows] = task.target.unit or ""
        for kind, output in task.outputs.items():
            of_kind = rows[codes[KIND][rows] == spellings[KIND].code(kind)]
            output_of[of_kind] = outputs.setdefault(output, len(outputs))

    problems = {
        row: _problem(config, config.rounds[rounds[row]], spellings, codes, times, row)
        for row in np.flatnonzero(output_of < 0).tolist()
    }
    if config.horizon is not None:
        for name in (name for name in config.origins if spellings[name].dated):
            origins = spellings[name].days()[codes[name]]
            days = np.where(np.isnat(origins), days, origins)
        ahead = _ahead(days, spellings[config.horizon].numbers()[codes[config.horizon]], steps)
        if config.time is not None:
            for row in _outvoted(config, rounds, codes, output_of, times, ahead, votes).tolist():
                output_of[row] = -1
                problems[row] = f"its {config.time} does not go with its {config.horizon}"
        times = np.where(np.isnat(times) & config.dated, ahead, times)
    return Tasks(rounds, codes, output_of, list(outputs), times, problems)


def _rounds_of_tasks(config: Config) -> list[tuple[Task, Any]]:
    found: dict[int, tuple[Task, Any]] = {}
    for position, one in enumerate(config.rounds):
        for task in one.tasks:
            found.setdefault(id(task), (task, np.zeros(len(config.rounds), bool)))[1][position] = 1
    return list(found.values())


def _fits(config: Config, task: Task, name: str, codes: Any, times: Any) -> Any:
    allowed = task.allowed.get(name, frozenset([None]))
    fits = config.spellings[name].among(allowed)[codes]
    # A hub does not check the values of a derived column.
    if name == config.time and name in config.derived and allowed != {None}:
        return fits | ~np.isnat(times)
    return fits


def _problem(
    config: Config,
    one: Round,
    spellings: dict[str, Spelling],
    codes: dict[str, Indices],
    times: Times,
    row: int,
) -> str:
    labels = {name: spelling.labels[codes[name][row]] for name, spelling in spellings.items()}
    for name, label in labels.items():
        if label is not None and spellings[name].dated and np.isnat(day_of(label)):
            return f"its {name}, {label!r}, is not a date written like 2024-01-31"
    if one.variable is not None and labels[one.variable] not in (one.id, None):
        return f"its {one.variable}, {labels[one.variable]!r}, is not that of the file's name"
    tasks = one.tasks
    keys = [name for task in tasks for name, _ in task.target.keys]
    for name in dict.fromkeys([*keys, *config.spellings]):
        if name == config.time and name in config.derived and not np.isnat(times[row]):
            tasks = [task for task in tasks if task.allowed.get(name, {None}) != {None}]
        else:
            tasks = [task for task in tasks if labels[name] in task.allowed.get(name, {None})]
        if not tasks:
            break
    else:
        name = KIND
    if labels[name] is None:
        return f"its {name} is missing"
    return f"tasks.json does not ask for the {name} {labels[name]!r}"


def _ahead(days: Times, horizons: Any, steps: Any) -> Times:
    """So many days, weeks or months after each day. The end of a month stays one."""
    counts = np.where(np.abs(horizons) < 1e5, horizons, 0).astype(np.int64)
    month = days.astype("M8[M]")
    last = (month + counts + 1).astype("M8[D]") - 1
    monthly = np.minimum((month + counts).astype("M8[D]") + (days - month), last)
    monthly = np.where((days + 1).astype("M8[M]") > month, last, monthly)
    later = [days + counts, days + 7 * counts, monthly]
    units = [(steps == unit) & (counts == horizons) for unit in ("day", "week", "month")]
    return np.asarray(np.select(units, later, NO_DAY))


def _outvoted(
    config: Config,
    rounds: Indices,
    codes: dict[str, Indices],
    output_of: Indices,
    times: Times,
    ahead: Times,
    votes: Any,
) -> Indices:
    """Tasks whose date is not the one that most forecasts give for their round and horizon.

    Hubs count horizons in their own ways, so the plain count only settles a tie.
    """
    assert config.horizon is not None
    rows = np.flatnonzero((output_of >= 0) & ~np.isnat(times) & (codes[config.horizon] > 0))
    tasks = [task for one in config.rounds for task in one.tasks]
    names = {config.horizon, *config.origins, *(n for task in tasks for n, _ in task.target.keys)}
    keys = [Coded(codes[name][rows], config.spellings[name].labels) for name in names]
    _, horizon_of = distinct([rounds[rows], *keys])
    firsts, date_of = distinct([horizon_of, times[rows]])
    off = np.abs(times[rows] - ahead[rows])[firsts].view(np.int64)
    ranked = np.lexsort([times[rows][firsts], off, -np.bincount(date_of, votes[rows])])
    _, best = np.unique(horizon_of[firsts][ranked], return_index=True)
    return rows[ranked[best][horizon_of] != date_of]  # type: ignore[no-any-return]
