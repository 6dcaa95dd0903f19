"""A group and its outcomes as the two frames of the road."""

from datetime import timedelta

import numpy as np
import polars as pl

from wakeful import losses
from wakeful._hubs.columns import DAY, NUMBER, ROUND, ROW, TIME, filled, numbered
from wakeful._hubs.config import CHANCES, POINTS, Config, Output
from wakeful._hubs.groups import Group
from wakeful._hubs.spelling import number_of
from wakeful._inputs.arrays import Floats
from wakeful._inputs.frames import Frame
from wakeful._settings import Loss
from wakeful._tables import versions
from wakeful._tables.frames import Form, Tables, values_column
from wakeful._tables.table import Origin
from wakeful._time.stamps import Stamps
from wakeful._wording import Refusal, option

# Pinball loss has no levels 0 and 1, which a hub may ask for.
_EDGE = 1e-6
_MOMENT = pl.Datetime("us")


def tables_of(config: Config, group: Group, known: pl.DataFrame, log: bool) -> Tables:
    """`known` has the versions of the outcomes."""
    output, tasks = group.output, group.tasks
    columns = filled(tasks, config.columns)
    series = _series_columns(config, group, columns)
    tasks = numbered(tasks, series, "(series)")
    labels = tasks.unique("(series)").sort("(series)")
    labels = labels.select(pl.col(series).cast(pl.String).fill_null("NA"))

    day = pl.lit(pl.Series([one.day for one in config.rounds])).gather(pl.col(ROUND))
    issued = day.cast(_MOMENT)
    # An outcome can depend on the round, as a change since then does, so each row has its own.
    rows = tasks.select(
        series="(series)",
        time=pl.coalesce(TIME, day).cast(_MOMENT),
        issued=issued,
        tie=issued.cast(pl.Int64),
    )
    known, (loss, grid) = known.sort(DAY), _loss(output)
    numbers = (
        known[NUMBER] if grid is None else pl.Series(grid).gather(known[NUMBER].cast(pl.UInt32))
    )
    # A task's own outcome is learned only after it has been issued.
    outcomes = rows[known[ROW]].with_columns(
        value=pl.Series(scaled(output, numbers.to_numpy(), log), nan_to_null=True),
        known=pl.max_horizontal(pl.lit(known[DAY]).cast(_MOMENT), pl.col("issued") + timedelta(1)),
    )

    values = shaped(output, scaled(output, group.values, log))
    stamps = Stamps.plain(np.zeros(0, "M8[us]"))
    form = Form(
        list(group.models),
        values.shape[2:],
        loss,
        list(labels.rows()) if series else [()],
        len(series),
        stamps,
        stamps,
        versioned=True,
    )
    keys = Frame(tasks.select(config.spellings[name].typed(name) for name in columns))
    return Tables(
        rows.with_columns(values_column(values)),
        versions.effective(outcomes.drop("issued")),
        form,
        False,
        Origin(keys, list(columns), target="observation"),
    )


def _series_columns(config: Config, group: Group, columns: list[str]) -> list[str]:
    """What is observed: the task, less its target and all that tells of time."""
    timing = {*config.origins, *config.derived, config.time, *dict(group.output.target.keys)}
    undated = group.tasks.filter(pl.col(TIME).is_null())
    if config.horizon is not None and not filled(undated, [config.horizon]):
        timing.add(config.horizon)
    return [name for name in columns if name not in timing]


def _loss(output: Output) -> tuple[Loss, Floats | None]:
    """The loss, and for a cdf the number that each of its points stands for."""
    numbers = np.array(list(map(number_of, output.ids)))
    if output.kind in ("quantile", "sample"):
        return losses.Pinball(np.clip(numbers, _EDGE, 1 - _EDGE).tolist()), None
    if output.kind == "cdf":
        if len(numbers) < 2 or not np.isfinite(numbers).all():
            numbers = np.arange(max(len(numbers), 2), dtype=float)
        return losses.CRPS(numbers.tolist()), numbers
    # Log loss is infinite wherever a team rules out what then happens.
    named = {"mean": losses.Square(), "median": losses.Absolute(), "pmf": losses.Brier()}
    return named[output.kind], None


def scaled(output: Output, values: Floats, log: bool) -> Floats:
    """As they are learned and scored."""
    if not log or output.kind in CHANCES:
        return values
    if (values <= -1).any():
        raise Refusal(
            f"{option('scale', 'log')} takes log(1 + x), and {output.target.name!r} has the value "
            f"{np.nanmin(values):g}"
        )
    return np.log1p(values)


def shaped(output: Output, values: Floats) -> Floats:
    """As the loss takes them. A lone category or threshold gets a second, for all the rest."""
    if output.kind in POINTS:
        return values[:, :, 0]
    if output.kind == "cdf":
        values = np.maximum.accumulate(values, axis=2)
    if output.kind not in CHANCES or values.shape[2] > 1:
        return values
    return np.concatenate([values, 0 * values + (output.kind == "cdf")], axis=2)
