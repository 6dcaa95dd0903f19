"""From a hub's folder to the submission for one round."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from wakeful import _checks
from wakeful._hubs import combining, members, outcomes, required, samples, submissions, target_data
from wakeful._hubs.columns import ID, KIND, MEMBER, MODEL, NUMBER, OUTPUT, ROUND, TASK, TIME, WEIGHT
from wakeful._hubs.combining import Part
from wakeful._hubs.config import CHANCES, Config, Round, Task
from wakeful._hubs.forecasts import Fault, Forecasts, gather
from wakeful._hubs.groups import Group, groups
from wakeful._hubs.layout import tables_of
from wakeful._hubs.members import Members
from wakeful._hubs.shares import Shares
from wakeful._hubs.spelling import day_of
from wakeful._hubs.submissions import File
from wakeful._scores.record import Record
from wakeful._wording import Refusal, option


@dataclass(frozen=True)
class Options:
    round: str | None
    target: str | None
    models: Sequence[str] | None
    exclude: Sequence[str]
    against: str | None
    outcomes: Path | None
    log: bool
    samples: int | None
    progress: bool


@dataclass(frozen=True)
class Ensemble:
    config: Config
    options: Options
    round: Round
    # The files up to the round, of all models, and those that name no round.
    files: list[File]
    members: Members
    against: str | None
    targets: list[str]
    # Without those that only weigh samples.
    parts: list[Part]
    pool: samples.Pool
    submission: pl.DataFrame
    weights: pl.DataFrame
    missing: list[required.Missing]
    faults: list[Fault]
    # In all rounds and in this one; and the rows with an id that tasks.json does not list.
    sample_rows: tuple[int, int]
    unasked_rows: int

    @cached_property
    def records(self) -> list[Record]:
        """Each part's rounds as they would have been submitted. The submission needs none."""
        records = [part.backtest(self.options.progress) for part in self.parts]
        values = combining.submitted(self.config, self.parts, records)
        return list(map(combining.as_submitted, self.parts, records, values))


def build(folder: Path, options: Options) -> Ensemble:
    config = Config(folder)
    models, files = submissions.find(config)
    chosen, against = (
        members.choose(config, models, options.models, options.exclude),
        options.against,
    )
    against = None if against is None else members.model_named(against, models, "against")
    last = _chosen_round(config, [x for x in files if x.model in chosen.targets], options)
    files = [file for file in files if (file.round or 0) <= last]
    one, asked = config.rounds[last], _tasks(config.rounds[last], options.target)
    targets = list(dict.fromkeys(task.target.name for task in asked))
    sampled = samples.wanted(asked, options.samples)

    wanted = {against, *(x for x in models if any(chosen.has(x, t.target) for t in asked))}
    read = [file for file in files if file.round is not None and file.model in wanted]
    forecasts = gather(
        config, read, chosen, targets, against, last if sampled else None, options.progress
    )
    learning = _parts(config, forecasts, groups(forecasts, last, targets, against), options)
    parts = [part for part in learning if part.group.output.kind != "sample"]
    pool = samples.pooled(
        config, one, forecasts, sampled, _sample_weights(config, forecasts, learning)
    )
    faults = [
        x
        for x in forecasts.faults + pool.faults
        if options.target is None or x.target in (None, *targets)
    ]
    order = {x.id: n for n, x in enumerate(config.rounds)}
    faults.sort(key=lambda x: (-order[x.round], x.model, x.problem, x.target or ""))
    if not parts and not pool.parts:
        raise Refusal(
            _why_empty(one, faults, bool(forecasts.sample_rows[last]) and not sampled, options)
        )

    rows = _rows(config, forecasts.tasks, parts, pool)
    return Ensemble(
        config,
        options,
        one,
        files,
        chosen,
        against,
        targets,
        parts,
        pool,
        _typed(config, one, rows),
        _weights(config, forecasts.tasks, parts, pool),
        list(required.missing(config, one, rows.unique(TASK))),
        faults,
        (int(forecasts.sample_rows.sum()), int(forecasts.sample_rows[last])),
        forecasts.unasked_rows,
    )


def _tasks(one: Round, name: str | None) -> list[Task]:
    """A target goes by the values of its keys, or by its target_id."""
    named = [task for task in one.tasks if name in (None, task.target.name)]
    return named or [task for task in one.tasks if task.target.id == name]


def _chosen_round(config: Config, files: list[File], options: Options) -> int:
    having, target = sorted({x.round for x in files if x.round is not None}), options.target
    if not having:
        raise Refusal(
            f"{config.model_output} has no member's file named for a round of tasks.json, like "
            f"TEAM-MODEL/{config.rounds[0].id if config.rounds else 'ROUND'}-TEAM-MODEL.csv"
        )
    if not (fitting := [n for n in having if _tasks(config.rounds[n], target)]):
        names = dict.fromkeys(task.target.name for n in having for task in config.rounds[n].tasks)
        raise Refusal(f"there is no target {target!r} among {_checks.listing(map(repr, names))}")
    if (name := options.round) is None:
        return fitting[-1]
    ids = [one.id for one in config.rounds]
    name = name if name in ids else str(day_of(name) or name)
    if name in ids and ids.index(name) in fitting:
        return ids.index(name)
    problem = "is not in tasks.json" if name not in ids else "has no files of members"
    if name in ids and ids.index(name) in having:
        problem = f"does not ask for {target!r}"
    others = _checks.listing(ids[n] for n in reversed(fitting))
    raise Refusal(f"the round {name!r} {problem}; the latest that can be made are {others}")


