"""Times that have been read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import Flags

Times = NDArray[Any]

TICK = np.timedelta64(1, "us")
MINUTE = np.timedelta64(60_000_000, "us")
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class UnknownZone(ValueError):
    """A name that the tz database lacks."""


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

    @classmethod
    def plain(cls, values: Times, *, ranked: bool = False) -> "Stamps":
        return cls(values, values, ranked=ranked)

    def __len__(self) -> int:
        return len(self.instants)

    @property
    def dated(self) -> bool:
        return self.instants.dtype.kind == "M"

    def take(self, rows: Any) -> "Stamps":
        instants = self.instants[rows]
        return replace(
            self,
            instants=instants,
            local=instants if self.local is self.instants else self.local[rows],
            ending=None if self.ending is None else self.ending[rows],
        )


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
    import polars as pl

    try:
        placed = pl.Series(local).dt.replace_time_zone(
            zone, ambiguous="null" if strict else "latest", non_existent="null"
        )
    except pl.exceptions.PolarsError:
        raise UnknownZone(f"the time zone {zone!r} is unknown") from None
    return placed.to_numpy()
