"""A combiner kept in a file between runs, with its log beside it."""

import logging
import os
import re
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import filelock
import numpy as np
import polars as pl

from wakeful import _call
from wakeful._daily import entries, revisions, watching
from wakeful._daily.advance import advance
from wakeful._daily.book import Book
from wakeful._daily.entries import Observations
from wakeful._daily.log import OUTCOME_KEY, Log
from wakeful._experts.engine import Engine
from wakeful._experts.settings import Settings
from wakeful._inputs.labels import name_key
from wakeful._saving import codec
from wakeful._saving.contents import (
    Contents,
    damage_reported,
    named_in_errors,
    require_plain,
    require_version,
)
from wakeful._scores.alerts.found import Alerts
from wakeful._scores.alerts.memory import Memory
from wakeful._scores.record import Record
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.frames import Tables
from wakeful._tables.options import Precedent
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import Calendar
from wakeful._time.periods import is_duration, period

Path = str | os.PathLike[str]

_SECTION, _VERSION = "daily", 2
_REMEMBERED = ("target", "time", "issued", "known_after", "every", "series", "layout")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    if not os.path.isdir(os.path.dirname(real := os.path.realpath(path))):
        raise ValueError(f"the folder of {os.fspath(path)} does not exist")
    lock = filelock.FileLock(real + ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        logging.getLogger("wakeful").warning("Waiting for another run that is using %s.", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _opened(path: Path) -> tuple[Engine, int, dict[str, Any], Contents]:
    """The model, and the version and content of its daily section."""
    with named_in_errors(path):
        contents = Contents.read(path)
        version, text = contents.others.get(_SECTION, (0, b'{"dict":[]}'))
        require_version(_SECTION, version, _VERSION)
        if (kind := contents.description.get("model")) != "Combiner":
            raise ValueError(f"it holds a {kind}, not a Combiner")
        with damage_reported():
            engine = Engine.restored(contents.description, contents.state)
            return engine, version, dict(codec.loads(text.decode(), [])), contents


class State:
    """Nothing is written until `save`."""

    def __init__(self, path: Path) -> None:
        self._path, self._changed = os.fspath(path), False
        self.engine: Engine | None = None
        self._version, self._notes, self._others = (
            0,
            dict[str, Any](),
            dict[str, tuple[int, bytes]](),
        )
        if os.path.exists(path):
            self.engine, self._version, self._notes, contents = _opened(path)
            self._others = dict(contents.others)
        with named_in_errors(path), damage_reported():
            self.book = Book.decoded(self._notes["book"]) if self._version == _VERSION else Book()
            self.log = Log.beside(path, self._notes.get("log"))
            self._columns: dict[str, Any] = dict(self._notes.get("columns", {}))
            self._memory = (
                Memory.decoded(self._notes["alerts"])
                if "alerts" in self._notes
                else Memory.knowing([] if self.engine is None else self.engine.pool.experts)
            )
        if self._version == 1:
            time = self._columns["time"]
            series = [
                name.strip() for names in self._columns["series"] for name in names.split(",")
            ]
            self._columns |= {
                "time": [time] * (time is not None),
                "series": series,
                "issued": [],
                "known_after": None,
            }

    @property
    def calendar(self) -> Calendar | None:
        timeline = None if self.engine is None else self.engine.timeline
        return None if timeline is None else timeline.calendar

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """The saved model's options, which those given must not contradict."""
        if self.engine is None:
            return given
        saved = dict(vars(self.engine.settings))
        given = {name: value for name, value in given.items() if value is not None}
        for name, value in given.items():
            checked = Settings.checked(
                **{name: value, **({"rule": saved["rule"]} if name == "gradient" else {})}
            )
            if getattr(checked, name) != saved[name]:
                raise self._contradiction(name, value, saved[name])
        return saved

    def recalled(self, call: dict[str, Any]) -> tuple[dict[str, Any], Precedent]:
        if "by" in call:
            raise ValueError("a state keeps one model: use series, or a state for each group")
        given = {name: call[name] for name in vars(Settings.checked()) if name in call}
        names = {
            name: _call.listed(x) if name in ("time", "issued", "series") else x
            for name, x in call.items()
        }
        call = call | self.options(given) | self._layout(names)
        experts = [] if self.engine is None else self.engine.pool.experts
        return {
            n: x for n, x in call.items() if x is not None and (n not in _REMEMBERED or x != [])
        }, Precedent(experts)

    def _layout(self, given: dict[str, Any]) -> dict[str, Any]:
        if not self._columns:
            columns = {name: given.get(name) for name in _REMEMBERED} | {
                "target": given.get("target", "y")
            }
            if given.get("layout") == "nixtla":
                columns |= {
                    n: given.get(n, [x])
                    for n, x in [("time", "ds"), ("issued", "cutoff"), ("series", "unique_id")]
                }
            self._columns = {name: _plain(value) for name, value in columns.items()}
            return {}
        missing: dict[str, Any] = {}
        for name in _REMEMBERED:
            value, saved = _plain(given.get(name)), self._columns.get(name)
            if value in (None, []):
                missing[name] = saved
            elif _spelling(name, value) != _spelling(name, saved):
                raise self._contradiction(name, value, saved)
        return missing

    def _contradiction(self, name: str, given: Any, saved: Any) -> ValueError:
        given, saved = (
            ",".join(map(str, x)) if isinstance(x, list | tuple) else x for x in (given, saved)
        )
        before = f"without {name}=" if saved in (None, "") else f"with {name} {saved}"
        return ValueError(
            f"{name}={given} contradicts {self._path}, which was made {before}; "
            "leave the option out, or start a new state file"
        )

    def run(
        self,
        tables: Tables,
        table: ForecastTable,
        settings: Settings,
        *,
        revise: bool,
        progress: bool,
    ) -> tuple[Record, Alerts]:
        existed, found = self.engine is not None, Observations.of(tables)
        engine = self.engine = self.engine or Engine(settings)
        if self._version == 1:
            with named_in_errors(self._path), damage_reported():
                self.book, self._version = Book.from_format_1(self._notes, table), _VERSION
        try:
            table = _with_known_names(self.book.keyed(table), engine)
        except ValueError as error:
            raise ValueError(f"the table does not go on from {self._path}: {error}") from None
        if not self.log.is_there:
            self._restart_log(existed, revise)

        changed, table = revisions.compare(table, found, self.log, self.book, revise)
        if replayed := revise and len(changed) > 0:
            engine = self._replay(engine, changed, table)
        record, absent = advance(engine, self.book, table, found, progress)
        outcomes = entries.outcome_entries(record.table, absent, self.book)
        if replayed:
            outcomes = pl.concat([changed.drop("before"), outcomes])
        self.log.add(entries.forecast_entries(record, self.book), outcomes)
        self._changed = bool(replayed or len(record.table) or record.events.arrived)
        self._notes["library"] = type(table.origin.frame.as_given()).__module__.partition(".")[0]
        events = replace(
            record.events, revised=revisions.described(changed, self.book), replayed=replayed
        )
        record = replace(record, events=events)
        return record, watching.alerts(
            record, absent, self._memory, self.book, self.log, first=not existed
        )

    def _restart_log(self, existed: bool, revise: bool) -> None:
        if self.log.runs or (existed and revise):
            warnings.warn(
                f"{self._path} has no history log at {self.log.folder}, so one starts "
                "now; earlier outcomes can be neither checked for changes nor revised",
                stacklevel=1,
            )
        self.log.restart(None)
        if existed:
            self.log.restart(self._contents().as_bytes())

    def _replay(self, engine: Engine, changed: pl.DataFrame, today: ForecastTable) -> Engine:
        """Builds the model again as one run on all that was issued, with outcomes as revised."""
        outcomes = pl.concat([self.log.outcomes(), changed.drop("before")]).unique(
            OUTCOME_KEY, keep="last"
        )
        new, book = Engine(engine.settings), Book()
        if (base := self.log.base()) is not None:
            new, _, notes, _ = _opened(base)
            book = Book.decoded(notes["book"])
        book = replace(book, series=self.book.series, kind=self.book.kind)
        if runs := self.log.forecasts():
            log = entries.joined(runs, outcomes).unique(
                [*OUTCOME_KEY, "issue"], keep="last", maintain_order=True
            )
            table = self._table_of(log, engine)
        else:
            table = today.take(np.zeros(0, np.intp))
        # Rows that were waiting when the log began have only their outcomes in it.
        found = entries.observations(outcomes, self.book, table.known is not None)
        advance(new, book, table, found, False)
        self.engine, self.book = new, book
        return new

    def _table_of(self, log: pl.DataFrame, engine: Engine) -> ForecastTable:
        return entries.table_of(
            log, engine, self.book, self._columns, self._columns["known_after"] is not None
        )

    def history(self) -> Record | None:
        """All that was issued, or None if the log holds nothing."""
        if self.engine is None or not self.log.is_there or not (runs := self.log.forecasts()):
            return None
        log = entries.joined(runs, self.log.outcomes())
        return entries.record_of(
            log, self._table_of(log, self.engine), self.engine, self._notes.get("library", "")
        )

    def _contents(self) -> Contents:
        assert self.engine is not None
        notes = {"columns": self._columns, "book": self.book.encoded(), "log": self.log.encoded()}
        notes["alerts"] = self._memory.encoded()
        foreign: list[Any] = []
        text = codec.dumps(notes | {"library": self._notes.get("library", "")}, foreign)
        require_plain(foreign)
        description, state = self.engine.describe()
        return Contents(
            {"model": "Combiner", **description},
            state,
            self._others | {_SECTION: (_VERSION, text.encode())},
        )

    def save(self) -> None:
        """The log first: until the state names its new files, they do not count."""
        if self._changed:
            self.log.write()
            self._contents().write(self._path)


def _plain(value: Any) -> Any:
    if isinstance(value, np.timedelta64):
        unit, step = np.datetime_data(value.dtype)
        return (
            f"{int(value.astype(int)) * step}{'mo' if unit == 'M' else 'y'}"
            if unit in "MY"
            else value.astype("m8[us]").item()
        )
    return list(value) if isinstance(value, list | tuple) else value


def _spelling(option: str, value: Any) -> Any:
    if value is not None and (
        option == "every" or (option == "known_after" and is_duration(value))
    ):
        try:
            length = period(value)
        except ValueError:
            return re.sub(r"^0.*[a-z:].*|^0$", "0", str(value)).removesuffix(".0")
        calendar = np.datetime_data(length.dtype)[0] in "MY"
        return str(length.astype("m8[M]" if calendar else "m8[us]"))
    return name_key(",".join(map(str, value)) if isinstance(value, list) else value)


def _with_known_names(table: ForecastTable, engine: Engine) -> ForecastTable:
    """An expert whose name has changed only in case or spacing is the same expert."""
    if not len(table) and engine.pool.names:
        # A table without rows does not show which of its columns hold forecasts.
        nothing = np.empty((0, len(engine.pool.names), *engine.pool.parts))
        return replace(table, forecasts=Forecasts(nothing, engine.pool.names), awake=None)
    names: list[Hashable] = table.forecasts.names or []
    present, known = set(names), set(engine.pool.experts)
    absent = {name_key(name): name for name in engine.pool.experts if name not in present}
    names = [name if name in known else absent.pop(name_key(name), name) for name in names]
    return replace(table, forecasts=replace(table.forecasts, names=names))
