"""A compositional target, whose parts add up to a whole."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from wakeful._hubs.columns import AS_OF, NUMBER, ROUND, ROW, filled, numbered
from wakeful._hubs.config import CHANCES, Config
from wakeful._hubs.forecasts import SUM_SLACK
from wakeful._hubs.groups import Group
from wakeful._inputs.arrays import Flags, Floats, Indices

_WHOLE = "(whole)"
# Middle quantiles add up only roughly.
_ROUGHLY = 0.15


@dataclass(frozen=True)
class Shares:
    total: float
    # For each of the group's rows: the number of its whole, and whether any member gave all of it.
    wholes: Indices
    complete: Flags

    @classmethod
    def of(cls, config: Config, group: Group) -> "Shares | None":
        """The parts are in the column over which the forecasts add up. tasks.json names none."""
        if not group.output.target.compositional or group.output.kind in CHANCES:
            return None
        total = group.output.high if math.isfinite(group.output.high) else 1.0
        columns, middles = config.free(filled(group.tasks, config.columns)), group.middles
        for parts in (name for name in columns if group.tasks[name].n_unique() > 1):
            others = [ROUND, *(name for name in columns if name != parts)]
            wholes = numbered(group.tasks, others, _WHOLE)[_WHOLE]
            sums = middles.group_by(wholes).sum().sort(_WHOLE).drop(_WHOLE).to_numpy() / total
            if np.count_nonzero(np.abs(sums - 1) < _ROUGHLY) > np.count_nonzero(sums) / 2:
                complete = (np.abs(sums - 1) < SUM_SLACK).any(axis=1)
                return cls(total, wholes.to_numpy(), complete[wholes.to_numpy()])
        return None

    def adding_up(self, values: Floats) -> Floats:
        sums = np.bincount(self.wholes, values)[self.wholes] / self.total
        return np.asarray(np.divide(values, sums, values.copy(), where=self.complete & (sums > 0)))

    def from_counts(self, reports: pl.DataFrame) -> pl.DataFrame | None:
        """Versions of the rows' outcomes as shares, or None if there are no counts among them."""
        # A new count of one part changes every share of its whole.
        rows = pl.DataFrame({_WHOLE: self.wholes}).with_row_index(ROW)
        days = reports.join(rows, ROW).select(_WHOLE, AS_OF).unique()
        versions = days.join(rows, _WHOLE).sort(AS_OF)
        versions = versions.join_asof(reports.sort(AS_OF), on=AS_OF, by=ROW, check_sortedness=False)
        value, key = pl.col(NUMBER), [_WHOLE, AS_OF]
        counts = ((value % 1 == 0) & (value >= 0)).all().over(key) & (
            value.sum().over(key) != self.total
        )
        if not len(versions.filter(counts, value.is_not_null())):
            return None
        shares = (self.total * value / value.sum().over(key)).fill_nan(None)
        return versions.select(
            ROW, AS_OF, pl.when(counts).then(shares).otherwise(value).alias(NUMBER)
        )
