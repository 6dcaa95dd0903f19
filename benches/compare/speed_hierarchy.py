"""The cost of a hierarchy as large as that of the M5 competition, on invented sales."""

from collections.abc import Iterable

import numpy as np
import polars as pl

import wakeful
from harness import Line, duration, timed

ITEMS, STORES, EXPERTS, ISSUES, HORIZONS = 3000, 10, 8, 12, 4


def parents() -> pl.DataFrame:
    """The bottom level and 11 groupings."""
    item, store = np.divmod(np.arange(ITEMS * STORES), STORES)
    what = {"item": item, "department": item % 7, "category": item % 7 % 3, "": 0 * item}
    where = {"store": store, "state": store % 3, "": 0 * store}
    return pl.DataFrame(
        {
            "series" if (a, b) == ("item", "store") else f"{a} {b}": [
                f"{a}{x}/{b}{y}" for x, y in zip(ours.tolist(), theirs.tolist(), strict=True)
            ]
            for a, ours in what.items()
            for b, theirs in where.items()
        }
    )


def sales(hierarchy: pl.DataFrame) -> pl.DataFrame:
    """Mostly sparse counts. Every aggregate is forecast on its own."""
    random = np.random.default_rng(0)
    days = np.exp(random.normal(0, 0.1, ISSUES + HORIZONS))
    rates = np.exp(random.normal(-0.5, 1.3, len(hierarchy)))
    bottom = np.c_[rates, random.poisson(rates[:, None] * days)]
    names, sums = [], []
    for column in hierarchy:
        labels, codes = np.unique(column.to_numpy(), return_inverse=True)
        names += labels.tolist()
        sums.append(np.column_stack([np.bincount(codes, x) for x in bottom.T]))
    rates, outcomes = np.vstack(sums)[:, 0], np.vstack(sums)[:, 1:]
    issued, series, lead = np.indices((ISSUES, len(names), HORIZONS)).reshape(3, -1)
    spread = (0.05 + 0.3 / np.sqrt(1 + rates))[series]
    shared = random.normal(size=len(series))
    experts = {
        f"model{n}": rates[series] * np.exp(spread * (shared + random.normal(size=len(series))))
        for n in range(EXPERTS)
    }
    keys = {"issued": issued, "time": issued + lead + 1, "series": pl.Series(names).gather(series)}
    return pl.DataFrame(keys | {"y": outcomes[series, issued + lead + 1]} | experts)


def lines() -> Iterable[Line]:
    table = sales(hierarchy := parents())
    roles = {"time": "time", "issued": "issued", "series": "series"}
    apart = timed(lambda: wakeful.combine(table, **roles))[0]
    ours, result = timed(lambda: wakeful.combine(table, **roles, hierarchy=hierarchy))
    sums = (
        result.to_frame()
        .group_by("issued", "time")
        .agg(gap=pl.col("prediction").sum() / pl.col("prediction").max() - hierarchy.width)
    )
    if sums["gap"].abs().max() > 1e-9:
        raise AssertionError("the levels do not add up")
    yield Line(
        f"Auto under {hierarchy.width} crossed levels, {len(hierarchy):,} bottom series, "
        f"{len(table):,} rows x {EXPERTS} experts",
        duration(ours),
        f"without the hierarchy, {duration(apart)}",
        f"{ours / apart:.1f}x as long",
    )
