"""Playing issues under the one law: each is what one run gives on all that was known by then.

An outcome that is corrected has been learned already. So the model goes back to a checkpoint from
before it was known, and plays on from there with the correction.
"""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from wakeful import _progress
from wakeful._experts.engine import Engine
from wakeful._experts.plan import EarlierOutcomes, Ticks
from wakeful._experts.results import Issued
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Floats, Indices
from wakeful._inputs.labels import label_text
from wakeful._scores.record import Events, Record
from wakeful._settings import traits
from wakeful._tables import versions
from wakeful._tables.forecasts import Forecasts, core_width
from wakeful._tables.frames import (
    Label,
    Tables,
    groups_of,
    spread_out,
    table_of,
    values_column,
    values_in,
)
from wakeful._tables.table import ForecastTable
from wakeful._time.stamps import Keys, keys_of

NEVER, ALWAYS = -(2**63), 2**63 - 1


@dataclass(frozen=True)
class Checkpoint:
    """The models of all groups after one issue. They hold no outcome from after its moment."""

    engines: dict[Label, Engine] = field(default_factory=dict)
    # Without issue times: the tick of each group's next period.
    ticks: dict[Label, int] = field(default_factory=dict)
    # The keys of the issue, and of the moment at which it was made.
    issue: int = NEVER
    moment: int = NEVER
    # Its outcomes were the versions that stood at this moment.
    view: int = NEVER
    rows: int = 0


@dataclass(frozen=True)
class Course:
    """What is to be played. `tables.forecasts` are in order of issue.

    `outcomes` are the effective versions, for single series. Their `seen` is the key of the first
    moment that may know them, and `until` is that of the next version.
    """

    tables: Tables
    outcomes: pl.DataFrame
    # For each issue: its key, its moment, and the row after its last.
    issues: Keys
    moments: Keys
    ends: Indices
    # Periods that a model from a file has counted already, and later ones in which it has rows.
    counted_until: int = NEVER
    pending: Keys = field(default_factory=lambda: np.zeros(0, np.int64))
    # A prior is for so many of the experts. The others joined later.
    founders: int = 0

    @classmethod
    def of(cls, tables: Tables, outcomes: pl.DataFrame) -> "Course":
        rows = tables.forecasts
        keys = keys_of(rows[issue_column(rows)].to_numpy())
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
        moments = keys[starts]
        if "issued" in rows.columns and len(rows):
            moments = np.maximum.reduceat(keys_of(rows["issued"].to_numpy()), starts)
        outcomes = versions.with_successors(outcomes, "seen")
        return cls(
            tables, outcomes, keys[starts], moments, np.r_[starts[1:], len(keys)][: len(starts)]
        )

    def start_of(self, issue: int) -> int:
        return int(self.ends[issue - 1]) if issue else 0


def issue_column(rows: pl.DataFrame) -> str:
    """That which is equal for rows that are forecast together."""
    return next(name for name in ("period", "issued", "time") if name in rows.columns)


@dataclass
class Played:
    """What was issued, for the rows from `first` on."""

    first: int
    count: int
    # Those of all the course's rows.
    forecasts: Floats
    issued: Issued | None = None
    # Rows, and for the first a column too.
    wild_forecasts: list[Indices] = field(default_factory=list)
    # The series' numbers and the times' keys of the outcomes that the rule set aside.
    wild_outcomes: set[tuple[int, int]] = field(default_factory=set)
    kept: list[Checkpoint] = field(default_factory=list)

    def rows(self, rows: Indices, settings: Settings) -> Issued:
        """What was issued for these of the course's rows."""
        if self.issued is not None:
            whole = np.array_equal(rows, np.arange(self.first, self.first + self.count))
            return self.issued if whole else Issued(*(x[rows - self.first] for x in self.issued))
        experts, *parts = self.forecasts.shape[1:]
        width, levels = core_width(tuple(parts), settings.loss), len(traits(settings.loss).specs)
        return Issued(
            *map(np.empty, [(0, width), (0, levels), (0, experts, 1), (0, settings.calibrated)])
        )

    def wild_cells(self, rows: Indices) -> Indices:
        """The position among these rows, and the expert, of each wild forecast."""
        places = np.full(self.first + self.count, -1)
        places[rows] = np.arange(len(rows))
        cells = np.concatenate([np.zeros((0, 2), np.intp), *self.wild_forecasts])
        cells = np.c_[places[cells[:, 0]], cells[:, 1]]
        return np.unique(cells[cells[:, 0] >= 0], axis=0)

    def events(self, rows: Indices, table: ForecastTable, series: Any) -> Events:
        """For these of the course's rows, whose table and series' numbers are given."""
        wild = np.zeros(len(rows), bool)
        if self.wild_outcomes and table.time is not None:
            keys = pl.DataFrame({"series": series, "time": keys_of(table.time.instants)})
            found = pl.DataFrame(list(self.wild_outcomes), keys.schema, orient="row")
            wild = (
                keys.select(pl.struct(pl.all()).is_in(found.to_struct().implode()))
                .to_series()
                .to_numpy()
            )
        return Events(
            self.wild_cells(rows),
            np.flatnonzero(wild & ~np.isnan(table.outcomes)),
        )


