"""Filling a store from a model file: an old state with its log, or a saved model."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from wakeful._daily.base import Base
from wakeful._daily.catalog import Catalog, no_times
from wakeful._daily.checkpoints import Checkpoints, engine_in
from wakeful._daily.migration.finished import FinishedRows
from wakeful._daily.migration.log import Log
from wakeful._daily.store import Store, lists, wild_lists
from wakeful._experts.engine import Engine
from wakeful._inputs.arrays import Floats
from wakeful._saving import codec
from wakeful._saving.contents import Contents, damage_reported, named_in_errors, require_version
from wakeful._scores.alerts.memory import Memory
from wakeful._tables.frames import Form
from wakeful._tables.parts import concatenated
from wakeful._tables.table import ForecastTable
from wakeful._time.periods import is_duration

_SECTION, _VERSION = "daily", 2
# The log's columns of times, and those that they become.
_TIMES = {
    "issue": "issue",
    "time": "time",
    "local_time": "local_time",
    "local_issue": "local_issued",
}


@dataclass(frozen=True)
class ModelFile:
    path: str
    contents: Contents
    engine: Engine
    # Those of its daily section, which a saved model lacks.
    version: int
    notes: dict[str, Any]

    @classmethod
    def read(cls, path: str) -> "ModelFile":
        with named_in_errors(path):
            contents = Contents.read(path)
            version, text = contents.others.get(_SECTION, (0, b'{"dict":[]}'))
            require_version(_SECTION, version, _VERSION)
            engine = engine_in(contents)
            with damage_reported():
                return cls(path, contents, engine, version, dict(codec.loads(text.decode(), [])))

    def options(self) -> dict[str, Any]:
        with named_in_errors(self.path), damage_reported():
            columns = dict(self.notes.get("columns", {}))
            if self.version == 1:
                series = [name.strip() for names in columns["series"] for name in names.split(",")]
                columns |= {"time": columns["time"] and [columns["time"]], "series": series}
        return {name: x for name, x in columns.items() if x not in (None, [])} | vars(
            self.engine.settings
        )

    def memory(self) -> Memory:
        if "alerts" not in self.notes:
            return Memory.knowing(self.engine.pool.experts)
        with named_in_errors(self.path), damage_reported():
            return Memory.decoded(self.notes["alerts"])

    @property
    def log(self) -> Log:
        with named_in_errors(self.path), damage_reported():
            return Log.beside(self.path, self.notes.get("log", {}))

    def _book(self, table: ForecastTable | None) -> FinishedRows:
        with named_in_errors(self.path), damage_reported():
            if self.version == 1 and table is not None:
                return FinishedRows.from_format_1(self.notes, table)
            return FinishedRows.decoded(self.notes["book"]) if self.version else FinishedRows()

    def as_base(self, store: Store, table: ForecastTable | None = None) -> Base:
        others = {name: x for name, x in self.contents.others.items() if name != _SECTION}
        Checkpoints(store).add_base(replace(self.contents, others=others))
        return Base.of(self._book(table), self.engine)

    def without_log(self, store: Store, catalog: Catalog, table: ForecastTable) -> Base:
        """The model becomes the base. `table` says what the numbers of format 1 mean."""
        if self.log.runs:
            warnings.warn(
                f"{self.path} has no history log at {self.log.folder}, so its history starts now, "
                "and the rows that it has finished cannot be corrected",
                stacklevel=1,
            )
        base = self.as_base(store, table)
        if (kind := base.book.kind) is not None:
            catalog.kind, catalog.first_row = (
                base.book.time_kind,
                kind if kind.startswith("row") else None,
            )
        catalog.form = replace(
            catalog.form, experts=list(self.engine.pool.names or ()), parts=self.engine.pool.parts
        )
        catalog.founders = len(self.engine.pool.experts)
        return base

    def with_log(self, store: Store) -> tuple[Catalog, Base | None]:
        log, book = self.log, self._book(None)
        store.create(book.time_kind)
        base = (
            ModelFile.read(str(log.folder / "base.wakeful")).as_base(store)
            if log.has_base
            else None
        )
        forecasts, outcomes = log.read("forecasts"), log.read("outcomes")
        with named_in_errors(self.path), damage_reported():
            catalog = self._catalog(book)
            if forecasts:
                store.insert("forecasts", _forecasts(store, catalog, forecasts))
            if outcomes:
                store.insert("outcomes", _outcomes(store, catalog.form, pl.concat(outcomes)))
        for run in range(1, log.runs + 1):
            store.add_run(run, self.engine.settings, finished=False)
        return catalog, base

    def _catalog(self, book: FinishedRows) -> Catalog:
        options, pool = self.options(), self.engine.pool
        width, known = len(options.get("series", ())), options.get("known_after")
        time, kind = no_times(book.time_kind), book.kind or ""
        labels: Any = [
            x if isinstance(x, tuple) and width > 1 else (x,) * min(width, 1)
            for x in book.series.registry
        ]
        # One name can have stood for several columns, as "shop,item".
        if width == 1 and labels and all(isinstance(x[0], tuple) for x in labels):
            labels, width = [x[0] for x in labels], len(labels[0][0])
        issued, lasting = time if "issued" in options else None, is_duration(known)
        form = Form(
            pool.experts,
            pool.parts,
            pool.settings.loss,
            labels,
            width,
            time,
            issued,
            known if lasting else None,
            known is not None and not lasting,
        )
        library = self.notes.get("library", "")
        return Catalog(
            form,
            book.time_kind,
            kind if kind.startswith("row") else None,
            target=options["target"],
            periods="every" in options,
            founders=len(pool.experts),
            library=library if library in ("pandas", "pyarrow") else "polars",
        )


def _forecasts(store: Store, catalog: Catalog, runs: list[pl.DataFrame]) -> pl.DataFrame:
    names = dict.fromkeys(name for run in runs for name in run.columns if name.startswith("key:"))
    keys: dict[Hashable, pl.Series] = {
        name.removeprefix("key:"): concatenated(
            [run.get_column(name, default=pl.repeat(None, len(run), eager=True)) for run in runs]
        )
        for name in names
    }
    log = pl.concat([run.drop(*names, strict=False) for run in runs], how="diagonal_relaxed")
    columns, experts = log.to_dict(), list(map(str, catalog.form.experts))

    def by_expert(prefix: str, absent: float) -> Floats:
        given = [columns.get(prefix + name) for name in experts]
        width = max((getattr(x.dtype, "size", 1) for x in given if x is not None), default=1)
        whole = np.full((len(log), len(experts), width), absent, float)
        for number, cells in enumerate(given):
            if cells is not None:
                whole[cells.is_not_null().to_numpy(), number] = (
                    cells.drop_nulls().to_numpy().reshape(-1, width)
                )
        return whole

    rows = log.select("run", "series", "tie", used=True).with_columns(
        *(
            store.times(log[old].to_numpy()).alias(new)
            for old, new in _TIMES.items()
            if old in columns
        ),
        lists("forecasts", by_expert("forecast:", np.nan)),
        lists("weights", by_expert("weight:", 0)),
        lists("prediction", log["prediction"].to_numpy()),
        lists("offsets", log["offset"].to_numpy()),
        lists(
            "calibrated",
            log["calibrated"].to_numpy() if "calibrated" in columns else np.zeros((len(log), 0)),
        ),
        wild=wild_lists(np.argwhere(by_expert("wild:", 0)[:, :, 0]), len(log)),
        **catalog.key_columns(store, keys),
    )
    if any(name.startswith("awake:") for name in columns):
        rows = rows.with_columns(lists("awake", by_expert("awake:", 1)))
    if catalog.form.issued is None:
        return rows
    latest = (
        rows.select(pl.col("issue").cum_max().shift().alias("issue"), "run")
        .select(pl.col("issue").first().over("run"))
        .to_series()
    )
    return rows.with_columns(
        issued="issue", mark=pl.when(pl.col("issue") < latest).then(pl.lit("hindsight"))
    )


def _outcomes(store: Store, form: Form, log: pl.DataFrame) -> pl.DataFrame:
    log = log.unique(["run", "series", "time", "tie"], keep="last", maintain_order=True)
    times = {
        name: store.times(log[name].to_numpy()) for name in ["time", *["known"] * form.versioned]
    }
    return log.select("run", "series", *["tie"] * (form.issued is None), value="outcome", **times)
