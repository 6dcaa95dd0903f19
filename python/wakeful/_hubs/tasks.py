"""The distinct tasks that the teams forecast, placed in tasks.json and in time."""

from collections.abc import Mapping

import polars as pl

from wakeful._hubs.columns import ENTRY, KIND, OUTPUT, PROBLEM, ROUND, TASK, TIME
from wakeful._hubs.config import Config, Round, Task
from wakeful._hubs.spelling import Label, day_of, days_of

# The number of members that forecast a task.
VOTES = "(votes)"
_AHEAD = "(ahead)"


def placed(config: Config, tasks: pl.DataFrame) -> pl.DataFrame:
    """`tasks` has ROUND, the task columns, KIND and VOTES. They come back in order, with TASK,
    ENTRY and TIME, and with OUTPUT or else the PROBLEM for which the hub does not ask for them."""
    tasks = tasks.sort(ROUND, *config.columns, KIND).with_row_index(TASK)
    dates = pl.lit(None, pl.Date) if config.time is None else days_of(config.time)
    tasks = tasks.with_columns(dates.alias(TIME))
    numbers = {output: n for n, output in enumerate(config.outputs)}
    entries = pl.DataFrame(
        [
            (n, kind, numbers[output], task.target.unit)
            for n, task in enumerate(config.tasks)
            for kind, output in task.outputs.items()
        ],
        {ENTRY: pl.UInt32, KIND: tasks[KIND].dtype, OUTPUT: pl.UInt32, "(unit)": pl.String},
        orient="row",
    )
    fitting = (pl.when(_fits(config, task)).then(n) for n, task in enumerate(config.tasks))
    own = tasks.filter(_is_of_its_round(config))
    asked = own.with_columns(pl.coalesce(*fitting).cast(pl.UInt32).alias(ENTRY))
    asked = asked.join(entries, [ENTRY, KIND])

    unasked = tasks.join(asked, TASK, "anti")
    problems = [_problem(config, config.rounds[x[ROUND]], x) for x in unasked.iter_rows(named=True)]
    unasked = unasked.with_columns(pl.Series(PROBLEM, problems, pl.String))
    if config.horizon is not None:
        asked = _with_horizons(config, asked, config.horizon)
    tasks = pl.concat([asked, unasked], how="diagonal").sort(TASK)
    return tasks.select(TASK, ROUND, *config.columns, KIND, ENTRY, OUTPUT, TIME, PROBLEM)


def _is_of_its_round(config: Config) -> pl.Expr:
    """The round that a row names must be that of its file."""
    fits = pl.lit(True)
    for variable in {one.variable for one in config.rounds if one.variable}:
        ids = pl.Series([x.id if x.variable == variable else None for x in config.rounds])
        own = pl.lit(ids).gather(pl.col(ROUND))
        fits &= own.is_null() | (own == pl.col(variable).cast(pl.String))
    return fits


def _fits(config: Config, task: Task) -> pl.Expr:
    fits = [pl.col(ROUND).is_in([n for n, one in enumerate(config.rounds) if task in one.tasks])]
    for name in config.columns:
        allowed = task.allowed.get(name, frozenset([None]))
        listed = pl.col(name).is_in([x for x in allowed if x is not None])
        fits.append(listed.fill_null(None in allowed))
        # A hub does not check the values of a derived column.
        if name == config.time and name in config.derived and allowed != {None}:
            fits[-1] |= pl.col(TIME).is_not_null()
    return pl.all_horizontal(fits)


def _problem(config: Config, one: Round, row: Mapping[str, Label]) -> str:
    for name, spelling in config.spellings.items():
        if row[name] is not None and spelling.dated and not day_of(row[name]):
            return f"its {name}, {row[name]!r}, is not a date written like 2024-01-31"
    if one.variable is not None and row[one.variable] not in (one.id, None):
        return f"its {one.variable}, {row[one.variable]!r}, is not that of the file's name"
    tasks = one.tasks
    for name in dict.fromkeys([*config.target_keys, *config.columns]):
        if name == config.time and name in config.derived and row[TIME] is not None:
            tasks = [task for task in tasks if task.allowed.get(name, {None}) != {None}]
        else:
            tasks = [task for task in tasks if row[name] in task.allowed.get(name, {None})]
        if not tasks:
            break
    else:
        name = KIND
    if row[name] is None:
        return f"its {name} is missing"
    return f"tasks.json does not ask for the {name} {row[name]!r}"


def _with_horizons(config: Config, tasks: pl.DataFrame, horizon: str) -> pl.DataFrame:
    """A task's date must be the one that most members give for its round and horizon.

    Hubs count horizons in their own ways, so the plain count only settles a tie, and dates the
    tasks that have no date.
    """
    key = list(dict.fromkeys([ROUND, horizon, *config.origins, *config.target_keys]))
    dates = tasks.group_by(*key, TIME, "(unit)").agg(pl.col(VOTES).sum())
    dates = dates.with_columns(_ahead(config, horizon).alias(_AHEAD))
    off = (pl.col(TIME) - pl.col(_AHEAD)).abs()
    usual = pl.col(TIME).sort_by(-pl.col(VOTES).cast(pl.Int64), off, TIME, nulls_last=True)
    outvoted = pl.col(horizon).is_not_null() & (
        pl.col(TIME) != usual.drop_nulls().first().over(key)
    )
    problem = pl.when(outvoted).then(pl.lit(f"its {config.time} does not go with its {horizon}"))
    dates = dates.with_columns(problem.alias(PROBLEM)).drop(VOTES)
    return tasks.join(dates, [*key, TIME, "(unit)"], nulls_equal=True).with_columns(
        pl.when(pl.col(PROBLEM).is_null()).then(OUTPUT),
        pl.coalesce(TIME, _AHEAD) if config.dated else TIME,
    )


def _ahead(config: Config, horizon: str) -> pl.Expr:
    """So many days, weeks or months after the task's origin. The end of a month stays one."""
    origins = [days_of(name) for name in reversed(config.origins) if config.spellings[name].dated]
    days = pl.lit(pl.Series([one.day for one in config.rounds])).gather(pl.col(ROUND))
    start, unit = pl.coalesce(*origins, days), pl.col("(unit)")
    steps = pl.col(horizon).cast(pl.String).cast(pl.Int16, strict=False)
    letters = unit.replace_strict({"day": "d", "week": "w", "month": "mo"}, default=None)
    later = start.dt.offset_by(steps.cast(pl.String) + letters)
    at_end = (unit == "month") & (start == start.dt.month_end())
    return pl.when(at_end).then(later.dt.month_end()).otherwise(later)
