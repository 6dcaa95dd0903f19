"""Each series' scale and weight, from a table of past outcomes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wakeful._checks import unknown_column
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import Coded, label_text, name_key
from wakeful._io import reading
from wakeful._io.grid import Wanted
from wakeful._tables import labels, times, versions
from wakeful._tables.frames import Form, Tables, spread_out
from wakeful._tables.keys import distinct
from wakeful._tables.options import Options
from wakeful._tables.parts import Parts
from wakeful._tables.table import ForecastTable
from wakeful._time.periods import later
from wakeful._time.stamps import Stamps
from wakeful._wording import option

# The names of a table's columns where its rows came as arrays.
_PLAIN = {"series": ["series"], "by": ["group"], "time": ["time"], "target": ["y"]}


class Start(NamedTuple):
    """A table's first issue, and the first time that it forecasts."""

    issue: Any
    time: Any


@dataclass(frozen=True)
class Past:
    """How a table was read, and its outcomes from before its start."""

    options: Options = field(default_factory=Options)
    # The names of the key columns by role, where the table itself has no account of them.
    columns: Mapping[str, Any] = field(default_factory=dict)
    early: pl.DataFrame | None = None
    form: Form | None = None
    start: Start | None = None

    @classmethod
    def of(cls, options: Options, tables: Tables, table: ForecastTable) -> "Past":
        if tables.aligned or table.time is None or table.issues is None or not len(table):
            return cls(options)
        start = Start(table.issues.min(), table.time.instants.min())
        early = tables.outcomes.filter(tables.outcomes["time"].to_numpy() < start.time)
        return cls(options, {}, early, tables.form, start)

    def known(self) -> pl.DataFrame | None:
        """Those that the first issue knew."""
        if self.early is None or self.form is None or self.start is None:
            return None
        early = self.early.filter(self.early["time"].to_numpy() < self.start.time)
        if "known" in early.columns:
            return early.filter(early["known"].to_numpy() <= self.start.issue)
        if self.form.issued is not None and len(early):
            moments = early["time"].to_numpy()
            if self.form.known_after is not None:
                moments = later(Stamps.plain(moments), self.form.known_after)
            return early.filter(moments <= self.start.issue)
        if delay := self.options.delay:
            return early.filter(pl.col("time").rank("dense", descending=True) > delay)
        return early


@dataclass(frozen=True)
class Scales:
    """For each series of each group. NaN where its history does not tell."""

    # The series of each of the table's rows.
    series: Indices
    # The mean absolute and the mean squared one-step change.
    absolute: Floats
    squared: Floats
    weights: Floats
    # Why no series has a history, if that is an error.
    fault: str | None


def series_of(table: ForecastTable) -> tuple[Indices, list[tuple[Hashable, ...]]]:
    """A number for each row's series and group, and the parts of their labels."""
    if not (columns := [x for x in (table.series, table.groups) if x is not None]):
        return np.zeros(len(table), np.intp), [()]
    firsts, codes = distinct(columns)
    each = ([x.labels[code] for code in x.codes[firsts].tolist()] for x in columns)
    return codes, [
        tuple(part for x in label for part in (x if isinstance(x, tuple) else (x,)))
        for label in zip(*each, strict=True)
    ]


def scales(table: ForecastTable, past: Past, train: Any, weight: Hashable) -> Scales:
    codes, names = series_of(table)
    rows, fault = _known(past, names), None
    if train is not None:
        rows, title = _read(table, past, names, train, weight)
        if names and not len(rows):
            example = " / ".join(map(str, names[0]))
            fault = f"{title}: it has none of the result's series, such as {example!r}"
    change = pl.col("value").diff()
    found = (
        rows.sort("time", maintain_order=True)
        .group_by("series")
        .agg(
            absolute=change.abs().mean(),
            squared=change.pow(2).mean(),
            weights=pl.lit(1.0) if weight is None else pl.col("weight").mean(),
        )
    )
    columns = np.full((3, len(names)), np.nan)
    columns[2] = 1 if weight is None else np.nan
    columns[:, found["series"].to_numpy()] = found.drop("series").to_numpy().T
    if weight is not None and len(odd := np.flatnonzero(columns[2] < 0)):
        raise ValueError(
            f"{option('weight')}: the mean of {weight!r} is negative in the series "
            f"{' / '.join(map(str, names[odd[0]]))!r}"
        )
    return Scales(codes, columns[0], columns[1], columns[2], fault)


