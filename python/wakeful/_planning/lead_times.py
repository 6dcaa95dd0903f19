"""Adding up over an issue's horizons, which must have no gap."""

from typing import Any

import numpy as np

from wakeful._inputs.arrays import BadValue, Flags, Floats, Indices
from wakeful._inputs.labels import cell_of
from wakeful._tables.keys import Steps, distinct, positions_in
from wakeful._tables.table import ForecastTable
from wakeful._time.stamps import keys_of
from wakeful._wording import option


class LeadTimes:
    """The rows of each series and issue, in order of time."""

    def __init__(self, table: ForecastTable, steps: Steps, series: Indices) -> None:
        assert steps.closes is not None
        self._table, self._series = table, series
        self._order = order = steps.rows(np.arange(len(table)))
        starts = np.r_[True, steps.closes[:-1] | (np.diff(series[order]) != 0)]
        self._issue = steps.restore(np.cumsum(steps.closes) - steps.closes)
        depth = np.arange(len(order)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
        # The steps that come first in their issue, those that come second, and so on.
        layers = np.split(np.argsort(depth, kind="stable"), np.cumsum(np.bincount(depth))[:-1])
        self._links = [(order[layer], order[layer - 1]) for layer in layers[1:]]
        self._firsts = order[layers[0]]
        self.lengths = steps.restore(depth + 1)

    def running(self, values: Any, operation: Any = np.add) -> Any:
        values = values.copy()
        for rows, before in self._links:
            values[rows] = operation(values[rows], values[before])
        return values

    def after_gaps(self, horizons: Any, forecasts: Floats) -> Flags:
        """The rows with a forecast that lack one for the time before."""
        assert self._table.time is not None
        series, times = self._series, keys_of(self._table.time.instants)
        firsts, pair_of = distinct([series, times])
        ranked = firsts[np.lexsort([times[firsts], series[firsts]])]
        # For each row, one that has its series' previous time, in any issue. Or itself.
        earlier = np.empty(len(firsts), np.intp)
        before = np.roll(ranked, 1)
        earlier[pair_of[ranked]] = np.where(
            (series[before] == series[ranked]) & (times[before] < times[ranked]), before, ranked
        )
        previous, gaps = times[earlier[pair_of]], np.zeros(len(times), bool)
        if self._links:
            rows, before = map(np.concatenate, zip(*self._links, strict=True))
            strides, least = horizons[rows] - horizons[before], np.full(series.max() + 1, np.inf)
            np.minimum.at(least, series[rows], np.where(strides > 0, strides, np.inf))
            gaps[rows] = (previous[rows] != times[before]) | (strides > 1.5 * least[series[rows]])
            gaps[rows] |= np.isnan(forecasts[before])
        # A first horizon is missing if the series has that time, and the issue forecasts it.
        rows, covered = self._firsts, distinct([self._issue, times])[0]
        found = positions_in(
            [self._issue[covered], times[covered]], [self._issue[rows], previous[rows]]
        )
        gaps[rows] = (found >= 0) & (previous[rows] < times[rows])
        return np.asarray(gaps & ~np.isnan(forecasts))


def gap_at(table: ForecastTable, row: int, horizon: float) -> BadValue:
    names = [x.labels[x.codes[row]] for x in (table.series, table.groups) if x is not None]
    whose = (
        f"the series {cell_of(names[0] if len(names) == 1 else tuple(names))!r}" if names else "it"
    )
    return BadValue(
        row,
        "",
        f"{whose} has a gap in this issue's horizons: the forecast before horizon {horizon:g} is "
        f"missing, and {option('cumulative', True)} needs every one",
    )
