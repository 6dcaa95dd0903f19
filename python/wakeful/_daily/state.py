"""A state: one file with all that a combiner was given and has issued."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from typing import Any

import polars as pl

from wakeful import _limits
from wakeful._daily import options, plans, steps, watching
from wakeful._daily.base import Base
from wakeful._daily.catalog import Catalog
from wakeful._daily.checkpoints import Checkpoints
from wakeful._daily.course import Planner, least
from wakeful._daily.database import Database
from wakeful._daily.history import History
from wakeful._daily.locking import locked
from wakeful._daily.migration.convert import ModelFile
from wakeful._daily.run import Run
from wakeful._daily.store import Store
from wakeful._experts.engine import Engine
from wakeful._experts.replay import ALWAYS, NEVER, Replay
from wakeful._experts.settings import Settings
from wakeful._inputs.places import Places
from wakeful._io.dialect import Dialect
from wakeful._planning.request import Request
from wakeful._saving.contents import damage_reported, is_state, named_in_errors
from wakeful._scores.alerts.found import Alerts
from wakeful._scores.alerts.memory import Memory
from wakeful._scores.record import Record
from wakeful._tables.frames import Tables
from wakeful._tables.options import Options, Precedent
from wakeful._tables.table import ForecastTable
from wakeful._tables.training import Past
from wakeful._time.stamps import Spelling
from wakeful.rules import Auto

# A row's keys and results, and the copies that the database and the checkpoints make.
_BYTES_FOR_A_ROW = 1200


@contextmanager
def opened(path: str | os.PathLike[str], *, writing: bool) -> Iterator["State"]:
    """Nothing lasts unless it is saved."""
    name = os.fspath(path)
    if not os.path.isdir(os.path.dirname(os.path.realpath(name))):
        raise ValueError(f"the folder of {name} does not exist")
    with locked(name):
        exists = os.path.exists(name)
        old = ModelFile.read(name) if exists and not is_state(name) else None
        database = Database(name, new=old is not None or not exists, writing=writing)
        try:
            yield State(Store(database), old, exists)
        finally:
            database.close()


class State:
    def __init__(self, store: Store, old: ModelFile | None, existed: bool) -> None:
        self._store, self._old, self._existed, self._path = store, old, existed, store.database.path
        self._catalog: Catalog | None = None
        self._base: Base | None = None
        self._options: dict[str, Any] = {}
        # The names of the key columns, by role.
        self._columns: dict[str, Any] = {}
        self._precedent, self._memory, self._changed = Precedent(), Memory(), False
        if old is not None:
            self._options, self._memory = old.options(), old.memory()
            if old.log.is_there:
                self._catalog, self._base = old.with_log(store)
                self._history().score(None)
        elif existed:
            saved = store.settings()
            with named_in_errors(self._path), damage_reported():
                self._options, self._memory = (
                    dict(saved["options"]),
                    Memory.decoded(saved["alerts"]),
                )
                self._precedent = _precedent(saved["precedent"])
                self._base = saved["base"] and Base.decoded(saved["base"])
                catalog, self._columns = dict(saved["catalog"]), dict(saved.get("columns", {}))
            self._catalog = Catalog.load(store, catalog)

    def _settings(self) -> Settings:
        assert self._catalog is not None
        given = {x.name: self._options[x.name] for x in fields(Settings) if x.name in self._options}
        return replace(Settings.checked(**given), loss=self._catalog.form.loss)

    def _history(self) -> History:
        assert self._catalog is not None
        return History(
            self._store, self._catalog, self._settings(), self._options.get("revise", True)
        )

    def recalled(self, call: dict[str, Any]) -> tuple[dict[str, Any], Precedent]:
        """The call with the options that it leaves out, and what earlier tables have shown."""
        precedent, catalog, old = self._precedent, self._catalog, self._old
        if self._existed:
            saved = (
                self._options if catalog is None else {"loss": catalog.form.loss} | self._options
            )
            saved = saved | {"layout": "nixtla"} if precedent.nixtla else saved
            has_base = self._base is not None or catalog is None
            if has_base and "by" in call:
                raise ValueError(f"{self._path} holds one model; start a new state for groups")
            whole = options.recalled(
                self._path, saved, call, keyed=old is None or old.version > 0, replays=not has_base
            )
            call = {name: x for name, x in whole.items() if name in call or name in self._options}
        if any(
            options.plain(call.get(name)) != self._options.get(name)
            for name in ("ignore", "experts")
        ):
            precedent = replace(precedent, left_out=())
        if catalog is not None:
            return call, replace(
                precedent,
                experts=catalog.form.experts,
                loss=catalog.form.loss if catalog.form.experts else None,
                times=steps.known_times(self._store, catalog.form),
            )
        return call, replace(precedent, experts=[] if old is None else old.engine.pool.experts)

    def run(
        self,
        call: dict[str, Any],
        given: Tables,
        table: ForecastTable,
        settings: Settings,
        before: Precedent,
        request: Request | None = None,
    ) -> tuple[Record, Alerts | None]:
        """`table` has the rows of `given`."""
        store, saved = self._store, self._options
        size = 6 * table.forecasts.values.nbytes + _BYTES_FOR_A_ROW * len(table)
        _limits.require_memory(size, f"storing {len(table):,} rows", "give them in several runs")
        if self._catalog is None:
            if not len(table) and not len(given.outcomes):
                return Engine(settings).play(table), None
            self._catalog = Catalog.starting(given.form)
            store.create(self._catalog.kind)
            if self._old is not None:
                self._base = self._old.without_log(store, self._catalog, table)
        catalog, known = self._catalog, len(self._catalog.form.experts)
        catalog.periods = "every" in call
        try:
            tables, columns = catalog.numbered(store, given)
        except ValueError as error:
            raise ValueError(f"the table does not go on from {self._path}: {error}") from None

        overrides = tables.forecasts.get_column("override", default=None)
        tables = replace(tables, forecasts=tables.forecasts.drop("override", strict=False))
        call = call | ({} if request is None else request.remembered())
        self._columns = plans.key_roles(table) or self._columns

        earlier = self._history() if saved else None
        self._options, self._precedent = options.remembered(call), given.precedent
        settings, revise = self._settings(), call.get("revise", True)
        moved = steps.recounted(store, catalog.form, tables.forecasts, before.times)
        since = min(least(moved["issue"]), least(moved["old"]))
        # Rules that share weight do so among all the experts of one run, from its start.
        joined = (
            0 < known < len(catalog.form.experts)
            and not isinstance(settings.rule, Auto)
            and settings.prior is None
        )
        if joined or (
            earlier is not None and (earlier.settings, earlier.revise) != (settings, revise)
        ):
            since = NEVER
        if len(moved) or (earlier is not None and earlier.revise != revise):
            self._history().score(moved["time"] if since > NEVER else None)

        run, number = (
            Run(
                store,
                catalog,
                self._base,
                settings,
                revise,
                tables,
                columns,
                options.barred(call, catalog.form.experts, columns),
            ),
            store.next_run(),
        )
        record, series, arrived = run.result(number, since, progress=call.get("progress", False))
        alerts = watching.alerts(
            record, series, arrived, self._memory, store, catalog, first=not self._existed
        )
        altered = repr(self._options) != repr(saved)
        self._changed = run.has_news or self._old is not None or altered
        if request is not None:
            given_rows = plans.Given(run.rows, overrides, ~run.taken.finished, tables.places)
            record, stored = self._plans().issue(
                record, given_rows, request, number, altered=altered
            )
            self._changed |= stored
        if self._changed:
            store.add_run(number, settings)
        return record, alerts

    def save(self) -> None:
        if self._changed and self._catalog is not None:
            self._catalog.save(self._store)
            precedent = asdict(replace(self._precedent, experts=(), times=None, loss=None))
            base = self._base and self._base.encoded()
            self._store.note(
                {
                    "options": self._options,
                    "alerts": self._memory.encoded(),
                    "precedent": precedent,
                    "base": base,
                    "columns": self._columns,
                }
            )
            self._store.database.commit()

    def history(self) -> Record:
        if self._catalog is None and self._old is not None:
            raise ValueError(
                f"{self._path} has no history log at {self._old.log.folder}; its next run starts a "
                "history"
            )
        if not len(rows := self._history().rows()):
            raise ValueError(f"{self._path} has issued nothing yet")
        request = Request.of(self._options, self._columns, Dialect())
        return self._plans().as_issued(rows, request)

    def _plans(self) -> plans.Plans:
        return plans.Plans(self._history(), self._base is not None)

    def past(self, reading: Options | None = None) -> Past:
        """The outcomes that the first issue knew."""
        known = {name: x for name, x in self._options.items() if name in ("delay", "outcome_keys")}
        reading = reading or Options(**known)
        return (
            Past(reading) if self._catalog is None else self._history().past(reading, self._columns)
        )

    def model(self) -> Engine:
        """The model after all that is known."""
        assert self._catalog is not None
        if "by" in self._options:
            raise ValueError(f"{self._path} holds a model for each group, and not one model")
        history = self._history()
        planner = Planner(
            self._store,
            self._catalog,
            self._base,
            history.revise,
            self._catalog.no_rows(self._store),
        )
        course, start, _ = planner.course(
            planner.start(Checkpoints(self._store).entries(), ALWAYS), Places()
        )
        replay = Replay(
            history.settings,
            replace(course, outcomes=course.outcomes.filter(pl.col("until").is_null())),
            start,
        )
        replay.settle(replay.play(len(course.issues)))
        return replay.last.engines.get(()) or Engine(history.settings)


def _precedent(saved: dict[str, Any]) -> Precedent:
    ours, theirs = (Spelling(**saved[name]) for name in ("spelling", "outcome_spelling"))
    return replace(Precedent(**saved), spelling=ours, outcome_spelling=theirs)
