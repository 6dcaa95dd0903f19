"""The weighted linear pool of the members' samples, which keeps each trajectory whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from wakeful._hubs.columns import (
    ENTRY,
    ID,
    MODEL,
    NUMBER,
    OUTPUT,
    PROBLEM,
    TASK,
    WEIGHT,
    numbered,
)
from wakeful._hubs.config import Config, Round, Sampling, Task
from wakeful._hubs.forecasts import NO_NUMBER, SLACK, TWICE, Fault, Forecasts, faults_in
from wakeful._wording import Refusal, option

# A unit is one compound task, and its cells are the tasks within it, such as horizons.
_UNIT, _CELL, _DRAW, _NEW_ID = "(unit)", "(cell)", "(draw)", "(id)"
_PATH = [_UNIT, MODEL, ID]
_USUAL = 100


def wanted(tasks: Sequence[Task], samples: int | None) -> dict[Task, int]:
    """The tasks that get samples, and how many: the same number for all, where that can be."""
    taking = {x: own for x in tasks if (own := x.model_task.sampling) is not None and samples != 0}
    if samples is None:
        taking = {x: own for x, own in taking.items() if "sample" in x.model_task.required_kinds}
    elif samples and not taking:
        raise Refusal(f"{option('samples')}: this round takes no samples")
    for task, own in taking.items():
        if samples is not None and not own.least <= samples <= own.most:
            allowed = (
                f"{own.most:,}" if own.least == own.most else f"from {own.least:,} to {own.most:,}"
            )
            raise Refusal(
                f"{option('samples')}: the hub takes {allowed} for each task of "
                f"{task.target.name!r}, not {samples:,}"
            )
    count = samples or max([_USUAL, *(own.least for own in taking.values())])
    count = min([count, *(own.most for own in taking.values())])
    return {task: max(count, own.least) for task, own in taking.items()}


@dataclass
class Pool:
    # For each task, in the model tasks that were asked for.
    counts: list[int]
    # TASK, MODEL, ID and NUMBER.
    parts: list[pl.DataFrame] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # The trajectories whose further tasks were dropped, since all samples must have the same.
    shortened: int = 0
    # The ids that have been used. One may not serve two model tasks.
    used: int = 0


def pooled(
    config: Config,
    one: Round,
    forecasts: Forecasts,
    tasks: dict[Task, int],
    weights: pl.DataFrame,
) -> Pool:
    """`weights` has the task columns, MODEL and WEIGHT of the round's other forecasts."""
    pool, rows = (
        Pool(sorted(set(tasks.values()))),
        forecasts.samples.join(forecasts.tasks.drop(PROBLEM), TASK),
    )
    rows = rows.with_columns(pl.col(MODEL).cast(pl.String)).unique([TASK, MODEL, ID, NUMBER])
    for model_task, count in {task.model_task: n for task, n in tasks.items()}.items():
        sampling = model_task.sampling
        assert sampling is not None
        own = [n for n, x in enumerate(config.tasks) if x in tasks and x.model_task is model_task]
        cells = [name for name in config.free(one.columns) if name not in sampling.compound]
        part = numbered(rows.filter(pl.col(ENTRY).is_in(own)), sampling.compound, _UNIT)
        part = _of_one_shape(config, _sound(config, numbered(part, cells, _CELL), pool), pool)
        if len(part):
            units = part.select(*config.columns, _UNIT).unique()
            known = units.join(weights, config.columns, nulls_equal=True).sort(pl.all())
            draws = _draws(part, known.group_by(_UNIT, MODEL).agg(pl.col(WEIGHT).mean()), count)
            drawn = draws.with_columns(_ids(sampling, len(draws), count, pool)).join(part, _PATH)
            pool.parts.append(
                drawn.sort(_DRAW, TASK).select(TASK, MODEL, pl.col(_NEW_ID).alias(ID), NUMBER)
            )
    return pool


def _sound(config: Config, rows: pl.DataFrame, pool: Pool) -> pl.DataFrame:
    low, high = (
        pl.lit(pl.Series([getattr(x, end) for x in config.outputs])).gather(pl.col(OUTPUT))
        for end in ("low", "high")
    )
    value = pl.col(NUMBER)
    checks = {
        "a sample has no output_type_id": pl.col(ID).is_null(),
        NO_NUMBER: ~value.is_finite().fill_null(False),
        TWICE: pl.len().over(*_PATH, _CELL) > 1,
        "a sample is outside the hub's limits": ~value.is_between(low - SLACK, high + SLACK),
    }
    problems = (pl.when(faulty).then(pl.lit(problem)) for problem, faulty in checks.items())
    rows = rows.with_columns(pl.coalesce(*problems).alias(PROBLEM))
    return _without_faulty(config, rows.with_columns(pl.col(PROBLEM).min().over(_PATH)), pool)


