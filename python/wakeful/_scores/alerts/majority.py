"""Rows in which half the feeds or more have left their series' recent outcomes.

The experts' median is broken there too, so it cannot tell who is at fault.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._scores.alerts.memory import RECENT_OUTCOMES, Memory
from wakeful._scores.alerts.outcomes import Arrived
from wakeful._scores.alerts.window import Window, middles, starts_of
from wakeful._scores.record import Record
from wakeful._time.stamps import Keys, keys_of

# In usual steps of the outcome: how far is astray, and how far a value of about 0 must be.
_FAR, _CLEAR, _COLLAPSED = 15, 1, 0.005
# It must also be off by so many usual sizes, or below this share of the smallest outcome.
_SIZES, _SHRUNK = 2, 1 / 3
_FEWEST, _BLOCK_ROWS = 5, 2**13


def mended(record: Record, window: Window, memory: Memory, arrived: Arrived | None) -> Window:
    """Marks who is astray in such rows, and centres them on the others or on the last outcome."""
    table = record.table
    times = window.rows if table.time is None else keys_of(table.time.instants[window.rows])
    recent = _Recent(window, times, table.outcomes[window.rows], memory, arrived)
    last = recent.before(np.arange(len(times)), 1)[:, 0].astype(float)
    moved = np.abs(window.values - last[:, None]) > np.abs(last[:, None]) / 2
    suspects, astray = np.flatnonzero(_half(moved, window.awake)), np.zeros_like(moved)
    for top in range(0, len(suspects), _BLOCK_ROWS):
        rows = suspects[top : top + _BLOCK_ROWS]
        off = _astray(window.values[rows], recent.before(rows, RECENT_OUTCOMES))
        astray[rows] = off & _half(off, window.awake[rows])[:, None]
    if arrived is not None:
        recent.remember()
    if not astray.any():
        return window
    zeros = np.abs(window.values) < _COLLAPSED * np.abs(last[:, None])
    astray = _through_issue(astray, zeros, window)
    rows = np.flatnonzero(astray.any(axis=1))
    centre, spread, size = (x.copy() for x in (window.centre, window.spread, window.size))
    sound = np.where(astray[rows], np.nan, window.values[rows])
    _, centre[rows], spread[rows], size[rows] = middles(sound)
    # The spread stays NaN, so no outcome is blamed for being far from such a row.
    rows = rows[np.isnan(centre[rows])]
    centre[rows], size[rows] = last[rows], np.abs(last[rows])
    return replace(window, centre=centre, spread=spread, size=size, astray=astray)


def _through_issue(astray: Flags, zeros: Flags, window: Window) -> Flags:
    """Zeros from feeds that broke elsewhere in the issue are at fault, even in a noisy series."""
    starts = starts_of(window.issues)
    sizes = np.diff(np.r_[starts, len(zeros)])
    likely = zeros & np.repeat(np.logical_or.reduceat(astray, starts), sizes, axis=0)
    return np.asarray(astray | likely & _half(likely, window.awake)[:, None])


def _half(flags: Flags, awake: Indices) -> Flags:
    return np.asarray(2 * np.count_nonzero(flags, axis=1) >= np.maximum(awake, 1))


def _astray(values: Floats, outcomes: Any) -> Flags:
    """Far from every recent outcome, so that a series' own zeros and peaks are no news."""
    counts, sizes = np.count_nonzero(~np.isnan(outcomes), axis=1), np.abs(outcomes)
    size = np.sort(sizes, axis=1)[np.arange(len(sizes)), counts // 2, None]
    steps = np.minimum(np.abs(np.diff(outcomes, axis=1)), size)
    step = np.maximum(np.nansum(steps, axis=1) / (counts - 1), size[:, 0] / 50)[:, None]
    gaps = np.full(values.shape, np.inf)
    for column in outcomes.T:
        np.fmin(gaps, np.abs(values - column[:, None]), out=gaps)
    low, high = np.fmin.reduce(outcomes, axis=1), np.fmax.reduce(outcomes, axis=1)
    shares = values / np.where(low > 0, low, np.where(high < 0, high, np.nan))[:, None]
    far = (gaps > _FAR * step) & ((gaps > _SIZES * size) | (shares < _SHRUNK))
    collapsed = (gaps > _CLEAR * step) & (np.abs(shares) <= _COLLAPSED)
    known = (counts >= _FEWEST)[:, None] & (size > 0) & ~np.isnan(values)
    return np.asarray((far | collapsed) & known)


class _Recent:
    """Each series' outcomes in order of time: those remembered, and then this run's."""

    def __init__(
        self, window: Window, times: Keys, outcomes: Floats, memory: Memory, arrived: Arrived | None
    ) -> None:
        self._memory, self._series = memory, window.series
        series, moments = window.series, times
        if arrived is not None:
            series, moments = np.r_[series, arrived.keys[:, 0]], np.r_[times, arrived.keys[:, 1]]
            outcomes = np.r_[outcomes, arrived.outcomes]
        self._moments, ranks = np.unique(moments, return_inverse=True)
        self._span = max(len(self._moments), 1)
        keys = series.astype(np.int64) * self._span + ranks
        new = ~np.isnan(outcomes) & (moments > memory.recent_times[series])
        self._keys, firsts = np.unique(keys[new], return_index=True)
        self._outcomes = np.r_[outcomes[new][firsts], np.nan].astype(np.float32)
        # A row is held against the outcomes from before the first time that its issue forecasts.
        starts = np.union1d(starts_of(window.issues), starts_of(window.series))
        ends = np.minimum.reduceat(keys[: len(times)], starts)
        self._ends = np.repeat(
            np.searchsorted(self._keys, ends), np.diff(np.r_[starts, len(times)])
        )

    def before(self, rows: Indices, count: int) -> Any:
        """Rows by outcomes, the newest first, and NaN where there are no more."""
        return self._back(self._series[rows], self._ends[rows], count)

    def _back(self, series: Any, ends: Any, count: int) -> Any:
        new = ends - np.searchsorted(self._keys, series.astype(np.int64) * self._span)
        back = np.arange(count)
        old = back - new[:, None]
        return np.where(
            old < 0,
            self._outcomes[np.maximum(ends[:, None] - 1 - back, 0)],
            self._memory.recent[series[:, None], np.maximum(old, 0)],
        )

    def remember(self) -> None:
        series, ranks = np.divmod(self._keys, self._span)
        lasts = np.flatnonzero(np.diff(series, append=-1))
        for top in range(0, len(lasts), _BLOCK_ROWS):
            part = lasts[top : top + _BLOCK_ROWS]
            self._memory.recent[series[part]] = self._back(series[part], part + 1, RECENT_OUTCOMES)
        self._memory.recent_times[series[lasts]] = self._moments[ranks[lasts]]
