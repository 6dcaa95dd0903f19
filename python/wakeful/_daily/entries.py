"""A run's rows as the log holds them, and the log's rows as a table again."""

import importlib.util
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from wakeful._daily.book import Book
from wakeful._daily.log import OUTCOME_KEY
from wakeful._experts.engine import Engine
from wakeful._experts.plan import Absent
from wakeful._experts.results import Issued
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import Coded, encode, in_order, label_text
from wakeful._scores.record import Events, Record
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.frames import Tables
from wakeful._tables.keys import Steps, positions_in
from wakeful._tables.table import ForecastTable, Origin
from wakeful._time.stamps import Stamps, keys_of, times_of

_KEY, _FORECAST, _WEIGHT, _AWAKE, _WILD = "key:", "forecast:", "weight:", "awake:", "wild:"


@dataclass(frozen=True)
class Observations:
    times: Any
    series: Coded
    outcomes: Any
    known: Any

    @classmethod
    def of(cls, tables: Tables) -> "Observations | None":
        frame, form = tables.outcomes, tables.form
        if tables.aligned or "tie" in frame.columns or not tables.elsewhere:
            return None
        labels = [x if len(x) > 1 else x[0] if x else None for x in form.labels]
        known = frame["known"].to_numpy() if "known" in frame.columns else None
        times = frame["time"].to_numpy()
        if form.known_after is not None and len(times):
            from wakeful._time.periods import later

            known = later(Stamps.plain(times), form.known_after)
        return cls(
            keys_of(times),
            Coded(frame["series"].to_numpy().astype(np.intp), labels),
            frame["value"].to_numpy(),
            known,
        )

    def rows_for_series(self, times: Any, series: Coded) -> Any:
        codes = {label_text(label): code for code, label in enumerate(self.series.labels)}
        own = np.array([codes.get(label_text(label), -1) for label in series.labels], np.intp)
        return positions_in([self.times, self.series.codes], [times, own[series.codes]])


def forecast_entries(record: Record, book: Book) -> pl.DataFrame:
    """The rows that this run issued for the first time, or with other forecasts, in that order."""
    table, events = record.table, record.events
    assert table.time is not None and table.issues is not None
    new = record.issued_rows | ~np.isnan(table.outcomes)
    new[events.recalled] = False
    steps = np.flatnonzero(record.steps.of(new))
    rows = record.steps.rows(steps)
    if not len(rows):
        return pl.DataFrame()
    columns: dict[str, Any] = {
        f"{_KEY}{name}": _as_series(x) for name, x in table.origin.take(rows).keys().items()
    }
    arrays = {
        "series": book.series.enrol(table.series, len(table)).astype(np.int64),
        "time": keys_of(table.time.instants),
        "tie": table.ties.astype(np.int64),
        "issue": keys_of(table.issues),
        "prediction": record.full_predictions,
        "offset": record.offsets,
    }
    for name, stamps in [("local_time", table.time), ("local_issue", table.issued)]:
        arrays |= {name: keys_of(stamps.local)} if stamps is not None and stamps.zoned else {}
    arrays |= {"calibrated": record.calibrated} if record.calibrated.size else {}
    wild = np.zeros(table.forecasts.values.shape[:2], bool)
    wild[tuple(events.wild_forecasts.T)] = True
    for column, name in enumerate(map(str, table.forecasts.labels)):
        arrays[f"{_FORECAST}{name}"] = table.forecasts.values[:, column]
        arrays |= {} if table.awake is None else {f"{_AWAKE}{name}": table.awake[:, column]}
        arrays |= {f"{_WILD}{name}": wild[:, column]} if wild[:, column].any() else {}
        weights = record.last_weights[steps, column]
        columns[f"{_WEIGHT}{name}"] = weights[:, 0] if weights.shape[1] == 1 else weights
    return pl.DataFrame({name: values[rows] for name, values in arrays.items()} | columns)