def _why_empty(one: Round, faults: list[Fault], has_samples: bool, options: Options) -> str:
    of = f" of {options.target!r}" * bool(options.target)
    message = f"the round {one.id} has no forecast{of} to combine"
    if problems := [f"{x.model}: {x.problem}" for x in faults if x.round == one.id]:
        message += f" ({_checks.listing(problems, 3)})"
    elif has_samples:
        return f"{message} but samples; ask for them with {option('samples')}"
    return f"{message}; choose another with {option('round')}"


def _parts(
    config: Config, forecasts: Forecasts, found: list[Group], options: Options
) -> list[Part]:
    if not found:
        return []
    if options.log and all(group.output.kind in CHANCES for group in found):
        raise Refusal(f"{option('scale')} is for quantiles, means and medians, and there are none")
    sources = target_data.read(config, options.outcomes, pl.concat(x.tasks for x in found))
    named = options.outcomes is not None and options.target is not None
    pairs = ((source, group.output) for source in sources for group in found)
    if options.outcomes and not named and not any(outcomes.speaks_of(config, *x) for x in pairs):
        raise Refusal(
            f"{option('outcomes')}: {options.outcomes} has no column {config.target_keys[0]!r}; "
            f"say which target it is of with {option('target')}"
        )
    parts = []
    for group in found:
        shares = Shares.of(config, group)
        known = outcomes.find(config, sources, group, shares, _earliest(forecasts, group), named)
        tables = tables_of(config, group, known.versions, options.log)
        parts.append(Part.of(group, known, shares, options.log, tables, options.progress))
    return parts


def _earliest(forecasts: Forecasts, group: Group) -> dict[int, date]:
    """For each round, the first day for which a member forecast the group's target."""
    own = (x.keys for x in forecasts.blocks if x.output.target == group.output.target)
    tasks = forecasts.tasks[pl.concat(own).filter(MEMBER)[TASK].unique()].drop_nulls(TIME)
    return dict(tasks.group_by(ROUND).agg(pl.col(TIME).min()).rows())


def _sample_weights(config: Config, forecasts: Forecasts, parts: list[Part]) -> pl.DataFrame:
    """Those of each target's first output type, which is its quantiles if it has them."""
    firsts = {part.group.output.target: part for part in reversed(parts)}
    none = pl.DataFrame(schema={TASK: pl.UInt32, MODEL: pl.String, WEIGHT: pl.Float64})
    weights = pl.concat([none, *(part.weights() for part in firsts.values())])
    return weights.join(forecasts.tasks, TASK).select(*config.columns, MODEL, WEIGHT)


def _rows(
    config: Config, tasks: pl.DataFrame, parts: list[Part], pool: samples.Pool
) -> pl.DataFrame:
    made = []
    for part, values in zip(
        parts, combining.submitted(config, parts, [x.run for x in parts]), strict=True
    ):
        own, ids = part.group.tasks[TASK][part.group.newest], part.group.output.ids
        made.append(
            tasks[np.repeat(own.to_numpy(), len(ids))].with_columns(
                pl.Series(ID, ids * len(own), pl.String),
                pl.Series(NUMBER, values[part.group.newest].reshape(-1)),
            )
        )
    for drawn in pool.parts:
        values = combining.within_limits(
            config, rows := tasks[drawn[TASK]], drawn[NUMBER].to_numpy()[:, None]
        )
        made.append(rows.with_columns(drawn[ID], pl.Series(NUMBER, values[:, 0])))
    return pl.concat(made)


def _typed(config: Config, one: Round, rows: pl.DataFrame) -> pl.DataFrame:
    types = {"double": pl.Float64(), "integer": pl.Int64(), "Date": pl.Date()}
    try:
        ids = rows[ID].str.to_date() if config.id_type == "Date" else rows[ID]
        ids = ids.cast(types.get(config.id_type, pl.String()))
    except pl.exceptions.PolarsError:
        ids = rows[ID]
    value = pl.col(NUMBER)
    return rows.select(
        *(config.spellings[name].typed(name) for name in one.columns),
        pl.col(KIND).cast(pl.String),
        ids,
        value=value.clip(-(2.0**62), 2.0**62).round().cast(pl.Int64) if config.whole else value,
    )


def _weights(
    config: Config, tasks: pl.DataFrame, parts: list[Part], pool: samples.Pool
) -> pl.DataFrame:
    """Each model's mean weight over the round's tasks, and its share of the samples."""
    each = [part.weights() for part in parts]
    for n, median in enumerate(parts):
        for other, weights in zip(parts, each, strict=True):
            rows, theirs = combining.medians_with_quantiles(config, median.group, other.group)
            if len(rows) and "0.5" in other.group.output.ids:
                own = median.group.tasks[TASK].gather(rows)
                pairs = pl.DataFrame({"own": own, TASK: other.group.tasks[TASK].gather(theirs)})
                taken = weights.join(pairs, TASK).select(pl.col("own").alias(TASK), MODEL, WEIGHT)
                each[n] = pl.concat([each[n].join(taken, TASK, "anti"), taken])
    each += [x.select(TASK, MODEL, pl.lit(1.0).alias(WEIGHT)) for x in pool.parts]
    weights = pl.concat(each).sort(TASK, MODEL)
    outputs = tasks[weights[TASK]]
    names = pl.Series("target", [output.target.name for output in config.outputs])
    weights = weights.select(
        names.gather(outputs[OUTPUT]), outputs[KIND].cast(pl.String), model=MODEL, weight=WEIGHT
    )
    sums = weights.group_by("target", KIND, "model").agg(pl.col("weight").sum().round(12))
    sums = sums.sort("target", KIND, "weight", "model", descending=[False, False, True, False])
    return sums.with_columns(pl.col("weight") / pl.col("weight").sum().over("target", KIND))
