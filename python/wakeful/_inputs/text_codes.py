"""A polars column of text as small whole numbers."""

import numpy as np
import polars as pl

from wakeful._inputs.arrays import Indices


def has_runs(cells: pl.Series) -> bool:
    """Whether it starts as a column does that a long table is sorted by."""
    return len(cells) > 10_000 and len(cells.head(10_000).alias("cells").rle()) < 2000


def coded(cells: pl.Series) -> tuple[pl.Series, Indices]:
    """The distinct texts in order of first sight, and each cell's position among them."""
    cells = cells.alias("cells")  # polars takes a name like ^a.*$ for a pattern
    if has_runs(cells):
        runs = cells.rle().struct.unnest()
        distinct, of_runs = coded(runs["value"])
        return distinct, np.repeat(of_runs, runs["len"].to_numpy())
    distinct = cells.unique(maintain_order=True)
    if len(distinct) == len(cells):
        return distinct, np.arange(len(cells))
    known = distinct.drop_nulls()
    codes = cells.cast(pl.Enum(known)).to_physical()
    if len(known) == len(distinct):
        return distinct, codes.to_numpy().astype(np.intp)
    # A null comes last.
    filled = codes.cast(pl.Int64).fill_null(len(known))
    return known.extend_constant(None, 1), filled.to_numpy().astype(np.intp)
