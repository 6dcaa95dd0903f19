"""A state's tables. The manual describes them, so their names and columns are fixed."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from wakeful._daily.database import Database
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import cell_of
from wakeful._saving import codec
from wakeful._saving.contents import (
    damage_reported,
    named_in_errors,
    require_plain,
    require_version,
)
from wakeful._tables.frames import Label
from wakeful._time.stamps import Keys, keys_of, times_of

FORMAT = 3
ROW = ["series", "issue", "time", "tie"]
TIMES = ("issue", "time", "local_time", "issued", "local_issued", "known", "old")
_TYPES = {"numbers": "DOUBLE", "durations": "BIGINT"}
_SCHEMA = """
CREATE TABLE settings (name VARCHAR, value VARCHAR);
CREATE TABLE runs (run INTEGER, finished TIMESTAMP, "interval" DOUBLE, quantiles DOUBLE[]);
CREATE TABLE series (series UINTEGER, name VARCHAR, label VARCHAR);
CREATE TABLE experts (expert INTEGER, name VARCHAR, label VARCHAR);
CREATE TABLE forecasts (
    run INTEGER, series UINTEGER, issue {time}, time {time}, tie UINTEGER, local_time {time},
    issued {time}, local_issued {time}, lead BIGINT, ending BOOLEAN, forecasts DOUBLE[],
    awake DOUBLE[], context VARCHAR, used BOOLEAN, mark VARCHAR, prediction DOUBLE[],
    offsets DOUBLE[], calibrated DOUBLE[], weights DOUBLE[], wild INTEGER[]
);
CREATE TABLE outcomes (
    run INTEGER, series UINTEGER, time {time}, tie UINTEGER, known {time}, value DOUBLE
);
CREATE TABLE scores (
    issue {time}, time {time}, local_time {time}, rows BIGINT, combined DOUBLE, average DOUBLE,
    median DOUBLE
);
CREATE TABLE checkpoints (
    checkpoint INTEGER, issue BIGINT, moment BIGINT, view BIGINT, expired BIGINT, rows BIGINT
);
CREATE SCHEMA models;
CREATE VIEW issued AS SELECT * FROM forecasts WHERE prediction IS NOT NULL
    QUALIFY run = max(run) OVER (PARTITION BY series, issue, time, tie);
"""


def dumps(value: Any) -> str:
    text = codec.dumps(value, foreign := list[Any]())
    require_plain(foreign)
    return text


def lists(name: str, values: Floats) -> pl.Series:
    """Each row's numbers as one list."""
    width = int(np.prod(values.shape[1:]))
    if not width or not len(values):
        return pl.repeat([], len(values), dtype=pl.List(pl.Float64), eager=True).alias(name)
    return pl.Series(name, values.reshape(len(values), width))


def matrix(cells: pl.Series, width: int, fill: float = np.nan) -> Floats:
    """The inverse of `lists`. Rows from before an expert joined are short, and are filled up."""
    if isinstance(cells.dtype, pl.Array):
        values = cells.to_numpy().reshape(len(cells), cells.dtype.size)
        return (
            values
            if values.shape[1] == width
            else np.pad(values, [(0, 0), (0, width - values.shape[1])], constant_values=fill)
        )
    lengths = cells.list.len().fill_null(0).to_numpy()
    flat = cells.filter(lengths > 0).explode().to_numpy()
    if len(flat) == width * len(cells):
        return flat.reshape(len(cells), width)
    whole = np.full((len(cells), width), fill, float)
    whole[np.arange(width) < lengths[:, None]] = flat
    return whole


