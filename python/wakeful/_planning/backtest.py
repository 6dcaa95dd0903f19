"""The plan of a whole table, whose outcomes may have been corrected."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from wakeful._experts.engine import Engine
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Flags
from wakeful._planning.layer import ISSUED, Figures, as_record, figures_of
from wakeful._planning.request import Request
from wakeful._scores.record import Record
from wakeful._tables import versions
from wakeful._tables.frames import Tables, spread_out, table_of
from wakeful._time.stamps import keys_of


def planned(base: Record, settings: Settings, request: Request, corrected: Tables | None) -> Record:
    """`corrected` are the two frames, if an outcome has several versions."""
    figures = figures_of(base, settings, request)
    if corrected is not None and request.learns(settings):
        figures = with_corrections(figures, settings, request, corrected)
    return as_record(base, settings, request, figures)


def with_corrections(
    figures: Figures,
    settings: Settings,
    request: Request,
    tables: Tables,
    wanted: Flags | None = None,
) -> Figures:
    """The issues between two corrections get what one run gives on the versions that they knew.

    Only issues that have a `wanted` row are sure to get that.
    """
    outcomes = versions.effective(spread_out(tables.outcomes, tables.form.labels))
    outcomes = outcomes.with_columns(seen=keys_of(outcomes["known"].to_numpy()))
    changes = versions.with_successors(outcomes, "seen")["until"].drop_nulls().unique()
    own = keys_of(tables.forecasts["issued"].to_numpy())
    issued = own if figures.made is None else np.r_[own, own[figures.made.beside]]
    moments = np.unique(own)
    edges = np.unique(np.r_[0, np.searchsorted(moments, changes.to_numpy()), len(moments)])
    found = {name: getattr(figures, name).copy() for name in ISSUED}
    for start, stop in pairwise(edges.tolist()):
        rows = (moments[start] <= issued) & (issued <= moments[stop - 1])
        if wanted is None or (rows[: len(own)] & wanted).any():
            known = outcomes.filter(pl.col("seen") <= moments[stop - 1]).drop("seen")
            run = Engine(settings).play(table_of(tables, known), all_weights=False, lasting=False)
            then = figures_of(run, settings, request, wanted)
            for name, values in found.items():
                values[rows] = getattr(then, name)[rows]
    return replace(figures, **found)
