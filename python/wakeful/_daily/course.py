"""Where a state's run must start from, and what it then plays."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wakeful._daily import intake
from wakeful._daily.base import Base
from wakeful._daily.catalog import Catalog
from wakeful._daily.checkpoints import Checkpoints, Entry
from wakeful._daily.store import ROW, Store, latest
from wakeful._experts.replay import ALWAYS, Checkpoint, Course
from wakeful._inputs.ordering import unique
from wakeful._inputs.places import Places
from wakeful._tables import versions
from wakeful._tables.frames import stamps_in
from wakeful._time.periods import later
from wakeful._time.stamps import keys_of

_INPUTS = (
    "run, series, issue, time, tie, local_time, issued, local_issued, ending, forecasts, awake, "
    "context"
)


def least(times: pl.Series) -> int:
    return int(keys_of(times.to_numpy()).min(initial=ALWAYS))


@dataclass(frozen=True)
class Reach:
    """How far back a run's news goes, as keys."""

    # The first issue with a new row, and the first moment that knows of a changed outcome.
    issue: int = ALWAYS
    moment: int = ALWAYS
    # The earliest time of a changed outcome.
    time: int = ALWAYS

    def spares(self, entry: Entry) -> bool:
        return (
            entry.issue < self.issue and entry.moment < self.moment and entry.expired <= self.time
        )


@dataclass(frozen=True)
class Planner:
    """`rows` are a run's new rows, which the store does not hold yet."""

    store: Store
    catalog: Catalog
    base: Base | None
    revise: bool
    rows: pl.DataFrame

    def reach(self, changed: pl.DataFrame) -> Reach:
        """With these versions of outcomes new or gone."""
        form, moment = (
            self.catalog.form,
            self._seen(changed, self._rows_at(changed["time"]))["seen"]
            .to_numpy()
            .min(initial=ALWAYS),
        )
        if form.issued is not None and not form.versioned and form.known_after is None:
            # No issue before it may know the outcome of a time that a later one forecasts.
            moment = min(moment, least(self.rows["time"]))
        return Reach(least(self.rows["issue"]), int(moment), least(changed["time"]))

    def start(self, entries: list[Entry], shown: int) -> Entry | None:
        """The newest checkpoint before the issue `shown` whose versions all stand from then on."""
        return next(
            (
                x
                for x in entries
                if x.issue < shown and x.moment < self._superseded(min(x.view, shown))
            ),
            None,
        )

    def _superseded(self, since: int) -> int:
        """When the first version became known that another replaces after this moment."""
        if not self.catalog.form.versioned or not self.revise:
            return ALWAYS
        times = self.store.frame("SELECT DISTINCT time FROM outcomes WHERE known > ?", since)[
            "time"
        ]
        found = versions.with_successors(self._outcomes(times), "seen")
        return int(found.filter(pl.col("until") > since)["seen"].to_numpy().min(initial=ALWAYS))

    def course(
        self, entry: Entry | None, places: Places
    ) -> tuple[Course, Checkpoint, pl.DataFrame]:
        """All after the checkpoint, and its rows' keys. `places` are those of the new rows."""
        start, catalog = Checkpoints(self.store).load(entry), self.catalog
        held = latest(
            self.store.frame(
                f"SELECT {_INPUTS} FROM forecasts WHERE used AND issue > ?", start.issue
            )
        )
        rows = self.rows.with_row_index("given").cast({"given": pl.Int64})
        if len(held) and len(held := held.join(self.rows.select(ROW), ROW, "anti")):
            rows = pl.concat(
                [
                    catalog.playable(held).with_columns(given=pl.lit(-1, pl.Int64)),
                    *[rows] * (len(rows) > 0),
                ],
                how="diagonal_relaxed",
            )
        if not rows["issue"].is_sorted() or (rows["tie"] > 0).any():
            rows = rows.sort("issue", "tie", maintain_order=True)
        rows = catalog.completed(rows)
        waiting = [
            self.store.times(unique(engine.open_rows()[1])) for engine in start.engines.values()
        ]
        outcomes = self._outcomes(pl.concat([rows["time"].unique(), *waiting]))
        given = np.r_[np.arange(len(self.rows)) if places.rows is None else places.rows, -1]
        tables = replace(
            catalog.tables(rows), places=replace(places, rows=given[rows["given"].to_numpy()])
        )
        course = replace(Course.of(tables, outcomes), founders=catalog.founders)
        if self.base is not None and catalog.form.issued is None:
            course = replace(
                course,
                counted_until=max(self.base.latest, self.base.book.counted_until),
                pending=self.base.book.pending[:, 0],
            )
        return course, start, rows.select(*ROW, "given")

    def _outcomes(self, times: pl.Series) -> pl.DataFrame:
        form, rows = self.catalog.form, self._rows_at(times)
        return self._seen(
            intake.usable(intake.stored_outcomes(self.store, form, times), rows, form, self.revise),
            rows,
        )

    def _rows_at(self, times: pl.Series) -> pl.DataFrame:
        """The rows for these times, if it takes them to say when their outcomes are known."""
        form = self.catalog.form
        if form.issued is not None and (form.known_after is None or not form.issued.dated):
            return self.rows.clear()
        columns = [
            "series",
            "time",
            "tie",
            "local_time",
            "ending",
            *["issue"] * (form.issued is None),
        ]
        held = self.store.at_times(
            f"SELECT DISTINCT {', '.join(columns)} FROM forecasts WHERE {{}}", times
        )
        return pl.concat(
            [held, self.rows.select(x for x in columns if x in self.rows.columns)],
            how="diagonal_relaxed",
        )

    def _seen(self, outcomes: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        """With the key of the first moment that may know each."""
        form, key = self.catalog.form, ["series", "time"]
        assert form.time is not None
        if form.issued is not None and form.known_after is None:
            return outcomes.with_columns(
                seen=keys_of(outcomes["known" if form.versioned else "time"].to_numpy())
            )
        found = outcomes.select(key).join(rows.unique(key), key, "left", maintain_order="left")
        if form.issued is not None:
            found = found.with_columns(
                local_time=pl.coalesce(
                    pl.selectors.by_name("local_time", require_all=False), "time"
                )
            )
            time = stamps_in(found, "time", form.time)
            return outcomes.with_columns(
                seen=keys_of(later(time, form.known_after) if len(time) else time.instants)
            )
        times = keys_of(found["time"].to_numpy())
        if self.base is not None and len(pending := self.base.book.pending):
            # Rows that wait in the base are in no table, but it has the periods of their times.
            periods = pending[np.maximum(np.searchsorted(pending[:, 1], times, "right") - 1, 0)]
            times = np.where(
                (periods[:, 1] <= times) & (times <= periods[:, 2]), periods[:, 0], times
            )
        issues = found["issue"].fill_null(self.store.times(times))
        return outcomes.with_columns(seen=keys_of(issues.to_numpy()) + 1)
