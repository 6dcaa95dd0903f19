"""A combiner kept in a file between runs, which learns each row with an outcome exactly once."""

import copy
import os
import zlib
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import click
import filelock
import numpy as np

from wakeful._cli.forecast_table import ForecastTable
from wakeful._cli.ledger import Ledger, comparable
from wakeful._experts.combiner import Combiner
from wakeful._experts.record import Record
from wakeful._experts.rows import Rows
from wakeful._files.source import name_key
from wakeful._inputs.times import period
from wakeful._loading import load
from wakeful._saving.model import damage_reported


class State:
    """Holds the file's lock until `stack` closes.

    `options` are the combiner's and `columns` the layout's; None means as before, or the default.
    """

    def __init__(
        self, path: str, options: dict[str, Any], columns: dict[str, Any], stack: ExitStack
    ) -> None:
        self._path, self.late_rows = path, 0
        lock = filelock.FileLock(os.path.realpath(path) + ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            click.echo(f"Waiting for another run that is using {path}.", err=True)
            lock.acquire()
        stack.callback(lock.release)

        given = {name: value for name, value in options.items() if value is not None}
        self.model = load(path) if os.path.exists(path) else Combiner(**given)
        if not isinstance(self.model, Combiner):
            raise ValueError(f"{path} holds a {type(self.model).__name__}, not a Combiner")
        for name, value in given.items():
            self._require_same(name, value, getattr(self.model._settings, name))
        new: dict[str, Any] = {
            "columns": columns,
            "ledger": {"series": [], "runs": []},
            "latest": None,
            "origin": None,
        }
        with damage_reported():
            self._notes: dict[str, Any] = {name: (self.model._notes or new)[name] for name in new}
            self._ledger = Ledger.decoded(self._notes["ledger"])
            self.columns: dict[str, Any] = {name: self._notes["columns"][name] for name in columns}
        for name, value in columns.items():
            if value and _spelling(name, value) != _spelling(name, self.columns[name]):
                self._require_same(name, value, self.columns[name])

    def _require_same(self, name: str, given: Any, saved: Any) -> None:
        if given != saved:
            given, saved = (",".join(v) if isinstance(v, list) else v for v in (given, saved))
            before = f"without --{name}" if saved in (None, "") else f"with {name} {saved}"
            raise ValueError(
                f"--{name} {given} contradicts {self._path}, which was made {before}; "
                "leave the option out, or start a new state file"
            )

    def unlearned(self, table: ForecastTable) -> ForecastTable:
        """The rows that are new, with experts under the names that the model knows."""
        rows = table.rows
        origin = _origin(rows)
        if self._notes["origin"] not in (None, origin):
            raise ValueError(
                f"{table.places.file} does not go on from {self._path}: "
                + (
                    "its times are of another kind"
                    if rows.time is not None
                    else "its first row differs. Without --time, a file must keep its old rows"
                )
            )
        self._notes["origin"] = origin
        keys = self._ledger.keys(rows)
        new = ~self._ledger.has(keys)
        self._ledger.add(keys.filter(new & ~np.isnan(rows.outcomes)))
        if rows.time is None:
            rows = replace(rows, time=(numbers := np.arange(len(rows))), moment=numbers)
        forecasts = replace(rows.forecasts, names=self._known_names(rows.forecasts.names or []))
        table = replace(table, rows=replace(rows, forecasts=forecasts))
        return table if new.all() else table.take(np.flatnonzero(new))

    def _known_names(self, names: list[Hashable]) -> list[Hashable]:
        present = set(names)
        absent = {name_key(str(name)): name for name in self.model.experts if name not in present}
        known = set(self.model.experts)
        return [n if n in known else absent.pop(name_key(str(n)), n) for n in names]

    def play(self, rows: Rows, **options: bool) -> Record:
        """Forecasts all rows. The model moves on only as far as the last time with an outcome."""
        assert rows.time is not None
        times, latest = comparable(rows.time), self._notes["latest"]
        late = np.zeros(len(rows), bool) if latest is None else times <= latest
        known = times[~np.isnan(rows.outcomes)]
        lasting = times <= known.max() if len(known) else np.zeros(len(rows), bool)
        player = self.model if lasting.all() and len(rows) else copy.deepcopy(self.model)
        self.late_rows = int(late.sum())
        record = player._play(rows, late_steps=self.late_rows, **options)
        if player is not self.model and len(known):
            late_steps = int((late & lasting).sum())
            self.model._play(
                rows.take(lasting), progress=False, all_weights=False, late_steps=late_steps
            )
        if len(known) and (latest is None or known.max() > latest):
            self._notes["latest"] = known.max().item()
        return record

    def save(self) -> None:
        self.model._notes = self._notes | {"ledger": self._ledger.encoded()}
        self.model.save(self._path)


def _spelling(option: str, value: Any) -> Any:
    if option == "every":
        return value and str(period(value))
    return name_key(",".join(value) if isinstance(value, list) else value or "")


def _origin(rows: Rows) -> str:
    """What a later file must share with this one for its rows to be recognised."""
    if rows.time is not None:
        return "dates" if rows.time.dtype.kind == "M" else "numbers"
    values = np.sort(rows.forecasts.values[0].reshape(-1))
    return f"row {zlib.crc32(values[~np.isnan(values)].astype('<f4').tobytes())}"
