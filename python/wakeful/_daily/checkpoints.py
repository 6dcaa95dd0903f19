"""The models that a state keeps from along its history, so that a correction replays little."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from wakeful import _core
from wakeful._daily.store import Store, dumps
from wakeful._daily.words import WordReader, WordWriter
from wakeful._experts.engine import Engine
from wakeful._experts.replay import NEVER, Checkpoint, Course
from wakeful._saving.contents import Contents, damage_reported, named_in_errors
from wakeful._tables.frames import Label
from wakeful._time.calendar import expiry
from wakeful._time.stamps import keys_of, times_of

# That of a model which had learned before the state held its rows. It is never dropped.
BASE = 0
# Fewer rows are played again sooner than a model is written.
_FEW_ROWS = 128


class Entry(NamedTuple):
    checkpoint: int
    issue: int
    moment: int
    view: int
    # Rows for times before this no longer wait in it.
    expired: int
    rows: int


def engine_in(contents: Contents, core: _core.Combiner | None = None) -> Engine:
    """`core` is for contents that have no state of their own."""
    if (kind := contents.description.get("model")) != "Combiner":
        raise ValueError(f"it holds a {kind}, not a Combiner")
    with damage_reported():
        return Engine.restored(contents.description, core or contents.state)


def _table(number: int) -> str:
    """Each has its own, since DuckDB writes a table's last rows again whenever it changes."""
    return f"checkpoint_{number:d}"


def _words(number: int) -> str:
    return f"models.words_{number:d}"


def _saved(engine: Engine, expired: int, words: WordWriter) -> bytes:
    if (core := engine.pool.core) is not None:
        core.expire(expired)
        core.write(words.write)
    description, state = {"model": "Combiner", **engine.description()}, words.finish()
    if isinstance(state, tuple):
        description, state = description | {"words": state}, b""
    return Contents(description, state, {}).as_bytes()


@dataclass(frozen=True)
class Checkpoints:
    store: Store

    def entries(self) -> list[Entry]:
        """The newest first, and without the base."""
        rows = self.store.database.run("SELECT * FROM checkpoints ORDER BY issue DESC")
        return [Entry(*row) for row in rows]

    def load(self, entry: Entry | None) -> Checkpoint:
        """Without an entry, the base if there is one."""
        number = BASE if entry is None else entry.checkpoint
        database, table = self.store.database, _table(number)
        engines, ticks = {}, dict[Label, int]()
        if entry is None and not database.has_table(table):
            return Checkpoint()
        models = database.run(f"FROM models.{table}")
        while models:
            label, tick, model = models.pop(0)
            engines[group := self.store.loads(label)] = self._engine(number, model)
            ticks |= {} if tick is None else {group: tick}
        if entry is None:
            return Checkpoint(engines)
        return Checkpoint(engines, ticks, entry.issue, entry.moment, entry.view, entry.rows)

    def _engine(self, number: int, model: bytes) -> Engine:
        database, core = self.store.database, None
        with named_in_errors(database.path):
            contents = Contents.unsealed(model, [])
            if "words" in contents.description:
                with damage_reported():
                    start, end = map(int, contents.description["words"])
                with database.streaming():
                    core = _core.Combiner.read(
                        WordReader(database, _words(number), start, end).read
                    )
            return engine_in(contents, core)

    def _write(self, number: int, models: list[tuple[Label, int | None, bytes]]) -> None:
        database, table = self.store.database, f"models.{_table(number)}"
        database.run(f"CREATE TABLE {table} (label VARCHAR, tick BIGINT, model BLOB)")
        rows = [(dumps(group), tick, model) for group, tick, model in models]
        if len(rows) == 1:  # a frame would be one more copy
            database.run(f"INSERT INTO {table} VALUES (?, ?, ?)", *rows[0])
        else:
            database.insert(
                table,
                pl.DataFrame(
                    rows, {"label": pl.String, "tick": pl.Int64, "model": pl.Binary}, orient="row"
                ),
            )

    def add_base(self, contents: Contents) -> None:
        self._write(BASE, [((), None, contents.as_bytes())])

    def add(self, checkpoint: Checkpoint, course: Course, expired: int) -> None:
        """`expired` is that of the checkpoint which it came from."""
        number = 1 + max((entry.checkpoint for entry in self.entries()), default=BASE)
        expired = max(expired, self._expiry(checkpoint, course))
        words = WordWriter(self.store.database, _words(number))
        with self.store.database.streaming():
            models = [
                (group, checkpoint.ticks.get(group), _saved(engine, expired, words))
                for group, engine in checkpoint.engines.items()
            ]
        self._write(number, models)
        facts = checkpoint.issue, checkpoint.moment, checkpoint.view, expired, checkpoint.rows
        self.store.database.run("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)", number, *facts)

    def _expiry(self, checkpoint: Checkpoint, course: Course) -> int:
        """Old rows leave the model. Should their outcome come, an earlier checkpoint serves."""
        kind = self.store.kind or ""
        issues = course.issues[course.issues <= checkpoint.issue]
        if len(issues) < 3:
            return NEVER
        gap = float(np.median(np.diff(times_of(issues, kind)).astype(np.float64)))
        coming = course.outcomes.filter(course.outcomes["seen"] > checkpoint.moment)[
            "time"
        ].to_numpy()
        return int(keys_of(coming).min(initial=expiry(int(issues[-2]), kind, gap)))

    def drop(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.store.database.run(f"DROP TABLE models.{_table(entry.checkpoint)}")
            self.store.database.run(f"DROP TABLE IF EXISTS {_words(entry.checkpoint)}")
            self.store.database.run(
                ("DELETE FROM checkpoints WHERE checkpoint = ?"), entry.checkpoint
            )

    def thin(self) -> None:
        """Leaves gaps that grow with age, so no replay is many times longer than it has to be."""
        if not (entries := self.entries()):
            return
        newest, *older = entries
        dropped, after = [], newest
        for entry, before in zip(older, [*(x.rows for x in older[1:]), 0], strict=False):
            if after.rows - before <= 2 * (newest.rows - after.rows):
                dropped.append(entry)
            else:
                after = entry
        self.drop(dropped)


def worth_keeping(
    course: Course, start: Checkpoint, valid: Sequence[Entry], changed: int
) -> list[int]:
    """After how many of the course's issues to make one. The first `changed` have no news.

    Tomorrow's corrections will likely reach back as far as today's, so one goes a step after that.
    Writing a model costs about as much as playing two issues, whatever their size.
    """
    count, done = len(course.issues), max((entry.rows for entry in valid), default=start.rows)
    least = max(_FEW_ROWS, 1.5 * np.diff(course.ends, prepend=0).max(initial=0))
    halves = {count - (count >> power) for power in range(1, count.bit_length())}
    chosen = []
    for stop in sorted(n for n in {*halves, changed + 1, count} if 0 < n <= count):
        rows = start.rows + course.start_of(stop)
        if rows - done >= (least if stop in (changed + 1, count) else 8 * least):
            chosen.append(stop)
            done = rows
    return chosen