def _known(past: Past, names: Sequence[tuple[Hashable, ...]]) -> pl.DataFrame:
    if (known := past.known()) is None or past.form is None:
        return pl.DataFrame(schema={"series": pl.Int64, "time": pl.Int64, "value": pl.Float64})
    rows = spread_out(known, past.form.labels)
    rows = rows.unique(versions.outcome_key(rows), keep="last", maintain_order=True)
    numbers = {label_text(name): n for n, name in enumerate(names)}
    ours = np.array([numbers.get(label_text(label), -1) for label in past.form.labels], np.int64)
    return rows.with_columns(series=ours[rows["series"].to_numpy()]).filter(pl.col("series") >= 0)


def _read(
    table: ForecastTable,
    past: Past,
    names: Sequence[tuple[Hashable, ...]],
    train: Any,
    weight: Hashable,
) -> tuple[pl.DataFrame, str]:
    """The rows of those series, and the table's title."""
    options = past.options
    roles: Mapping[str, Any] = (
        table.account.facts.get("columns")
        or past.columns
        or {
            role: _PLAIN[role]
            for role, x in zip(_PLAIN, (table.series, table.groups, table.time, True), strict=True)
            if x is not None
        }
    )
    keys = [*roles.get("series", ()), *roles.get("by", ())]
    texts = [str(x) for x in (*keys, *roles.get("time", ()), *options.outcome_keys.values())]
    dialect = replace(options.dialect, sheet=None, skip_footer=0)
    parts = Parts([reading.read(train, Wanted(texts, texts), dialect, "train")])
    renamed = {name_key(ours): theirs for ours, theirs in options.outcome_keys.items()}

    def theirs(name: Hashable) -> Hashable:
        own = name if parts.get(name) is not None else renamed.get(name_key(name), name)
        if (found := parts.get(own)) is None:
            raise ValueError(f"{parts.title}: {unknown_column(own, parts.names)}")
        return found

    spelling = times.spelling_of(options, options.before.spelling)
    time = [theirs(name) for name in roles.get("time", ())]
    rows = pl.DataFrame(
        {
            "series": _numbered(parts, [parts.labels(theirs(key)) for key in keys], names),
            "time": parts.loose_stamps(time, spelling).instants if time else np.arange(len(parts)),
            "value": parts.numbers([theirs(roles["target"][0])])[0].fill_nan(None),
        }
        | ({} if weight is None else {"weight": parts.numbers([theirs(weight)])[0].fill_nan(None)})
    )
    rows = rows.with_row_index().filter(pl.col("series") >= 0)
    infinite = pl.any_horizontal(pl.col("^(value|weight)$").is_infinite())
    for problem, odd in [
        ("a second row for one series and time", ~pl.struct("series", "time").is_first_distinct()),
        ("a value that is infinite", infinite),
    ]:
        if len(found := rows.filter(odd)):
            raise ValueError(
                f"{parts.title}, {parts.places.of(found['index'][0])}: this is {problem}"
            )
    return rows, parts.title


def _numbered(parts: Parts, columns: Sequence[Coded], names: Sequence[tuple[Hashable, ...]]) -> Any:
    """Each row's place among `names`, or -1."""
    if not columns:
        return np.zeros(len(parts), np.int64)
    firsts, codes = distinct(columns)
    pieces = []
    for position, column in enumerate(columns):
        ours = list(dict.fromkeys(name[position] for name in names))
        found = [ours[n] if n >= 0 else None for n in labels.matches(column.labels, ours)]
        pieces.append([found[code] for code in column.codes[firsts].tolist()])
    numbers = {name: n for n, name in enumerate(names)}
    return np.array([numbers.get(label, -1) for label in zip(*pieces, strict=True)], np.int64)[
        codes
    ]