def _without_faulty(config: Config, rows: pl.DataFrame, pool: Pool) -> pl.DataFrame:
    aside = rows.drop_nulls(PROBLEM).sort(TASK).unique(_PATH, keep="first")
    for (entry,), own in aside.group_by(ENTRY):
        pool.faults += faults_in(config, own, config.tasks[entry].target.name)
    return rows.filter(pl.col(PROBLEM).is_null())


def _of_one_shape(config: Config, rows: pl.DataFrame, pool: Pool) -> pl.DataFrame:
    """All samples of a model task must have the same cells: those that keep the most forecasts."""
    paths = rows.group_by(_PATH).agg(pl.col(_CELL).sort())
    shapes = {frozenset(x): n for x, n in paths.drop(ID).unique().group_by(_CELL).len().rows()}

    def worth(shape: frozenset[int]) -> tuple[int, int, list[int]]:
        return (
            len(shape) * sum(n for x, n in shapes.items() if shape <= x),
            len(shape),
            sorted(shape),
        )

    best = max(shapes, key=worth, default=frozenset())
    inside = pl.col(_CELL).is_in(list(best))
    problem = pl.when(inside.sum().over(_PATH) < len(best)).then(
        pl.lit("a sample lacks tasks that the pool's other samples have")
    )
    rows = _without_faulty(config, rows.with_columns(problem.alias(PROBLEM)), pool)
    pool.shortened += rows.filter(~inside).n_unique(_PATH)
    return rows.filter(inside)


def _draws(rows: pl.DataFrame, weights: pl.DataFrame, count: int) -> pl.DataFrame:
    """The trajectories that are drawn, unit by unit, with their number in _DRAW.

    Each model gets its weight's share of the count, evenly spread from its low trajectories to its
    high ones. A model that gave only samples weighs as much as the others do on average.
    """
    random, weight = np.random.default_rng(0), pl.col(WEIGHT)
    paths = rows.sort(_CELL).group_by(_PATH).agg(NUMBER)
    paths = paths.sort(_UNIT, MODEL, pl.col(NUMBER).list.sum(), ID).with_row_index("path")
    models = paths.group_by(_UNIT, MODEL, maintain_order=True).agg(
        first=pl.first("path"), has=pl.len()
    )
    models = models.join(weights, [_UNIT, MODEL], "left", maintain_order="left")
    models = models.with_columns(weight.fill_null(weight.mean().over(_UNIT)).fill_null(1) + 1e-12)
    models = models.with_columns(exact=(count * weight / weight.sum().over(_UNIT)).round(9))
    least = pl.col("exact").floor()
    extra = (least - pl.col("exact")).rank("ordinal") <= count - least.sum()
    models = models.with_columns(
        quota=(least + extra.over(_UNIT)).cast(pl.Int64), start=random.random(len(models))
    )
    draws = models.filter(pl.col("quota") > 0).with_columns(n=pl.int_ranges("quota")).explode("n")
    place = (pl.col("n") + pl.col("start")) * pl.col("has") / pl.col("quota")
    drawn = paths[draws.select(pl.col("first") + place.cast(pl.UInt32)).to_series()].select(_PATH)
    # In no order, so that the first few are a fair sample too.
    return drawn.sort(_UNIT, pl.lit(pl.Series(random.random(len(drawn))))).with_row_index(_DRAW)


def _ids(sampling: Sampling, count: int, each: int, pool: Pool) -> pl.Series:
    if sampling.ids:
        return pl.Series(_NEW_ID, sampling.ids[:each] * (count // each), pl.String)
    numbers = range(pool.used + 1, pool.used + count + 1)
    pool.used += count
    if sampling.id_length is None or len(str(pool.used)) <= sampling.id_length:
        return pl.Series(_NEW_ID, numbers).cast(pl.String)
    ids = pl.Series(_NEW_ID, [f"s{np.base_repr(number, 36)}" for number in numbers])
    if len(ids[-1]) > sampling.id_length:
        raise Refusal(
            f"{pool.used:,} samples cannot have ids of {sampling.id_length} characters, as "
            f"tasks.json asks; choose fewer with {option('samples')}"
        )
    return ids