class Replay:
    def __init__(self, settings: Settings, course: Course, start: Checkpoint) -> None:
        self._settings, self._course, self._start = settings, course, start
        form = course.tables.form
        self._groups, self._group_of = groups_of(form.labels, form.series_width)
        self.last = start

    def play(
        self,
        first: int = 0,
        keep: Collection[int] = (),
        *,
        progress: bool = False,
    ) -> Played:
        """Gives what the issues from `first` on issue, and the checkpoints after `keep` issues."""
        course, count = self._course, len(self._course.issues)
        played = Played(
            start := course.start_of(first),
            course.start_of(count) - start,
            values_in(course.tables.forecasts, course.tables.form),
        )
        backs = self._backs(first)
        starts = sorted({first, *backs})
        spans = list(pairwise([*starts, count]))
        goals = [backs.get(start, 0) for start in starts]
        saved, kept = {0: self._start}, dict[int, Checkpoint]()
        total = sum(
            course.start_of(stop) - course.start_of(back)
            for (_, stop), back in zip(spans, goals, strict=True)
        )
        done = 0
        with _progress.tracked(progress, total, "rows", kept=False) as bar:
            for number, (start, stop) in enumerate(spans):
                later, at = set(goals[number + 1 :]), goals[number]
                view = int(course.moments[stop - 1]) if stop else NEVER
                state = saved[at]
                saved = {n: x for n, x in saved.items() if n <= at and n in later}
                kept = {n: x for n, x in kept.items() if n <= at}
                stops = sorted(n for n in {*later, *keep, stop} if at < n <= stop)
                for end in stops:
                    copied = at in saved or at in kept
                    state = self._advance(
                        _copy(state) if copied else state,
                        range(at, end),
                        view,
                        played,
                        start,
                        settle=False,
                    )
                    done, at = done + course.start_of(end) - course.start_of(at), end
                    saved |= {end: state} if end in later else {}
                    kept |= {end: state} if end in keep else {}
                    if bar is not None:
                        bar(done)
                self.last = state
        played.kept = list(kept.values())
        return played

    def settle(self, played: Played) -> None:
        """Gives the last model, in place, the outcomes that no issue has seen yet."""
        count = len(self._course.issues)
        self.last = self._advance(
            self.last, range(count, count), ALWAYS, played, count, settle=True
        )

    def _new_engine(self) -> Engine:
        engine, form, founders = (
            Engine(self._settings),
            self._course.tables.form,
            self._course.founders,
        )
        if self._settings.prior is not None and 0 < founders < len(form.experts):
            with engine.pool.with_experts(
                Forecasts(np.empty((0, founders, *form.parts)), form.experts[:founders]), keep=True
            ):
                pass
        return engine

    def _backs(self, first: int) -> dict[int, int]:
        """For each issue that learns of a correction, the number of issues before that outcome."""
        moments = self._course.moments
        changed = self._course.outcomes.select("seen", "until").drop_nulls().unique()
        issues, backs = (np.searchsorted(moments, column.to_numpy()) for column in changed[:, ::-1])
        found: dict[int, int] = {}
        for issue, back in zip(issues.tolist(), backs.tolist(), strict=True):
            if first < issue < len(moments) and back < issue:
                found[issue] = min(back, found.get(issue, back))
        return found

    def _advance(
        self, state: Checkpoint, issues: range, view: int, played: Played, shown: int, settle: bool
    ) -> Checkpoint:
        """Plays these issues, in place. Those from `shown` on count as issued."""
        course = self._course
        top, bottom = course.start_of(issues.start), course.start_of(issues.stop)
        issue, moment = (
            (int(x[issues[-1]]) for x in (course.issues, course.moments))
            if issues
            else (state.issue, state.moment)
        )
        standing = pl.col("until").is_null() | (pl.col("until") > view)
        rows = course.tables.forecasts[top:bottom]
        fresh = pl.col("seen") > state.moment
        needed = fresh | (pl.col("time") >= rows["time"].min()) if len(rows) else fresh
        known = course.outcomes.filter(
            pl.col("seen") <= (ALWAYS if settle else moment), needed, standing
        ).drop_nulls("value")
        engines, ticks = dict(state.engines), dict(state.ticks)
        for group, numbers in self._by_group(rows, engines):
            part = rows if numbers is None else rows[numbers]
            places = np.arange(top, bottom) if numbers is None else top + numbers
            engine = engines.get(group) or engines.setdefault(group, self._new_engine())
            table = self._table(part, places, known, group)
            absent = self._absent(engine, group, known.filter(fresh))
            clock = None
            if table.issued is None:
                clock, absent, ticks[group] = self._ticks(
                    table, absent, ticks.get(group, engine.clock), state.issue, settle
                )
            elif group in self._earliest:
                own, times = self._earliest[group]
                table = replace(table, later_time=int(times[np.searchsorted(own, bottom)]))
            if len(table) or engine.pool.core is not None:
                self._note(
                    played,
                    places,
                    course.start_of(shown),
                    group,
                    table,
                    *engine.advance(table, clock, absent),
                )
        return Checkpoint(engines, ticks, issue, moment, view, state.rows + bottom - top)

    @cached_property
    def _numbers(self) -> dict[Label, int]:
        return {label_text(x): number for number, x in enumerate(self._course.tables.form.labels)}

    @cached_property
    def _earliest(self) -> dict[Label, tuple[Indices, Keys]]:
        """Each group's rows, and the earliest time that it forecasts from each of them on."""
        rows, found = self._course.tables.forecasts, {}
        times = keys_of(rows["time"].to_numpy())
        for group, numbers in self._by_group(rows, {}):
            own = np.arange(len(rows)) if numbers is None else numbers
            found[group] = own, np.minimum.accumulate(np.r_[times[own], ALWAYS][::-1])[::-1]
        return found

    def _by_group(
        self, rows: pl.DataFrame, engines: dict[Label, Engine]
    ) -> Iterator[tuple[Label, Indices | None]]:
        if len(self._groups) <= 1:
            # A form without groups has the one with no label, also where it has no rows.
            yield next(iter(self._groups), ()), None
            return
        groups = self._group_of[rows["series"].to_numpy()]
        order = np.argsort(groups, kind="stable")
        for group, numbers in zip(
            self._groups,
            np.split(order, np.cumsum(np.bincount(groups, minlength=len(self._groups)))[:-1]),
            strict=True,
        ):
            if len(numbers) or group in engines:
                yield group, numbers

    def _table(
        self, rows: pl.DataFrame, places: Indices, known: pl.DataFrame, group: Label
    ) -> ForecastTable:
        tables = self._course.tables
        columns = [*versions.outcome_key(known), "value", *["known"] * tables.form.versioned]
        table = table_of(
            replace(tables, forecasts=rows, places=tables.places.take(places)),
            known.select(columns),
        )
        return replace(table, groups=None)

    def _absent(self, engine: Engine, group: Label, known: pl.DataFrame) -> EarlierOutcomes | None:
        """The outcomes of rows that wait from earlier issues."""
        series, times, issued = engine.open_rows()
        if not len(times) or not len(known):
            return None
        numbers = np.array([self._number(label, group) for label in series.labels], np.int64)
        waiting = pl.DataFrame(
            {"series": numbers[series.codes], "key": times, "tie": issued}
        ).with_row_index()
        given = known.with_columns(
            pl.col("series").cast(pl.Int64), key=keys_of(known["time"].to_numpy())
        )
        key = ["series", "key", *["tie"] * ("tie" in known.columns)]
        found = waiting.join(given.cast(dict.fromkeys(key, pl.Int64)), key, maintain_order="left")
        rows = found["index"].to_numpy()
        return EarlierOutcomes(
            series.take(rows),
            times[rows],
            issued[rows],
            found["value"].to_numpy(),
            found["seen"].to_numpy(),
        )

    def _number(self, label: Hashable, group: Label) -> int:
        width = self._course.tables.form.series_width
        own = () if not width else label if width > 1 and isinstance(label, tuple) else (label,)
        return self._numbers.get(label_text((*own, *group)), -1)

    def _ticks(
        self,
        table: ForecastTable,
        absent: EarlierOutcomes | None,
        start: int,
        done: int,
        settle: bool,
    ) -> tuple[Ticks, EarlierOutcomes | None, int]:
        """Each period that is new gets a tick. Also gives the tick of the next one."""
        assert table.issues is not None
        course, delay, periods = self._course, self._settings.delay, keys_of(table.issues)
        pending = course.pending[
            (course.pending > done)
            & (course.pending <= (ALWAYS if settle else periods.max(initial=NEVER)))
        ]
        line = np.union1d(periods[periods > course.counted_until], pending)
        cutoffs = np.searchsorted(line, periods)
        after = cutoffs + np.isin(periods, line)
        reached = after[~np.isnan(table.outcomes)]
        if absent is not None:
            passed = np.searchsorted(line, absent.known - 1, "right")
            absent, reached = replace(absent, known=start + passed + delay), np.r_[reached, passed]
        last = (reached if settle else cutoffs).max(initial=-(start > 0))
        return (
            Ticks(start + cutoffs, start + after + delay, start + int(last)),
            absent,
            start + len(line),
        )

    def _note(
        self,
        played: Played,
        places: Indices,
        shown: int,
        group: Label,
        table: ForecastTable,
        issued: Issued,
        events: Events,
    ) -> None:
        """`issued` is in the order of the table's rows."""
        assert table.time is not None
        wanted = places >= shown
        if played.issued is None and len(places) == played.count == wanted.sum():
            played.issued = issued
        elif wanted.any():
            played.issued = played.issued or Issued(
                *(np.full((played.count, *x.shape[1:]), np.nan) for x in issued)
            )
            for whole, part in zip(played.issued, issued, strict=True):
                whole[places[wanted] - played.first] = part[wanted]
        cells = events.wild_forecasts[wanted[events.wild_forecasts[:, 0]]]
        played.wild_forecasts.append(np.c_[places[cells[:, 0]], cells[:, 1]])
        series = self._course.tables.forecasts["series"].gather(places[events.wild_outcomes])
        played.wild_outcomes |= set(
            zip(series, keys_of(table.time.instants[events.wild_outcomes]).tolist(), strict=True)
        )
        played.wild_outcomes |= {
            (self._number(x.series, group), int(keys_of(np.array([x.time]))[0]))
            for x in events.earlier_wild_outcomes
        }


