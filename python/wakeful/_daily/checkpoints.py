"""The models that a state keeps from along its history, so that a correction replays little."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wakeful._daily.store import Store, dumps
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
    tasks: int


def engine_in(contents: Contents) -> Engine:
    if (kind := contents.description.get("model")) != "Combiner":
        raise ValueError(f"it holds a {kind}, not a Combiner")
    with damage_reported():
        return Engine.restored(contents.description, contents.state)


@dataclass(frozen=True)
class Checkpoints:
    store: Store

    def entries(self) -> list[Entry]:
        """The newest first, and without the base."""
        rows = self.store.database.run("SELECT * FROM checkpoints ORDER BY issue DESC")
        return [Entry(*row) for row in rows]

    def contents(self, number: int) -> list[tuple[str, int | None, Contents]]:
        rows = self.store.database.run(
            "SELECT label, tick, model FROM models WHERE checkpoint = ?", number
        )
        with named_in_errors(self.store.database.path):
            return [(label, tick, Contents.unsealed(model, [])) for label, tick, model in rows]

    def load(self, entry: Entry | None) -> Checkpoint:
        engines, ticks = {}, dict[Label, int]()
        for label, tick, contents in self.contents(BASE if entry is None else entry.checkpoint):
            with named_in_errors(self.store.database.path):
                engines[group := self.store.loads(label)] = engine_in(contents)
            ticks |= {} if tick is None else {group: tick}
        if entry is None:
            return Checkpoint(engines)
        return Checkpoint(engines, ticks, entry.issue, entry.moment, entry.view, entry.rows)

    def add_base(self, contents: Contents) -> None:
        self.store.database.run(
            "INSERT INTO models VALUES (?, ?, NULL, ?)", BASE, dumps(()), contents.as_bytes()
        )

    def add(self, checkpoint: Checkpoint, course: Course, expired: int) -> None:
        """`expired` is that of the checkpoint which it came from."""
        database = self.store.database
        number = 1 + max((entry.checkpoint for entry in self.entries()), default=BASE)
        expired, tasks = max(expired, self._expiry(checkpoint, course)), 0
        for group, engine in checkpoint.engines.items():
            if engine.pool.core is not None:
                engine.pool.core.expire(expired)
            description, state = engine.describe()
            model = Contents({"model": "Combiner", **description}, state, {}).as_bytes()
            database.run(
                "INSERT INTO models VALUES (?, ?, ?, ?)",
                number,
                dumps(group),
                checkpoint.ticks.get(group),
                model,
            )
            tasks += len(engine.tasks)
        facts = (
            checkpoint.issue,
            checkpoint.moment,
            checkpoint.view,
            expired,
            checkpoint.rows,
            tasks,
        )
        database.run("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)", number, *facts)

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
        for table in ("checkpoints", "models") if entries else ():
            numbers = ", ".join(str(entry.checkpoint) for entry in entries)
            self.store.database.run(f"DELETE FROM {table} WHERE checkpoint IN ({numbers})")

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
    course: Course, start: Checkpoint, valid: Sequence[Entry], changed: int, tasks: int
) -> list[int]:
    """After how many of the course's issues to make one. The first that has changed is `changed`.

    Tomorrow's corrections will likely reach back as far as today's, so one goes a step after that.
    """
    count, done = len(course.issues), max((entry.rows for entry in valid), default=start.rows)
    halves = {count - (count >> power) for power in range(1, count.bit_length())}
    chosen = []
    for stop in sorted(n for n in {*halves, changed, count} if 0 < n <= count):
        rows = start.rows + course.start_of(stop)
        if rows - done >= (
            max(_FEW_ROWS, tasks // 2)
            if stop in (changed, count)
            else max(8 * _FEW_ROWS, 8 * tasks)
        ):
            chosen.append(stop)
            done = rows
    return chosen
