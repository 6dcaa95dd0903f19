"""What every layout comes to: a frame of forecasts and a frame of outcomes, with fixed columns."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Coded, encode
from wakeful._inputs.places import Places
from wakeful._settings import Loss
from wakeful._summary import SummaryParts
from wakeful._tables import labels, versions
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.options import Precedent
from wakeful._tables.table import ForecastTable, Origin
from wakeful._time.periods import later
from wakeful._time.stamps import Stamps, Times

Label = tuple[Hashable, ...]


@dataclass(frozen=True)
class Form:
    """What the frames' columns stand for."""

    experts: list[Hashable]
    # The shape of one forecast, which is empty for one number.
    parts: tuple[int, ...]
    loss: Loss
    # For each number in a column `series`: its series' labels, and then its group's. Among the
    # outcomes None stands for any label.
    labels: list[Label]
    series_width: int
    # Times without rows, which say what kind they are.
    time: Stamps | None = None
    issued: Stamps | None = None
    # How long after its time an outcome is known, unless the outcomes have a column for that.
    known_after: Any = None
    # Whether they have, so that an outcome can have several versions.
    versioned: bool = False


@dataclass(frozen=True)
class Tables:
    """A column is absent where it does not apply.

    `forecasts` has `series`, `time`, `issued` and `values`, with every expert's forecast. Times
    are instants, and those with a zone have `local_time` and `local_issued` too. `ending` marks
    a time that ends its hour, `period` is that of `every`, `lead` is a horizon in steps from which
    `issued` was worked out, `tie` counts the earlier rows of a series and time, `awake`
    says how far each expert is awake, and `context` is a text for the kind of row.
    `override` is a planner's figure.

    `outcomes` has `series`, `time`, `tie`, `value` and `known`. Rows that differ only in the last
    two are versions, in order, and a null value withdraws the one before it.
    """

    forecasts: pl.DataFrame
    outcomes: pl.DataFrame
    form: Form
    # Whether each row of `outcomes` belongs to the same row of `forecasts`.
    aligned: bool
    origin: Origin
    places: Places = Places()
    # How the table was read, for the summary and for later tables of the same feed.
    account: SummaryParts = field(default_factory=SummaryParts)
    precedent: Precedent = Precedent()
    # Whether a gap in a row can mean only that the table does not speak of that expert.
    piecemeal: bool = False


def groups_of(labels: Iterable[Label], series_width: int) -> tuple[list[Label], Indices]:
    """The groups in order of first sight, and each label's."""
    groups: dict[Label, int] = {}
    numbers = [groups.setdefault(label[series_width:], len(groups)) for label in labels]
    return list(groups), np.array(numbers, np.intp)


def time_column(times: Times) -> pl.Series:
    """Polars would copy NumPy's dates, and does not copy their ticks."""
    if times.dtype != np.dtype("M8[us]"):
        return pl.Series(times)
    return pl.Series(times.view(np.int64)).cast(pl.Datetime("us"))


def time_columns(name: str, stamps: Stamps) -> dict[str, pl.Series]:
    columns = {name: time_column(stamps.instants)}
    if stamps.zoned:
        columns[f"local_{name}"] = time_column(stamps.local)
    if name == "time" and stamps.ending is not None:
        columns["ending"] = pl.Series(stamps.ending)
    return columns


def stamps_in(frame: pl.DataFrame, name: str, like: Stamps) -> Stamps:
    instants = frame[name].to_numpy()
    local = frame[f"local_{name}"].to_numpy() if like.zoned else instants
    ending = frame.get_column("ending", default=None) if name == "time" else None
    flags = None if ending is None or not ending.any() else ending.fill_null(False).to_numpy()
    return replace(like, instants=instants, local=local, ending=flags)


def values_column(values: Floats) -> pl.Series:
    """Polars and the core share this memory."""
    return pl.Series("values", values.reshape(len(values), int(np.prod(values.shape[1:]))))


def values_in(frame: pl.DataFrame, form: Form) -> Floats:
    shape = len(frame), len(form.experts), *form.parts
    return frame["values"].to_numpy().reshape(shape) if np.prod(shape) else np.empty(shape)


def spread_out(outcomes: pl.DataFrame, labels: Sequence[Label]) -> pl.DataFrame:
    """With a row for each series that an outcome of any label serves."""
    numbers = outcomes["series"].unique().to_list()
    patterns = {tuple(part is None for part in labels[n]) for n in numbers if None in labels[n]}
    if not patterns:
        return outcomes
    known, pairs = {labels[n]: n for n in numbers}, []
    for number, label in enumerate(labels):
        masked = (
            tuple(None if hide else x for x, hide in zip(label, p, strict=True)) for p in patterns
        )
        pairs += [(known[x], number) for x in {label, *masked} if x in known and None not in label]
    served = pl.DataFrame(pairs, {"series": pl.UInt32, "served": pl.UInt32}, orient="row")
    joined = outcomes.join(served, "series", maintain_order="left")
    return joined.with_columns(series="served").drop("served")


def outcomes_for(forecasts: pl.DataFrame, outcomes: pl.DataFrame) -> pl.DataFrame:
    """Each forecast's `value` and `known`, from its outcome's last version."""
    key = versions.outcome_key(outcomes)
    if "known" in outcomes.columns:
        outcomes = versions.effective(outcomes).unique(key, keep="last")
    joined = forecasts.select(key).join(outcomes, key, "left", maintain_order="left")
    return joined.drop(key)


def table_of(tables: Tables, outcomes: pl.DataFrame | None = None) -> ForecastTable:
    """The arrays that the core takes, with each row's outcome from these or the tables' own."""
    rows, form = tables.forecasts, tables.form
    found = tables.outcomes
    if outcomes is not None or not tables.aligned:
        found = outcomes_for(rows, spread_out(found, form.labels) if outcomes is None else outcomes)
    time = None if form.time is None else stamps_in(rows, "time", form.time)
    known = None
    if time is not None and "known" in found.columns:
        known = found["known"].fill_null(rows["time"]).to_numpy()
    elif time is not None and form.known_after is not None:
        known = later(time, form.known_after) if len(time) else time.instants
    codes, width = rows["series"].to_numpy(), form.series_width
    return ForecastTable(
        Forecasts(values_in(rows, form), form.experts),
        found["value"].fill_null(np.nan).to_numpy(),
        time,
        rows["period"].to_numpy() if "period" in rows.columns and form.issued is None else None,
        None if form.issued is None else stamps_in(rows, "issued", form.issued),
        known,
        _coded(codes, form.labels, slice(width)),
        _coded(codes, form.labels, slice(width, None)),
        rows["awake"].to_numpy() if "awake" in rows.columns else None,
        rows["tie"].to_numpy() if "tie" in rows.columns else None,
        context=encode(rows["context"], "context") if "context" in rows else None,
        origin=tables.origin,
        places=tables.places,
        overrides=rows["override"].to_numpy() if "override" in rows.columns else None,
        account=tables.account,
    )


def _coded(codes: Any, whole: Sequence[Label], part: slice) -> Coded | None:
    if not whole or not whole[0][part]:
        return None
    used = np.flatnonzero(np.bincount(codes, minlength=len(whole))).tolist()
    numbers: dict[Label, int] = {}
    own = np.zeros(len(whole), np.intp)
    own[used] = [numbers.setdefault(whole[n][part], len(numbers)) for n in used]
    column = (
        labels.ordered(Coded(own, [x if len(x) > 1 else x[0] for x in numbers]))
        if used
        else Coded(own, [])
    )
    return Coded(column.codes.astype(np.int32).take(codes), column.labels)
