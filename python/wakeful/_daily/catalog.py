"""The series, experts and key columns that a state knows, by number."""

import importlib.util
import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._daily.options import plain
from wakeful._daily.store import Store, matrix
from wakeful._experts.replay import issue_column
from wakeful._inputs.arrays import library_of
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import label_text, name_key
from wakeful._io.frames import frame_in, series_of
from wakeful._tables import labels
from wakeful._tables.frames import Form, Tables, groups_of, values_column, values_in
from wakeful._tables.parts import written
from wakeful._tables.table import Origin
from wakeful._time.stamps import Stamps, kind_of, require_same_kind, times_of
from wakeful._wording import option


def no_times(kind: str, zone: str | None = None, periods: bool = False) -> Stamps:
    zoned = kind == "dates with a zone"
    return Stamps.plain(
        times_of(np.zeros(0, np.int64), kind), zoned=zoned, zone=zone, periods=periods
    )


@dataclass
class Catalog:
    form: Form
    kind: str
    # For a table without times, a checksum of its first row.
    first_row: str | None = None
    # Each key column's name, with its zone if it had one; the target's name; the frames' library.
    keys: dict[Hashable, str | None] = field(default_factory=dict)
    target: Hashable = "y"
    library: str = "polars"
    # Whether an issue is a period of `every`, and how many experts the first rows had.
    periods: bool = False
    founders: int = 0
    # How many series and experts the store has.
    stored: tuple[int, int] = (0, 0)

    @classmethod
    def starting(cls, form: Form) -> "Catalog":
        time = Stamps.plain(np.zeros(0)) if form.time is None else form.time
        return cls(replace(form, experts=[], labels=[], time=time), kind_of(time))

    @classmethod
    def load(cls, store: Store, saved: dict[str, Any]) -> "Catalog":
        series, experts, kind = (
            store.labels("series", "series"),
            store.labels("experts", "expert"),
            store.kind or "",
        )
        time, issued = (
            None if facts is None else no_times(kind, *facts) for facts in saved["times"]
        )
        form = Form(
            experts,
            saved["parts"],
            saved["loss"],
            series,
            saved["series_width"],
            time,
            issued,
            saved["known_after"],
            saved["versioned"],
        )
        return cls(
            form,
            kind,
            saved["first_row"],
            saved["keys"],
            saved["target"],
            saved["library"],
            saved["periods"],
            saved["founders"],
            (len(series), len(experts)),
        )

    def save(self, store: Store) -> None:
        form = self.form
        store.add_labels("series", "series", form.labels, self.stored[0])
        store.add_labels("experts", "expert", form.experts, self.stored[1])
        self.stored = len(form.labels), len(form.experts)
        saved = {
            name: getattr(form, name) for name in ("parts", "loss", "series_width", "versioned")
        }
        saved["known_after"] = plain(form.known_after)
        saved["times"] = [
            None if x is None else (x.zone, x.periods) for x in (form.time, form.issued)
        ]
        store.note(
            {
                "catalog": saved
                | {
                    name: getattr(self, name)
                    for name in ("first_row", "keys", "target", "library", "periods", "founders")
                }
            }
        )

    def numbered(self, store: Store, tables: Tables) -> tuple[Tables, list[int]]:
        """With the state's numbers for series and experts, and each row's whole key. New ones join.

        Also gives the numbers of the table's own experts.
        """
        given, rows, outcomes = tables.form, tables.forecasts, tables.outcomes
        values = values_in(rows, given)
        if given.time is None:
            self._check_first_row(values)
            rows = rows.with_columns(time=pl.int_range(pl.len()).cast(pl.Float64))
        elif len(rows) or len(outcomes):
            require_same_kind(kind_of(given.time), self.kind, "the table's times", "the state's")
            self.form = replace(
                self.form,
                time=replace(
                    given.time, zone=given.time.zone or getattr(self.form.time, "zone", None)
                ),
                issued=given.issued,
            )
        if len(rows) and self.form.experts and given.parts != self.form.parts:
            raise ValueError(
                f"a forecast had the shape {self.form.parts} before, and now has {given.parts}"
            )
        numbers = pl.Series(self._series(store, given, rows), dtype=pl.UInt32)
        columns = self._experts(given.experts if len(rows) else [])
        form = self.form = replace(
            self.form,
            parts=given.parts if len(rows) else self.form.parts,
            loss=self.form.loss if self.founders else given.loss,
        )
        if columns != list(range(len(form.experts))):
            whole = np.full((len(rows), len(form.experts), *form.parts), np.nan)
            whole[:, columns] = values if len(rows) else 0
            rows = rows.with_columns(values_column(whole))
            if "awake" in rows.columns:
                awake = np.ones(whole.shape[:2])
                awake[:, columns] = matrix(rows["awake"], len(columns))
                rows = rows.with_columns(awake=awake)
        rows, outcomes = (
            x.with_columns(series=numbers.gather(x["series"])) for x in (rows, outcomes)
        )
        if form.issued is None:
            if "tie" not in rows.columns:
                rows = rows.with_columns(
                    tie=pl.int_range(pl.len(), dtype=pl.UInt32).over("series", "time")
                )
            if tables.aligned:
                outcomes = rows.select("series", "time", "tie").with_columns(outcomes["value"])
        elif tables.aligned:
            outcomes = outcomes.unique(["series", "time"], maintain_order=True)
        if not form.versioned:
            outcomes = outcomes.drop_nulls("value")
        if len(rows):
            self.founders, self.target = self.founders or len(columns), tables.origin.target
            self.library = library_of(tables.origin.frame.as_given())
        rows = rows.with_columns(
            issue=issue_column(rows), tie=pl.lit(0, pl.UInt32) if form.issued is not None else "tie"
        )
        if not len(rows):
            rows = self.no_rows(store)
        outcomes = store.conformed(
            outcomes
            if len(outcomes)
            else outcomes.drop("time", "known", strict=False).with_columns(time=None).clear()
        )
        return replace(
            tables, forecasts=store.conformed(rows), outcomes=outcomes, form=form, aligned=False
        ), columns

    def playable(self, stored: pl.DataFrame) -> pl.DataFrame:
        """Stored rows with the columns that `Tables` has, and all experts."""
        form = self.form
        assert form.time is not None
        names = ["time", *["issued"] * (form.issued is not None)]
        names += [f"local_{name}" for name in names if form.time.zoned] + ["ending"] * bool(
            stored["ending"].any()
        )
        names += ["context"] * stored["context"].is_not_null().any()
        rows = stored.select(
            "series", "issue", "tie", *names, *[pl.col("issue").alias("period")] * self.periods
        )
        rows = rows.with_columns(
            values_column(matrix(stored["forecasts"], len(form.experts) * int(np.prod(form.parts))))
        )
        return (
            rows
            if stored["awake"].is_null().all()
            else rows.with_columns(awake=matrix(stored["awake"], len(form.experts), 1))
        )

    def completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows of several runs as one table: a round is issued when its last row was."""
        if "awake" in rows.columns and rows["awake"].has_nulls():
            rows = rows.with_columns(
                awake=matrix(rows["awake"].arr.to_list(), len(self.form.experts), 1)
            )
        if not self.periods or self.form.issued is None or not len(rows):
            return rows
        group = pl.Series(groups_of(self.form.labels, self.form.series_width)[1])
        issued = pl.selectors.by_name("issued", "local_issued", require_all=False)
        return (
            rows.with_columns(group=group.gather(rows["series"]))
            .with_columns(issued.max().over("issue", "group"))
            .drop("group")
        )

    def no_rows(self, store: Store) -> pl.DataFrame:
        return self.playable(store.frame("SELECT * FROM forecasts LIMIT 0"))

    def tables(self, rows: pl.DataFrame) -> Tables:
        return Tables(rows, pl.DataFrame(), self.form, False, Origin(Frame({}), []))

    def series_names(self) -> list[Hashable]:
        return [x if len(x) > 1 else x[0] if x else None for x in self.form.labels]

    def _check_first_row(self, values: Any) -> None:
        if len(values):
            first = np.sort(values[0].reshape(-1))
            found = f"row {zlib.crc32(first[~np.isnan(first)].astype('<f4').tobytes())}"
            if self.first_row not in (None, found):
                raise ValueError(
                    f"its first row differs. Without {option('time')}, a table must keep its old "
                    "rows"
                )
            self.first_row = found

    def _series(self, store: Store, form: Form, rows: pl.DataFrame) -> list[int]:
        """A label that is spelled like a known one is that, unless their rows say otherwise."""
        given, known = form.labels, list(self.form.labels)
        numbers = labels.matches(given, known)
        alike = {
            n: k
            for n, k in enumerate(numbers)
            if k >= 0 and given[n] != known[k] and label_text(given[n]) != label_text(known[k])
        }
        for position in _apart(store, rows, alike) if alike and len(rows) else []:
            numbers[position] = -1
        for position in (position for position, number in enumerate(numbers) if number < 0):
            numbers[position] = len(known)
            known.append(given[position])
        self.form = replace(self.form, labels=known)
        return numbers

    def _experts(self, given: list[Hashable]) -> list[int]:
        """One whose name has changed only in case or spacing is the same expert."""
        known, present = {name: number for number, name in enumerate(self.form.experts)}, set(given)
        absent = {name_key(name): number for name, number in known.items() if name not in present}
        columns = [
            known[name]
            if name in known
            else absent.pop(name_key(name))
            if absent and name_key(name) in absent
            else known.setdefault(name, len(known))
            for name in given
        ]
        self.form = replace(self.form, experts=list(known))
        return columns

    def key_columns(self, store: Store, keys: dict[Any, Any]) -> dict[str, pl.Series]:
        """As the store holds them. A key whose type changes from day to day becomes text."""
        types = dict(
            store.database.run(
                "SELECT column_name, data_type FROM duckdb_columns() WHERE table_name = 'forecasts'"
            )
        )
        columns, known = {}, {name_key(name): name for name in self.keys}
        for given, column in keys.items():
            name, cells = known.get(name_key(given), given), series_of(column)
            zone = getattr(cells.dtype, "time_zone", None)
            self.keys.setdefault(name, zone)
            own, kind = f"key_{list(self.keys).index(name) + 1}", _sql_type(cells.dtype)
            if own not in types:
                store.database.run(f"ALTER TABLE forecasts ADD COLUMN {own} {kind}")
            elif types[own] != kind or (zone is None) != (self.keys[name] is None):
                suffix = "+00:00" * (self.keys[name] is not None)
                text = f"regexp_replace({own}::VARCHAR || '{suffix}', ' 00:00:00$|\\.0$', '')"
                if types[own] != "VARCHAR":
                    store.database.run(
                        f"ALTER TABLE forecasts ALTER {own} TYPE VARCHAR USING {text}"
                    )
                self.keys[name], kind = None, "VARCHAR"
            columns[own] = (
                _as_text(cells)
                if kind == "VARCHAR"
                else cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
                if zone
                else cells
            )
        return columns

    def keys_in(self, rows: pl.DataFrame) -> dict[Hashable, pl.Series]:
        columns = {}
        for number, (name, zone) in enumerate(self.keys.items(), 1):
            cells = rows[f"key_{number}"]
            columns[name] = (
                cells.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else cells
            )
        return columns

    def origin(self, rows: pl.DataFrame) -> Origin:
        library = (
            self.library
            if self.library in ("pandas", "pyarrow") and importlib.util.find_spec(self.library)
            else "polars"
        )
        return Origin(frame_in(library, self.keys_in(rows)), list(self.keys), {}, self.target)


def _apart(store: Store, rows: pl.DataFrame, alike: dict[int, int]) -> list[int]:
    """The table's series that share rows with a stored one, and no forecast in any of those."""
    key, values = ["known", "time", *["issued"] * ("issued" in rows.columns)], pl.List(pl.Float32)
    pairs = pl.DataFrame(
        list(alike.items()), {"series": pl.UInt32, "known": pl.UInt32}, orient="row"
    )
    ours = store.conformed(rows.join(pairs, "series"))
    held = store.at_times(
        ("SELECT series AS known, time, issued, forecasts FROM forecasts WHERE {}"), ours["time"]
    )
    common = (
        pl.col("values")
        .arr.to_list()
        .cast(values)
        .list.set_intersection(pl.col("forecasts").cast(values))
    )
    shared = (
        ours.join(held, key)
        .group_by("series")
        .agg(same=common.list.eval(pl.element().is_not_nan()).list.any().any())
    )
    return shared.filter(~pl.col("same"))["series"].to_list()


def _sql_type(dtype: pl.DataType) -> str:
    if dtype.is_integer() and dtype != pl.UInt64:
        return "BIGINT"
    if dtype.is_float():
        return "DOUBLE"
    return "DATE" if dtype == pl.Date else "TIMESTAMP" if dtype == pl.Datetime else "VARCHAR"


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Object:
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    return cells.dt.to_string("polars") if cells.dtype == pl.Duration else written(cells)
