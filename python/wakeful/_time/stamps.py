"""Times that have been read: the one form of time, and the whole numbers that stand for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful import _polars
from wakeful._inputs.arrays import BadValue, Flags

Times = NDArray[Any]
Keys = NDArray[np.int64]

TICK = np.timedelta64(1, "us")
MINUTE = np.timedelta64(60_000_000, "us")
HOUR = 60 * MINUTE
DAY = 24 * HOUR
ORDERS = ("dmy", "mdy", "ymd")


class UnknownZone(ValueError):
    """A name that the tz database lacks."""


class UnclearDates(BadValue):
    """Dates that can be read in two orders."""


@dataclass(frozen=True)
class Spelling:
    """What is known of how times are written, besides what their own column shows."""

    order: str | None = None
    format: str | None = None
    # The order that other times have shown. It counts only where a column fits several.
    usual_order: str | None = None
    # Weeks are numbered as epidemiologists number them, and not as ISO does.
    epi_weeks: bool = False


@dataclass(frozen=True)
class Stamps:
    """A time for each row. Equal times have equal `instants` in every call, unless `ranked`."""

    # datetime64[us], in UTC if `zoned`; or int64, float64 or timedelta64[us].
    instants: Times
    # The wall clock. Without a zone it is `instants` itself.
    local: Times
    zoned: bool = False
    # The values are only the ranks of objects that sort.
    ranked: bool = False
    # The rows whose stamp ends their interval, as in hours 1 to 24. None if there are none.
    ending: Flags | None = None
    # The zone's name in the tz database, if the column has one.
    zone: str | None = None
    # The times were given as weeks, months or longer periods.
    periods: bool = False
    # What the column showed of its spelling, and its zones as they were written.
    shown: Spelling = Spelling()
    written_zones: frozenset[str] = frozenset()

    @classmethod
    def plain(cls, values: Times, **facts: Any) -> "Stamps":
        return cls(values, values, **facts)

    def __len__(self) -> int:
        return len(self.instants)

    @property
    def dated(self) -> bool:
        return self.instants.dtype.kind == "M"

    def take(self, rows: Any) -> "Stamps":
        return self.each(lambda column: column[rows])

    def each(self, change: Callable[[Any], Any]) -> "Stamps":
        """With `change` made to each of its columns."""
        instants = change(self.instants)
        return replace(
            self,
            instants=instants,
            local=instants if self.local is self.instants else change(self.local),
            ending=None if self.ending is None else change(self.ending),
        )

    def moved_to(self, local: Times) -> "Stamps":
        """Other times on the same wall clock. Without a zone's name, each keeps its offset."""
        instants = local
        if self.zoned:
            instants = local - (self.local - self.instants)
        if self.zone is not None:
            placed = in_zone(local, self.zone, strict=False)
            instants = np.where(np.isnat(placed), instants, placed)
        return replace(self, instants=instants, local=local, ending=None)


def stacked(parts: Sequence[Stamps]) -> Stamps:
    """The rows of times of one kind, one part after another."""
    if len(parts := [part for part in parts if len(part)] or parts[:1]) == 1:
        return parts[0]
    instants = np.concatenate([part.instants for part in parts])
    endings = [np.zeros(len(p), bool) if p.ending is None else p.ending for p in parts]
    return replace(
        parts[0],
        instants=instants,
        local=np.concatenate([part.local for part in parts]) if parts[0].zoned else instants,
        ending=None if all(part.ending is None for part in parts) else np.concatenate(endings),
        zone=parts[0].zone if len({part.zone for part in parts}) == 1 else None,
        periods=any(part.periods for part in parts),
        written_zones=frozenset().union(*(part.written_zones for part in parts)),
    )


def keys_of(times: Times) -> Keys:
    """Microseconds for dates. For numbers, the bits of their doubles, arranged to sort."""
    if times.dtype.kind in "mM":
        exact = times.astype(f"{times.dtype.kind}8[us]", copy=False)
        return np.ascontiguousarray(exact).view(np.int64)
    return _sortable((times.astype(np.float64) + 0.0).view(np.int64))


def times_of(keys: Keys, kind: str) -> Times:
    """The inverse of `keys_of`."""
    if kind == "numbers":
        return _sortable(keys).view(np.float64)
    return keys.view("m8[us]" if kind == "durations" else "M8[us]")


def _sortable(bits: Keys) -> Keys:
    return np.asarray(bits ^ (bits >> 63 & np.int64(2**63 - 1)))


def kind_of(stamps: Stamps) -> str:
    """Times of different kinds cannot be compared."""
    if stamps.ranked:
        raise ValueError("these times only have an order, and dates or numbers are needed here")
    if stamps.dated:
        return "dates with a zone" if stamps.zoned else "dates"
    return "durations" if stamps.instants.dtype.kind == "m" else "numbers"


def require_same_kind(kind: str, other: str, what: str, other_what: str) -> None:
    if kind != other:
        zones = "; give the time zone or offset in both, or in neither" * (kind[:5] == other[:5])
        kind, other = (k + " without a zone" * bool(zones and k == "dates") for k in (kind, other))
        raise ValueError(f"{what} are {kind}, but {other_what} are {other}{zones}")


def ending_rows(since_midnight: Times) -> Flags | None:
    """A clock that shows 24:00 and never 00:00 stamps the end of every interval."""
    last: Flags = since_midnight == DAY
    if not last.any():
        return None
    return last if (since_midnight == 0 * TICK).any() else np.ones(len(last), bool)


def in_zone(local: Times, zone: str, *, strict: bool) -> Times:
    """The instants of wall-clock times, with NaT for a time that the clocks skip.

    One that they repeat is NaT if `strict`, and otherwise the later of the two.
    """
    _polars.require_threads()
    import polars as pl

    try:
        placed = pl.Series(local).dt.replace_time_zone(
            zone, ambiguous="null" if strict else "latest", non_existent="null"
        )
    except pl.exceptions.PolarsError:
        raise UnknownZone(f"the time zone {zone!r} is unknown") from None
    return placed.to_numpy()