def _copy(state: Checkpoint) -> Checkpoint:
    return replace(state, engines={group: engine.copy() for group, engine in state.engines.items()})


def with_versions(
    settings: Settings, tables: Tables, table: ForecastTable, progress: bool = False
) -> Record:
    """A backtest whose outcomes were corrected. `table` has its rows, with the last versions."""
    order = np.argsort(
        keys_of(tables.forecasts[issue_column(tables.forecasts)].to_numpy()), kind="stable"
    )
    outcomes = versions.effective(spread_out(tables.outcomes, tables.form.labels))
    outcomes = outcomes.with_columns(seen=keys_of(outcomes["known"].to_numpy()))
    in_order = replace(tables, forecasts=tables.forecasts[order], places=tables.places.take(order))
    played = Replay(settings, Course.of(in_order, outcomes), Checkpoint()).play(progress=progress)
    rows = np.argsort(order)
    issued = played.rows(rows, settings)
    events = played.events(rows, table, tables.forecasts["series"])
    record = Engine(settings).record_of(table, issued, events)
    return replace(
        record, refit=lambda other, _: with_versions(settings, _with_experts(tables, other), other)
    )


def _with_experts(tables: Tables, table: ForecastTable) -> Tables:
    form = replace(tables.form, experts=list(table.forecasts.labels))
    rows = tables.forecasts.with_columns(values_column(table.forecasts.values))
    return replace(
        tables,
        forecasts=rows if table.awake is None else rows.with_columns(awake=table.awake),
        form=form,
    )