def _as_series(column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind in "fiub":
        return pl.Series(np.asarray(column))
    coded = encode(column.tolist() if hasattr(column, "iloc") else column, "a key")
    kinds = {next((k for k in (int, float, date) if isinstance(x, k)), str) for x in coded.labels}
    labels = coded.labels if len(kinds) == 1 and str not in kinds else list(map(str, coded.labels))
    try:
        return pl.Series(labels).gather(coded.codes)
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        return pl.Series(list(map(str, labels))).gather(coded.codes)


def outcome_entries(table: ForecastTable, absent: Absent | None, book: Book) -> pl.DataFrame:
    """The outcomes in a table, and those for rows that are absent from it."""
    assert table.time is not None
    times = keys_of(table.time.instants)
    known = times if table.known is None else keys_of(table.known)
    parts = [(table.series, times, table.ties, table.outcomes, known)]
    if absent is not None:
        ties = absent.issued * (table.issued is None)
        parts.append((absent.series, absent.times, ties, absent.outcomes, absent.known))
    frames = [
        pl.DataFrame(
            dict(
                zip(
                    [*OUTCOME_KEY, "outcome", "known"],
                    [book.series.enrol(series, len(rest[0])).astype(np.int64), *rest],
                    strict=True,
                )
            )
        )
        for series, *rest in parts
    ]
    whole = pl.concat(frames).filter(pl.col("outcome").is_not_nan())
    return whole if table.issued is None else whole.unique(OUTCOME_KEY, maintain_order=True)


def observations(outcomes: pl.DataFrame, book: Book, stated: bool) -> Observations:
    series, times, values, known = (
        outcomes[n].to_numpy() for n in ("series", "time", "outcome", "known")
    )
    moments = times_of(known, book.time_kind) if stated else None
    return Observations(times, book.series.coded(series), values, moments)


def joined(runs: Sequence[pl.DataFrame], outcomes: pl.DataFrame) -> pl.DataFrame:
    """All runs' rows, with the number of the run and the outcome."""
    types: dict[str, set[Any]] = {}
    for frame in runs:
        for name, dtype in frame.schema.items():
            types.setdefault(name, set()).add(dtype)
    # A key can be text from a file on one day, and a date from a frame on another.
    mixed = [name for name, seen in types.items() if len(seen) > 1 and name.startswith(_KEY)]
    as_text = pl.selectors.by_name(mixed, require_all=False).cast(pl.String)
    as_text = as_text.str.replace(r"(?: 00:00:00)?\.0+$", "")
    numbered = [frame.with_columns(as_text, run=run) for run, frame in enumerate(runs)]
    whole = pl.concat(numbered, how="diagonal_relaxed", rechunk=True)
    return whole.join(outcomes, on=OUTCOME_KEY, how="left", maintain_order="left")


def _stacked(log: pl.DataFrame, prefix: str, names: Sequence[Hashable], absent: float) -> Any:
    def values(name: Hashable) -> Any:
        if (column := log.get_column(f"{prefix}{name}", default=None)) is None:
            return np.full(len(log), absent)
        filled = column.is_not_null().to_numpy()
        given = column.drop_nulls().to_numpy()
        whole = np.full((len(log), *given.shape[1:]), absent)
        whole[filled] = given
        return whole

    return np.stack([values(name) for name in names], axis=1)


def keys_in(log: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns that name the rows, as the user gave them."""
    names = (name.removeprefix(_KEY) for name in log.columns if name.startswith(_KEY))
    return {name: log[_KEY + name].alias(name) for name in names}


def table_of(
    log: pl.DataFrame, engine: Engine, book: Book, columns: dict[str, Any], stated: bool
) -> ForecastTable:
    """`stated` says whether the outcomes came with the moments at which they were known."""

    def stamps(name: str) -> Stamps:
        instants = times_of(log[name].to_numpy(), book.time_kind)
        if (local := log.get_column(f"local_{name}", default=None)) is None:
            return Stamps.plain(instants)
        return Stamps(instants, times_of(local.to_numpy(), book.time_kind), zoned=True)

    names = [name for name in engine.pool.experts if f"{_FORECAST}{name}" in log.columns]
    series: Coded | None = None
    if columns["series"]:
        used, codes = np.unique(log["series"].to_numpy(), return_inverse=True)
        labels = list(book.series.registry)
        series = in_order(codes, [labels[number] for number in used.tolist()])
    keys = keys_in(log)
    table = ForecastTable(
        Forecasts(_stacked(log, _FORECAST, names, np.nan), names),
        log["outcome"].fill_null(np.nan).to_numpy().copy(),
        stamps("time"),
        series=series,
        awake=_stacked(log, _AWAKE, names, 1.0)
        if any(n.startswith(_AWAKE) for n in log.columns)
        else None,
        ties=log["tie"].to_numpy(),
        origin=Origin(Frame(keys), list(keys), {}, columns["target"]),
    )
    if not columns.get("issued"):
        return replace(table, period=stamps("issue").instants if columns["every"] else None)
    known = times_of(log["known"].fill_null(log["time"]).to_numpy(), book.time_kind)
    return replace(table, issued=stamps("issue"), known=known if stated else None)


def record_of(log: pl.DataFrame, table: ForecastTable, engine: Engine, library: str) -> Record:
    """The log's rows as they were issued. `library` is that of the frames that the user gives."""
    names, issues = (
        table.forecasts.labels,
        log.select(pl.struct("run", "issue").rle_id()).to_series().to_numpy(),
    )
    issued = Issued(
        log["prediction"].to_numpy().reshape(len(log), -1),
        log["offset"].to_numpy().reshape(len(log), -1),
        _stacked(log, _WEIGHT, names, 0.0).reshape(len(log), len(names), -1),
        log["calibrated"].to_numpy() if "calibrated" in log.columns else np.zeros((len(log), 0)),
    )
    keys = {name: table.origin.frame[name] for name in table.origin.names}
    if keys and library in ("pandas", "pyarrow") and importlib.util.find_spec(library):
        import narwhals as nw

        columns: Any = {name: column.to_list() for name, column in keys.items()}
        frame = nw.from_dict(columns, backend=importlib.import_module(library))
        table = replace(table, origin=replace(table.origin, frame=Frame(frame.to_native())))
    latest = log.group_by("run").agg(latest=pl.col("issue").max()).sort("run")["latest"].to_numpy()
    before = np.r_[-(2**63), np.maximum.accumulate(latest)][log["run"].to_numpy()]
    late = int((log["issue"].to_numpy() < before).sum()) if table.issued is not None else 0
    events = Events(np.argwhere(_stacked(log, _WILD, names, 0.0)), late=late)
    return engine.record(
        table, Steps(None, np.r_[issues[1:] != issues[:-1], True], None), issued, events
    )