@dataclass
class Store:
    """`kind` is that of the times. A state that has had no rows yet has no tables."""

    database: Database
    kind: str | None = None

    def settings(self) -> dict[str, Any]:
        if not self.database.has_table("checkpoints"):
            raise ValueError(
                f"{self.database.path}: it is a DuckDB file, but no state of wakeful's"
            )
        found = dict(self.database.run("SELECT name, value FROM settings"))
        with named_in_errors(self.database.path):
            with damage_reported():
                version = int(found["format"])
            require_version("state", version, FORMAT)
        settings = {name: self.loads(text) for name, text in found.items()}
        self.kind = settings["kind"]
        return settings

    def loads(self, text: str) -> Any:
        with named_in_errors(self.database.path), damage_reported():
            return codec.loads(text, [])

    def create(self, kind: str) -> None:
        self.kind = kind
        self.database.run(_SCHEMA.format(time=_TYPES.get(kind, "TIMESTAMP")))
        self.note({"format": FORMAT, "kind": kind})

    def note(self, settings: dict[str, Any]) -> None:
        rows = pl.DataFrame({"name": list(settings), "value": list(map(dumps, settings.values()))})
        self.database.run("DELETE FROM settings WHERE name IN (SELECT name FROM given)", given=rows)
        self.database.insert("settings", rows)

    def labels(self, table: str, key: str) -> list[Any]:
        texts = self.database.frame(f"SELECT label FROM {table} ORDER BY {key}")["label"]
        return list(self.loads(f"[{texts.str.join(',').item()}]"))

    def add_labels(
        self, table: str, key: str, labels: Sequence[Hashable | Label], start: int
    ) -> None:
        new = labels[start:]
        rows = {
            key: range(start, len(labels)),
            "name": [str(cell_of(x)) for x in new],
            "label": list(map(dumps, new)),
        }
        self.database.insert(table, pl.DataFrame(rows))

    @property
    def dtype(self) -> pl.DataType:
        return {"numbers": pl.Float64(), "durations": pl.Duration("us")}.get(
            self.kind or "", pl.Datetime("us")
        )

    def conformed(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.cast(
            {name: self.dtype for name in (*TIMES, "period") if name in frame.columns}
        )

    def _stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(pl.col(pl.Duration).cast(pl.Int64))

    def times(self, keys: Keys) -> pl.Series:
        return pl.Series(times_of(np.ascontiguousarray(keys, np.int64), self.kind or ""))

    def value(self, key: int) -> Any:
        """A time's key as a parameter. One that is past all times stays so."""
        if self.kind == "numbers":
            time = self.times(np.array([key]))[0]
            return time if time == time else np.copysign(np.inf, key).item()
        if self.kind == "durations":
            return key
        return np.datetime64(int(np.clip(key, -6 * 10**16, 25 * 10**16)), "us").item()

    def frame(self, sql: str, *keys: int, **frames: pl.DataFrame) -> pl.DataFrame:
        """A query whose parameters are the keys of times."""
        given = {name: self._stored(frame) for name, frame in frames.items()}
        return self.conformed(self.database.frame(sql, *map(self.value, keys), **given))

    def at_times(self, sql: str, times: pl.Series | None) -> pl.DataFrame:
        """A query with a place for its condition, which is that `time` is one of these, if any."""
        if times is None:
            return self.frame(sql.format("true"))
        wanted = times.unique().to_frame("time")
        return self.frame(
            sql.format("time BETWEEN ? AND ? AND time IN (FROM wanted)"),
            *span(wanted["time"]),
            wanted=wanted,
        )

    def next_run(self) -> int:
        return int(self.database.run("SELECT coalesce(max(run), 0) + 1 FROM runs")[0][0])

    def add_run(self, run: int, settings: Settings, *, finished: bool = True) -> None:
        now = datetime.now(UTC).replace(tzinfo=None) if finished else None
        levels = None if settings.quantiles is None else list(settings.quantiles)
        self.database.run(
            "INSERT INTO runs VALUES (?, ?, ?, ?)", run, now, settings.interval, levels
        )

    def insert(self, table: str, rows: pl.DataFrame) -> None:
        self.database.insert(table, self._stored(rows))

    def run(self, sql: str, *keys: int, **frames: pl.DataFrame) -> None:
        self.database.run(
            sql, *map(self.value, keys), **{name: self._stored(x) for name, x in frames.items()}
        )


def span(times: pl.Series) -> tuple[int, int]:
    """With the ends as parameters, DuckDB reads only the blocks between them."""
    keys = keys_of(times.to_numpy())
    return (int(keys.min()), int(keys.max())) if len(keys) else (1, 0)


def wild_lists(cells: Indices, count: int) -> pl.Series:
    """For each of so many rows its wild experts, or null. A cell is a row and an expert."""
    if not len(cells):
        return pl.repeat(None, count, dtype=pl.List(pl.Int64), eager=True)
    found = pl.DataFrame(cells, ["row", "wild"], orient="row").group_by("row").agg("wild")
    return pl.select(row=pl.int_range(count)).join(found, "row", "left", maintain_order="left")[
        "wild"
    ]


def latest(rows: pl.DataFrame) -> pl.DataFrame:
    """Of each row's versions, that of the last run."""
    if rows["run"].min() == rows["run"].max():
        return rows
    return rows.sort("run", maintain_order=True).unique(ROW, keep="last", maintain_order=True)
