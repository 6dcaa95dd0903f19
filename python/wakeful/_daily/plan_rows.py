"""The rows of a state's table `plans`: their keys, and their way into a result."""

from dataclasses import replace

import numpy as np
import polars as pl

from wakeful._daily.store import ROW, Store, lists, matrix, span
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import cell_of, label_text
from wakeful._planning.aggregates import Made
from wakeful._planning.layer import Figures
from wakeful._scores.record import Record
from wakeful._tables.frames import Form

# An aggregate that nobody forecasts has no number in `series`, and is known by its name.
KEY = [*ROW, "aggregate"]
# The rows that add up together.
BLOCK = ["group", "issue", "time"]
IS_MADE = pl.col("series").is_null()
SCHEMA = """
CREATE TABLE IF NOT EXISTS plans AS SELECT
    run, series, NULL::VARCHAR AS aggregate, issue, time, tie, NULL::DOUBLE AS override,
    NULL::DOUBLE AS combined, NULL::DOUBLE AS prediction, calibrated, calibrated AS totals
FROM forecasts LIMIT 0
"""


def places_in(rows: pl.DataFrame, others: pl.DataFrame, key: list[str]) -> Indices:
    """For each row, the first of the others with its key, or -1."""
    numbered = others.select(key).with_row_index().unique(key, keep="first")
    found = rows.select(key).join(numbered, key, "left", nulls_equal=True, maintain_order="left")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def held(store: Store, issues: pl.Series | None) -> pl.DataFrame:
    """The last plan of each row of these issues, or of all."""
    last = f"QUALIFY run = max(run) OVER (PARTITION BY {', '.join(KEY)})"
    if issues is None:
        return store.frame(f"FROM plans {last}")
    query = f"FROM plans WHERE issue BETWEEN ? AND ? AND issue IN (FROM wanted) {last}"
    return store.frame(query, *span(issues), wanted=issues.unique().to_frame())


def keyed(rows: pl.DataFrame, form: Form) -> pl.DataFrame:
    names = [str(cell_of(label[form.series_width :])) for label in form.labels]
    groups = pl.Series(names, dtype=pl.String).gather(rows["series"])
    return rows.select(*ROW, aggregate=pl.lit(None, pl.String), group=groups)


def with_made(keys: pl.DataFrame, made: Made | None) -> pl.DataFrame:
    if made is None:
        return keys
    names = pl.Series([str(label_text(name)) for name in made.names])
    group = pl.col("group").replace("", None)
    added = keys[made.beside].with_columns(
        series=pl.lit(None, pl.UInt32),
        aggregate=pl.concat_str(names, group, separator=" / ", ignore_nulls=True),
    )
    return pl.concat([keys, added])


def framed(keys: pl.DataFrame, figures: Figures) -> pl.DataFrame:
    return with_made(keys, figures.made).with_columns(
        lists("calibrated", figures.calibrated).cast(pl.List(pl.Float64)),
        lists("totals", figures.totals).cast(pl.List(pl.Float64)),
        override=pl.when(~IS_MADE).then("override"),
        combined=figures.combined,
        prediction=figures.predictions,
    )


def assembled(
    record: Record,
    form: Form,
    own: pl.DataFrame,
    keys: pl.DataFrame,
    figures: Figures,
    plans: pl.DataFrame,
) -> tuple[Record, Figures]:
    """The first of `plans` for each of the record's rows, and for the aggregates beside them.

    `own` has the record's rows. `keys` are those of `figures`, of which only the shape is taken.
    """
    own, made, aggregates = keyed(own, form), figures.made, figures.aggregates
    if made is not None:
        beside = places_in(added := keys.filter(IS_MADE), own, BLOCK)
        kept = np.flatnonzero((beside >= 0) & (places_in(added, plans, KEY) >= 0))
        columns = [form.experts.index(name) for name in record.table.forecasts.labels]
        made = replace(made, beside=beside, values=made.values[:, columns])
        made = made.take(kept) if len(kept) else None
        own = pl.concat([own, added.select(own.columns)[kept]])
    if aggregates is not None:
        places = places_in(own, keys, KEY)
        aggregates = (places >= 0) & aggregates[places]
    places, size = places_in(own, plans, KEY), len(record.table)
    found = plans[places[places >= 0]]

    def column(name: str, otherwise: Floats) -> Floats:
        whole = np.full((len(own), *otherwise.shape[1:]), np.nan)
        whole[:size] = otherwise
        if whole.size:
            cells = found[name]
            whole[places >= 0] = (
                cells.to_numpy() if whole.ndim == 1 else matrix(cells, whole.shape[1])
            )
        return whole

    overrides = column("override", np.full(size, np.nan))[:size]
    return replace(record, table=replace(record.table, overrides=overrides)), Figures(
        made,
        column("combined", record.predictions),
        column("prediction", record.predictions),
        column("calibrated", record.calibrated),
        column("totals", np.full((size, figures.totals.shape[1]), np.nan)),
        aggregates,
    )
