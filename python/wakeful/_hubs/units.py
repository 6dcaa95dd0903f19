"""Whether a table's outcomes are in other units than the target's.

Each round judges only what it knows, so that no later outcome changes what it submits.
"""

import polars as pl

from wakeful._hubs.columns import AS_OF, NUMBER, ROW
from wakeful._hubs.config import Output
from wakeful._hubs.deadlines import Deadlines
from wakeful._hubs.forecasts import SLACK
from wakeful._hubs.groups import Group

# They are if most of so many are so many times off the members' median, all to one side.
_ENOUGH, _TIMES, _MOST = 10, 8, 0.75
# Or if so many, and this share, are outside the limits. Zeros do not count: they suit any unit.
_FEW, _SOME = 3, 0.25


def beyond_limits(output: Output) -> pl.Expr:
    return ~pl.col(NUMBER).is_between(output.low - SLACK, output.high + SLACK)


def doubts(group: Group, reports: pl.DataFrame, deadlines: Deadlines) -> pl.Series:
    """For each of the deadlines' days, the evidence or null."""
    reports, value, middle = reports.sort(ROW, AS_OF), pl.col(NUMBER), pl.col("middle")
    middles = group.middles.select(middle=pl.concat_list(pl.all()).list.median())
    flags = reports.hstack(middles[reports[ROW]]).select(
        nonzero=value != 0,
        beyond=(value != 0) & beyond_limits(group.output),
        negative=(value < 0) | (value.is_not_null() & (middle < 0)),
        compared=(middle > 0) & (value >= 0),
        high=(middle > 0) & (value > _TIMES * middle),
        positive=(middle > 0) & (value > 0),
        low=(value > 0) & (value < middle / _TIMES),
    )
    # A version takes the place of the one before it.
    flags, again = flags.fill_null(False).cast(pl.Int32), reports[ROW].diff() == 0
    changes = flags - flags.shift().select(pl.all() * again).fill_null(0)
    changes = changes.group_by(day=deadlines.first_to_learn(reports)).sum()
    days = pl.select(day=pl.int_range(len(deadlines.days), dtype=pl.UInt32))
    counts = days.join(changes, "day", "left", maintain_order="left").fill_null(0)
    counts = counts.select(pl.exclude("day").cum_sum())

    def off(side: str, among: str, words: str) -> pl.Expr:
        # Ratios say nothing of a target that can have either sign.
        telling = (pl.col(among) >= _ENOUGH) & (_ENOUGH * pl.col("negative") < pl.col(among))
        text = pl.format(f"{{}} of {{}} outcomes are {words} the members' median", side, among)
        return pl.when(telling & (pl.col(side) > _MOST * pl.col(among))).then(text)

    limits = f"the target's limits, {group.output.low:g} to {group.output.high:g}"
    outside = pl.when(pl.col("beyond") >= pl.max_horizontal(_FEW, _SOME * pl.col("nonzero")))
    return counts.select(
        pl.coalesce(
            outside.then(
                pl.format(f"{{}} of {{}} outcomes are outside {limits}", "beyond", "nonzero")
            ),
            off("high", "compared", f"over {_TIMES} times"),
            off("low", "positive", f"under 1/{_TIMES} of"),
        )
    ).to_series()
