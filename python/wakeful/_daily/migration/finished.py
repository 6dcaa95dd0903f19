"""Which rows an old state had finished, and where its clock stood."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wakeful._daily.migration.ledger import Ledger, packed, unpacked
from wakeful._experts.tasks import SeriesNumbers
from wakeful._inputs.arrays import Flags
from wakeful._tables.keys import repeats_before
from wakeful._tables.table import ForecastTable
from wakeful._time.calendar import HOUR
from wakeful._time.periods import periods
from wakeful._time.reading import read_stamps
from wakeful._time.stamps import Keys, Stamps, keys_of, kind_of, times_of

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
class FinishedRows:
    series: SeriesNumbers = field(default_factory=SeriesNumbers)
    # The kind of the times, or for a table without any a checksum of its first row.
    kind: str | None = None
    # With issue times: the issues of each series, those of each series and lead, and the times of
    # the latest issue. Without them, the first holds the rows that have had their outcome.
    rows: Ledger = field(default_factory=Ledger)
    leads: Ledger = field(default_factory=Ledger)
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
    def decoded(cls, saved: dict[str, Any]) -> "FinishedRows":
        parts: dict[str, Any] = {name: Ledger.decoded(saved[name]) for name in _LEDGERS}
        parts |= {
            "series": SeriesNumbers(saved["series"]),
            "pending": unpacked(saved["pending"]).reshape(3, -1).T,
        }
        return cls(**saved | parts)

    @classmethod
    def from_format_1(cls, notes: dict[str, Any], table: ForecastTable) -> "FinishedRows":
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
        ledger = Ledger.of(lanes(series, ties), keys)
        starts = (
            ledger.times
            if every is None
            else keys_of(periods(Stamps.plain(times_of(ledger.times, "dates")), every))
        )
        closed = Ledger.of(np.zeros(len(starts), np.int64), starts)
        book = cls(SeriesNumbers(notes["ledger"]["series"]), kind, ledger, closed=closed)
        if every is not None and time is not None and time.zoned:
            book.rows, book.wall_rows = Ledger(), ledger
        # Not the very last, which may be a mistyped date.
        book.counted_until = int(closed.times[:-1].max(initial=_NEVER))
        return book

    @property
    def time_kind(self) -> str:
        return "numbers" if self.kind is None or self.kind.startswith("row") else self.kind

    def finished(self, table: ForecastTable) -> Flags:
        """Whether each row was issued or, without issue times, has had its outcome."""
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
        return np.asarray(done)
