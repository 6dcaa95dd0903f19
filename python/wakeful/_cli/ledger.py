"""Which rows a state file has learned.

A row is known by its series, its time, and its place among the rows that share both. Regular
times are stored as runs, so a ledger without gaps does not grow with the rounds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from wakeful import _limits
from wakeful._experts.rows import Rows
from wakeful._inputs.arrays import Flags
from wakeful._inputs.labels import Registry
from wakeful._inputs.times import Times

_KEY = ["series", "place", "time"]


def comparable(times: Times) -> Any:
    """Microseconds for dates, and doubles for numbers."""
    if times.dtype.kind in "mM":
        return times.astype(f"{times.dtype.kind}8[us]").view(np.int64)
    return times.astype(np.float64) + 0.0


@dataclass
class Ledger:
    series: Registry
    learned: pl.DataFrame

    @classmethod
    def decoded(cls, saved: dict[str, Any]) -> "Ledger":
        runs = np.array(saved["runs"], np.int64).reshape(-1, 4)
        _limits.require_memory(
            100 * sum(runs[:, 3].tolist()), "the list of learned rows", "start a new state"
        )
        keys = np.repeat(runs[:, :3], runs[:, 3], axis=0).cumsum(axis=0)
        return cls(Registry.of(saved["series"]), pl.DataFrame(dict(zip(_KEY, keys.T, strict=True))))

    def encoded(self) -> dict[str, Any]:
        steps = np.diff(self.learned.sort(_KEY).to_numpy(), axis=0, prepend=0)
        starts = np.flatnonzero(np.r_[True, (steps[1:] != steps[:-1]).any(axis=1)][: len(steps)])
        runs = np.column_stack([steps[starts], np.diff(starts, append=len(steps))])
        return {"series": list(self.series), "runs": runs.reshape(-1).tolist()}

    def keys(self, rows: Rows) -> pl.DataFrame:
        """Without times, a row's time is its number."""
        series = self.series.enrol(rows.series, len(rows), "series")
        times = np.arange(len(rows)) if rows.moment is None else comparable(rows.moment)
        numbers = np.zeros(len(rows), np.int64) if series is None else series.astype(np.int64)
        keys = pl.DataFrame({"series": numbers, "time": times.view(np.int64)})
        return keys.with_columns(place=pl.int_range(pl.len()).over("series", "time")).select(_KEY)

    def has(self, keys: pl.DataFrame) -> Flags:
        marked = self.learned.with_columns(learned=True)
        found = keys.join(marked, on=_KEY, how="left", maintain_order="left")["learned"]
        return found.is_not_null().to_numpy()

    def add(self, keys: pl.DataFrame) -> None:
        self.learned = pl.concat([self.learned, keys])
