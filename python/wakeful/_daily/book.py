"""Which rows a state has finished, and where its clock stands."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wakeful._daily.ledger import MOST_RUNS, Ledger, packed, unpacked
from wakeful._experts.engine import Engine
from wakeful._experts.plan import Absent, Ticks
from wakeful._experts.tasks import SeriesNumbers
from wakeful._inputs.arrays import Flags
from wakeful._scores.record import Record
from wakeful._tables import typos
from wakeful._tables.keys import positions_in, repeats_before
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import HOUR, expiry
from wakeful._time.periods import periods
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Keys, Stamps, keys_of, kind_of, require_same_kind, times_of

_LEDGERS = ("rows", "leads", "latest_rows", "closed", "wall_rows")
_NEVER = -(2**63)


def lanes(series: Any, ties: Any) -> Keys:
    return np.asarray(series.astype(np.int64) + (np.asarray(ties, np.int64) << 32))


def _lead_lanes(series: Any, issued: Stamps, time: Stamps) -> Keys:
    """Leads in whole hours or numbers: a horizon's own number can change with the table's step."""
    if time.instants.dtype.kind in "mM":
        leads = keys_of(time.instants) // HOUR - keys_of(issued.instants) // HOUR
    else:
        leads = np.clip(np.ceil(time.instants - issued.instants), -(2**31), 2**31).astype(np.int64)
    return np.asarray((series.astype(np.int64) << 32) + leads % 2**32)


@dataclass
class Book:
    series: SeriesNumbers = field(default_factory=SeriesNumbers)
    # The kind of the times, or for a table without any a checksum of its first row.
    kind: str | None = None
    # With issue times: the issues of each series, those of each series and lead, and the times of
    # the latest issue. Without them, the first holds the rows that have had their outcome.
    rows: Ledger = field(default_factory=Ledger)
    leads: Ledger = field(default_factory=lambda: Ledger(most_runs=3))
    latest_rows: Ledger = field(default_factory=Ledger)
    # Without issue times: the periods that the clock has counted, and those after the last outcome,
    # each with its first and last time.
    closed: Ledger = field(default_factory=Ledger)
    pending: Keys = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    expired_before: int = _NEVER
    # Format 1 knew rows by the wall clock where `every` was given.
    wall_rows: Ledger = field(default_factory=Ledger)
    # Its clock had also counted the periods up to here in which no row had an outcome.
    counted_until: int = _NEVER

    def encoded(self) -> dict[str, Any]:
        saved = {name: getattr(self, name).encoded() for name in _LEDGERS}
        saved |= {
            "series": list(self.series.registry),
            "pending": packed(self.pending.T.reshape(-1)),
        }
        return vars(self) | saved

    @classmethod
    def decoded(cls, saved: dict[str, Any]) -> "Book":
        parts: dict[str, Any] = {name: Ledger.decoded(saved[name]) for name in _LEDGERS}
        parts |= {
            "series": SeriesNumbers(saved["series"]),
            "pending": unpacked(saved["pending"]).reshape(3, -1).T,
        }
        return cls(**saved | parts)

    @classmethod
    def from_format_1(cls, notes: dict[str, Any], table: ForecastTable) -> "Book":
        """The old ledger does not say what its numbers stand for, but the next table does."""
        runs = np.array(notes["ledger"]["runs"], np.int64).reshape(-1, 4)
        series, ties, keys = np.repeat(runs[:, :3], runs[:, 3], axis=0).cumsum(axis=0).T.copy()
        kind, every, time = notes["origin"], notes["columns"]["every"], table.time
        if time is None:
            keys = keys_of(keys)
        elif kind == "numbers" and time.instants.dtype.kind != "m":
            numbers = keys.view(np.float64)
            whole = time.dated and (numbers % 1 == 0).all()
            stamps = read_stamps([numbers.astype(np.int64)]) if whole else Stamps.plain(numbers)
            keys, kind = keys_of(stamps.instants), kind_of(stamps)
        elif time.dated == (kind == "dates"):
            kind = kind_of(time)
        # Its gaps are rows that wait, which it did not keep.
        ledger = Ledger(most_runs=len(keys) + 1).added(lanes(series, ties), keys)
        most = np.unique(ledger.runs[:, 0], return_counts=True)[1].max(initial=0)
        ledger = replace(ledger, most_runs=int(most) + MOST_RUNS)
        starts = (
            ledger.times
            if every is None
            else keys_of(periods(Stamps.plain(times_of(ledger.times, "dates")), every))
        )
        closed = Ledger().added(0, starts)
        book = cls(SeriesNumbers(notes["ledger"]["series"]), kind, ledger, closed=closed)
        if every is not None and time is not None and time.zoned:
            book.rows, book.wall_rows = Ledger(), ledger
        # Not the very last, which may be a mistyped date.
        book.counted_until = int(closed.times[:-1].max(initial=_NEVER))
        return book

    def keyed(self, table: ForecastTable) -> ForecastTable:
        """With a time and a tie for each row. Without times, a row's time is its number."""
        if not len(table):
            kind = self.kind
        elif table.time is None:
            values = np.sort(table.forecasts.values[0].reshape(-1))
            kind = f"row {zlib.crc32(values[~np.isnan(values)].astype('<f4').tobytes())}"
            if self.kind not in (None, kind):
                raise ValueError(
                    "its first row differs. Without time=, a table must keep its old rows"
                )
        else:
            kind = kind_of(table.time)
            require_same_kind(kind, self.kind or kind, "the table's times", "the state's")
        self.kind = kind
        time = Stamps.plain(np.arange(len(table))) if table.time is None else table.time
        ties = (
            np.zeros(len(table), np.intp)
            if table.issued is not None
            else repeats_before([time, table.series])
        )
        return replace(table, time=time, ties=ties)

    @property
    def time_kind(self) -> str:
        return "numbers" if self.kind is None or self.kind.startswith("row") else self.kind

    def finished(self, table: ForecastTable, engine: Engine) -> Flags:
        """Whether an earlier run has issued each row, and it no longer waits."""
        assert table.time is not None
        series, times = self.series.find(table.series, len(table)), keys_of(table.time.instants)
        if table.issued is not None:
            issued = keys_of(table.issued.instants)
            latest = issued == self.rows.times.max(initial=_NEVER)
            done = self.rows.has(series, issued) & (~latest | self.latest_rows.has(series, times))
            done &= self.leads.has(_lead_lanes(series, table.issued, table.time), issued)
        else:
            issued = table.ties.astype(np.int64)
            done = self.rows.has(lanes(series, issued), times)
            done |= np.isnan(table.outcomes) & (times < self.expired_before)
            if len(self.wall_rows.times):
                ties = repeats_before([table.time.local, table.series])
                done |= self.wall_rows.has(lanes(series, ties), keys_of(table.time.local))
        if len(rows := np.flatnonzero(done)):
            labels, *keys = engine.open_rows()
            waiting = [self.series.find(labels, len(labels)), *keys]
            done[rows] = positions_in(waiting, [series[rows], times[rows], issued[rows]]) < 0
        return np.asarray(done)

    def count(
        self, table: ForecastTable, absent: Absent | None, clock: int, delay: int
    ) -> tuple[Ticks, Absent | None]:
        """Gives each period that is new to the clock a tick, and moves on to the last outcome."""
        assert table.time is not None and table.issues is not None
        with table.places.in_errors():
            lately = np.r_[self.closed.times[-20:], self.pending[:, 0]]
            typos.refuse_leap(table.time, lately, "time", lasting=True)
        starts, times = keys_of(table.issues), keys_of(table.time.instants)
        new = ~self.closed.has(0, starts) & (starts > self.counted_until)
        period, first, last = (
            np.r_[x, y[new]] for x, y in zip(self.pending.T, [starts, times, times], strict=True)
        )
        line, codes = np.unique(period, return_inverse=True)
        spans = np.c_[line, np.full(len(line), 2**63 - 1), np.full(len(line), _NEVER)]
        np.minimum.at(spans[:, 1], codes, first)
        np.maximum.at(spans[:, 2], codes, last)

        cutoffs = np.searchsorted(line, starts)
        after = cutoffs + np.isin(starts, line)
        reached = int(after[~np.isnan(table.outcomes)].max(initial=0))
        if absent is not None:
            passed = np.searchsorted(spans[:, 1], absent.times, "right")
            reached = max(reached, int(passed.max(initial=0)))
            absent = replace(absent, known=passed + clock + delay)
        self.closed, self.pending = self.closed.added(0, line[:reached]), spans[reached:]
        return Ticks(cutoffs + clock, after + clock + delay, clock + reached), absent

    def note(self, record: Record, absent: Absent | None) -> None:
        table = record.table
        assert table.time is not None
        series, times = self.series.enrol(table.series, len(table)), keys_of(table.time.instants)
        if table.issued is None:
            known = ~np.isnan(table.outcomes)
            self.rows = self.rows.added(lanes(series, table.ties)[known], times[known])
            if absent is not None:
                series = self.series.enrol(absent.series, len(absent.times))
                self.rows = self.rows.added(lanes(series, absent.issued), absent.times)
            return
        # A row in which everyone slept may still get its forecasts, until its outcome comes.
        made = record.issued_rows | ~np.isnan(table.outcomes)
        issued, before = keys_of(table.issued.instants), self.rows.times.max(initial=_NEVER)
        self.rows = self.rows.added(series[made].astype(np.int64), issued[made])
        self.leads = self.leads.added(
            _lead_lanes(series, table.issued, table.time)[made], issued[made]
        )
        latest = self.rows.times.max(initial=_NEVER)
        rows, kept = made & (issued == latest), self.latest_rows if latest == before else Ledger()
        self.latest_rows = kept.added(series[rows].astype(np.int64), times[rows])

    def expire(self, engine: Engine) -> int:
        """Drops the rows without issue times that have waited too long, and counts them."""
        # The last time but one, so that a single mistyped date drops nothing.
        line = np.union1d(self.closed.times[-100:], self.pending[:, 0])
        if len(self.closed.times) < 3 or engine.pool.core is None:
            return 0
        gap = float(np.diff(times_of(line, self.time_kind)).astype(np.float64).min())
        self.expired_before = expiry(int(self.closed.times[-2]), self.time_kind, gap)
        self.pending = self.pending[self.pending[:, 2] >= self.expired_before]
        return engine.pool.core.expire(self.expired_before)
