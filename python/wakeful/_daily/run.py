"""One run of a state: take in the news, go back as far as it reaches, and play on."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wakeful import _limits
from wakeful._daily import checkpoints, intake
from wakeful._daily.base import Base
from wakeful._daily.catalog import Catalog
from wakeful._daily.checkpoints import Checkpoints
from wakeful._daily.course import Planner, least
from wakeful._daily.history import History, losses
from wakeful._daily.store import ROW, Store, lists, wild_lists
from wakeful._experts.engine import Engine
from wakeful._experts.replay import ALWAYS, NEVER, Course, Played, Replay
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Flags, Indices
from wakeful._scores.record import Earlier, Record
from wakeful._tables import typos, versions
from wakeful._tables.forecasts import Forecasts
from wakeful._tables.frames import Tables, table_of, values_column
from wakeful._time.stamps import keys_of


@dataclass
class Run:
    """`tables` have the state's numbers, and `columns` are those of the table's own experts."""

    store: Store
    catalog: Catalog
    base: Base | None
    settings: Settings
    revise: bool
    tables: Tables
    columns: list[int]
    # The experts that the options now leave out.
    barred: Flags

    def __post_init__(self) -> None:
        self.history = History(self.store, self.catalog, self.settings, self.revise)
        self.outcomes = intake.Outcomes.of(self.store, self.tables, self.revise)
        spoken = np.isin(range(len(self.tables.form.experts)), self.columns) & (
            not self.tables.piecemeal
        )
        self.taken = intake.Rows.of(self.store, self.tables, self.outcomes, spoken, self.barred)
        self.rows = self.tables.forecasts
        if self.taken.known.any():
            self.rows = self.rows.with_columns(values_column(self.taken.values))
        self.hindsight = np.zeros(len(self.rows), bool)
        if self.base is not None:
            passed, hindsight = self.base.passed(table_of(self.tables, self.outcomes.after))
            self.taken, self.hindsight = self.taken.without(passed & ~self.taken.known), hindsight
        self.recent = self.store.frame(
            "SELECT issue, time FROM scores ORDER BY issue DESC LIMIT 2000"
        )
        self.latest = int(keys_of(self.recent["issue"].to_numpy()).max(initial=NEVER))

    @property
    def has_news(self) -> bool:
        return bool(self.taken.stored.any() or len(self.outcomes.new))

    def result(
        self, number: int, since: int, *, progress: bool
    ) -> tuple[Record, pl.Series, pl.DataFrame]:
        """Stores the news as run `number`. No checkpoint from the issue `since` on counts.

        Gives the rows that were not finished, their series' numbers, and the outcomes that are new.
        """
        taken, store, shown = self.taken, self.store, np.flatnonzero(~self.taken.finished)
        self._refuse_typos()
        store.insert("outcomes", self.outcomes.new.with_columns(run=number))
        changed = self.outcomes.changes()
        played, places, engine, learned = self._play(shown, changed, since, progress)
        backfilled = (
            taken.issued & ~taken.known & (keys_of(self.rows["issue"].to_numpy()) < self.latest)
        )
        arrived = self.outcomes.last(before=False).join(
            self.outcomes.last(before=True), versions.outcome_key(changed), "anti"
        )
        record = self._record(played, shown, places, engine)
        self._store_rows(number, played, shown, places, backfilled)

        times = pl.concat(
            [self.rows["time"].filter(taken.issued).unique(), changed["time"].unique()]
        )
        own = losses(self.rows.drop("values")[shown], record.scores)
        own = own.filter((taken.issued & ~self.hindsight)[shown])
        scored = self.history.score(times, (number, own)) if len(times) else own.select(ROW).clear()
        absent = (
            scored[len(own) :]
            .join(self.rows, ROW, "anti")
            .join(arrived, versions.outcome_key(arrived), "semi")
        )
        refused = taken.stored & ~taken.used
        wild = learned.join(self.rows.select("series", "time")[shown], ["series", "time"], "anti")
        events = replace(
            record.events,
            earlier_wild_outcomes=self._earlier(wild),
            recalled=np.flatnonzero(~taken.issued[shown]),
            changed=np.flatnonzero(refused[shown]),
            earlier_changed=self._earlier(
                self.rows.filter(refused & taken.finished).select("series", "time")
            ),
            revised=self._earlier(
                self.outcomes.revised(self.tables.form, self.rows).select(
                    "series", "time", "value", "before"
                )
            ),
            replayed=self.revise,
            late=int(self.hindsight[shown].sum()),
            learned_before=len(self.rows) - len(shown),
            arrived=len(absent),
            waiting=0
            if self.base
            else len(arrived.join(scored, versions.outcome_key(arrived), "anti")),
            backfilled=np.flatnonzero(backfilled[shown]),
        )
        return (
            replace(record, events=events, running=self.history.running()),
            self.rows["series"].gather(shown),
            arrived,
        )

    def _refuse_typos(self) -> None:
        new = np.flatnonzero(self.taken.stored & ~self.taken.known)
        table = table_of(
            replace(self.tables, forecasts=self.rows[new], places=self.tables.places.take(new)),
            self.outcomes.after.clear(),
        )
        issues, times = (keys_of(self.recent[name].to_numpy()) for name in ("issue", "time"))
        lately = np.unique(issues)[-20:]
        if self.base is not None and self.base.latest > NEVER:
            lately = np.r_[lately, self.base.book.closed.times[-20:], self.base.latest]
        assert table.time is not None
        with table.places.in_errors():
            if table.issued is None:
                typos.refuse_leap(table.time, lately, "time", lasting=True)
            else:
                typos.refuse_stray_horizon(table.issued, table.time, np.unique(times - issues))
                typos.refuse_leap(table.issued, lately, "issued", lasting=True)

    def _play(
        self, shown: Indices, changed: pl.DataFrame, since: int, progress: bool
    ) -> tuple[Played, Indices, Engine, pl.DataFrame]:
        """Also gives each shown row's place in the course, a model, and new wild outcomes."""
        new, kept = np.flatnonzero(self.taken.stored & self.taken.used), Checkpoints(self.store)
        planner = Planner(
            self.store,
            self.catalog,
            self.base,
            self.revise,
            self.rows[new] if len(new) < len(self.rows) else self.rows,
        )
        reach, entries = planner.reach(changed), kept.entries()
        reach = replace(reach, issue=min(reach.issue, since))
        valid = [entry for entry in entries if reach.spares(entry)]
        kept.drop([entry for entry in entries if entry not in valid])
        first = least(self.rows["issue"].gather(shown))
        entry = planner.start(valid, first)
        course, start, keys = planner.course(entry, self.tables.places.take(new))

        news = min(
            np.searchsorted(course.issues, reach.issue),
            np.searchsorted(course.moments, reach.moment),
        )
        keep = (
            checkpoints.worth_keeping(course, start, valid, int(news))
            if self.has_news or since < ALWAYS
            else []
        )
        replay = Replay(self.settings, course, start)
        played = replay.play(int(np.searchsorted(course.issues, first)), keep, progress=progress)
        for checkpoint in played.kept:
            kept.add(checkpoint, course, NEVER if entry is None else entry.expired)
        played.kept.clear()
        kept.thin()
        if self.tables.form.issued is None:
            replay.settle(played)

        engine = next(iter(replay.last.engines.values()), None) or Engine(self.settings)
        # Only its calendars are of further use, and its waiting rows can be larger than the table.
        engine.pool.core = None
        _limits.return_freed_memory(played.forecasts.nbytes)
        return played, self._places(shown, new, keys), engine, self._wild(played, course, changed)

    def _places(self, shown: Indices, new: Indices, keys: pl.DataFrame) -> Indices:
        """`keys` are the course's. Their `given` is a row's place among the `new`, or -1."""
        keys = keys.with_row_index()
        if np.array_equal(shown, new):
            found = keys.filter(pl.col("given") >= 0).sort("given")
        else:
            found = self.rows.select(ROW)[shown].join(keys, ROW, maintain_order="left")
        return found["index"].to_numpy().astype(np.intp)

    def _wild(self, played: Played, course: Course, changed: pl.DataFrame) -> pl.DataFrame:
        """The series and times of the wild outcomes that are news."""
        series, times = np.array(sorted(played.wild_outcomes), np.int64).reshape(-1, 2).T
        wild = pl.DataFrame({"series": series.astype(np.uint32), "time": self.store.times(times)})
        lately = course.outcomes.filter(pl.col("seen") >= self.latest), changed
        among = pl.concat([x.select(wild.columns).join(wild, wild.columns, "semi") for x in lately])
        return wild.join(among, wild.columns, "semi", maintain_order="left")

    def _record(self, played: Played, shown: Indices, places: Indices, engine: Engine) -> Record:
        """With the table's own experts, and any others that the state has for its rows."""
        tables, whole = self.tables, len(shown) == len(self.rows)
        table = table_of(
            replace(tables, forecasts=self.rows if whole else self.rows[shown]), self.outcomes.after
        )
        values = played.forecasts[places] if self.taken.known.any() else table.forecasts.values
        origin = replace(
            tables.origin if whole else tables.origin.take(shown),
            has_target=tables.origin.has_target and not len(self.outcomes.before),
        )
        others = np.flatnonzero(~np.isin(range(values.shape[1]), self.columns))
        others = others[~np.isnan(values[:, others]).all(axis=(0, *range(2, values.ndim)))]
        columns = (
            [*self.columns, *others.tolist()] if len(self.rows) else list(range(values.shape[1]))
        )
        events, issued = (
            played.events(places, table, self.rows["series"].gather(shown)),
            played.rows(places, self.settings),
        )
        if columns != list(range(values.shape[1])):
            numbers = np.zeros(values.shape[1], np.intp)
            numbers[columns] = np.arange(len(columns))
            events = replace(
                events,
                wild_forecasts=np.c_[
                    events.wild_forecasts[:, 0], numbers[events.wild_forecasts[:, 1]]
                ],
            )
            values, issued = (
                np.ascontiguousarray(values[:, columns]),
                issued._replace(weights=issued.weights[:, columns]),
            )
            table = replace(
                table,
                awake=None
                if table.awake is None
                else np.ascontiguousarray(table.awake[:, columns]),
            )
        names = [tables.form.experts[column] for column in columns]
        table = replace(
            table,
            forecasts=Forecasts(values, names),
            origin=origin,
            places=tables.places.take(shown),
        )
        with table.places.in_errors():
            return engine.record_of(table, issued, events)

    def _store_rows(
        self, number: int, played: Played, shown: Indices, places: Indices, backfilled: Flags
    ) -> None:
        taken = self.taken
        if not taken.stored.any():
            return
        mark = (
            pl.when(pl.Series(self.hindsight))
            .then(pl.lit("hindsight"))
            .when(pl.Series(backfilled))
            .then(pl.lit("backfilled"))
        )
        keys = self.catalog.key_columns(self.store, self.tables.origin.keys())
        rows = (
            self.rows.drop("period", strict=False)
            .rename({"values": "forecasts"})
            .with_columns(run=number, used=taken.used, mark=mark, **keys)
        )
        # What was forecast with hindsight is learned from, and is no part of the history.
        issued = taken.issued & ~self.hindsight
        self.store.insert("forecasts", rows.filter(taken.stored & ~issued))
        if issued.any():
            own = places[issued[shown]]
            results = played.rows(own, self.settings)
            names = ("prediction", "offsets", "weights", "calibrated")
            wild = wild_lists(played.wild_cells(own), len(own))
            self.store.insert(
                "forecasts",
                rows.filter(issued).with_columns(*map(lists, names, results), wild=wild),
            )

    def _earlier(self, outcomes: pl.DataFrame) -> list[Earlier]:
        """For a frame of series and times, and perhaps their values now and before."""
        names: list[Hashable] = self.catalog.series_names() if len(outcomes) else []
        series, *rest = (column.to_numpy() for column in outcomes)
        return [
            Earlier(names[number], *facts) for number, *facts in zip(series, *rest, strict=True)
        ]
