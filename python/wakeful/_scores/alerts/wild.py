"""Forecasts and outcomes that are far from anything usual for their series."""

from itertools import pairwise
from typing import Any

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._scores.alerts.memory import ERROR, FIRST_EXPERT, SIZE, Memory
from wakeful._scores.alerts.window import Window, starts_of

# In usual distances: how far is wild, and how far a value that has collapsed to about 0 must be.
_FAR, _CLEAR, _COLLAPSED = 25, 5, 0.005
# How far is wild if the rule, too, has set the forecast aside.
_SUSPECT = 12
# How far is no news from a forecast that has left the recent outcomes.
_HABIT = 3
# The same in sizes, where nothing is known to be usual.
UNLIKE = 0.9
# Real outcomes have spikes, so one must be this far off, or far and so many times its forecast.
_VERY_FAR, _MULTIPLE = 60, 4
# In usual sizes: how large is wild even if all the experts agree, or before anything is usual.
_HUGE = 200
# A running mean counts from this many values on, and rests on at most so many.
_FEWEST, _MOST = 5, 64
_SINGLE_ISSUES, _BLOCKS = 12, 24


def wild_forecasts(window: Window, set_aside: Flags, memory: Memory) -> Flags:
    """Rows by experts. A rule also sets aside what is merely poor, which is no news."""
    values, size, spread = window.values, window.size, window.spread
    distances = np.abs(values - window.centre[:, None])
    broken = window.astray.any(axis=1)
    distances[(window.awake == 1) & ~broken] = np.nan
    moves = _moves(window, memory)
    news = np.column_stack([size, moves, distances])
    news[:, 1:] = np.minimum(news[:, 1:], _ceiling(size)[:, None])
    usual = _running_means(memory, slice(SIZE, None), window.series, window.issues, news)
    usual_size, move, own = usual[:, 0], usual[:, 1], usual[:, FIRST_EXPERT - SIZE :]
    # Between two experts the spread is the very distance that is in question.
    crowd = np.where(window.awake > 2, spread, 0)
    growth = np.where(usual_size > 0, np.maximum(size / usual_size, 1), 1)
    floor = np.fmax(crowd, move * growth / 3)
    scale = np.maximum(own * growth[:, None], floor[:, None])
    wild = _far(values, window.centre[:, None], scale, (size + crowd)[:, None])
    # Of two who disagree, the one at fault is the one who has left the usual size.
    pairs = np.flatnonzero((window.awake == 2) & wild.any(axis=1))
    reference = np.fmax(usual_size, np.where(np.isnan(usual_size), size, 0))[pairs, None]
    strays = np.abs(np.abs(values[pairs]) - reference)
    wild[pairs] &= strays == np.nanmax(strays, axis=1, keepdims=True, initial=0)
    wild |= set_aside & (distances > np.where(scale > 0, _SUSPECT * scale, UNLIKE * size[:, None]))
    # Where half or more have left the outcomes, they are at fault, unless that is their habit.
    wild[broken] = window.astray[broken] & ~(distances[broken] <= _HABIT * own[broken])
    limit = np.where(usual_size > 0, _HUGE * (usual_size + np.nan_to_num(move)), np.inf)
    return np.asarray(wild | (np.abs(values) > limit[:, None]))


def wild_outcomes(
    outcomes: Floats, centre: Floats, spread: Floats, series: Indices, issues: Any, memory: Memory
) -> Flags:
    """They are in order of issue."""
    size = np.abs(centre) + spread
    errors = np.minimum(np.abs(outcomes - centre), _ceiling(size))[:, None]
    usual = _running_means(memory, slice(ERROR, SIZE), series, issues, errors)[:, 0]
    scale, distances = np.maximum(usual, spread), np.abs(outcomes - centre)
    spike = (np.abs(outcomes) > _COLLAPSED * np.abs(centre)) & (distances < _VERY_FAR * scale)
    return _far(outcomes, centre, scale, size) & ~(spike & (distances < _MULTIPLE * size))


def _far(values: Floats, centre: Floats, scale: Floats, size: Floats) -> Flags:
    """`scale` is NaN until there is a usual distance."""
    distances = np.abs(values - centre)
    collapsed = (np.abs(values) <= _COLLAPSED * np.abs(centre)) & (distances > _CLEAR * scale)
    # A first departure from perfect agreement is not wild for being the first.
    far = (distances > np.maximum(_FAR * scale, size / 20)) | collapsed
    huge = (size > 0) & (distances > _HUGE * size)
    return np.where(scale > 0, far, huge)


def _ceiling(size: Floats) -> Floats:
    """Keeps a wild value among the first few from setting what is usual for a long time."""
    return np.where(size > 0, 10 * size, np.inf)


def _moves(window: Window, memory: Memory) -> Floats:
    """How far each row's centre is from that of its series' row before."""
    order = np.argsort(window.series, kind="stable")
    series, centre = window.series[order], np.copysign(window.size, window.centre)[order]
    firsts, before = starts_of(series), np.roll(centre, 1)
    before[firsts] = memory.centres[series[firsts]]
    memory.centres[series[firsts - 1]] = centre[firsts - 1]
    moves = np.empty(len(order))
    moves[order] = np.abs(centre - before)
    return moves


def _running_means(
    memory: Memory, columns: slice, series: Indices, issues: Any, news: Floats
) -> Floats:
    """For each row, its series' means over earlier issues, or NaN while there are too few.

    A value counts for at most five times the mean. The last issues are taken one at a time, and
    those before them in blocks.
    """
    means, counts = memory.usual[:, columns], memory.counts[:, columns]
    before, starts = np.empty_like(news), starts_of(issues)
    early = np.linspace(0, 1, _BLOCKS) ** 2 * max(len(starts) - _SINGLE_ISSUES, 0)
    edges = np.unique(np.r_[starts[early.astype(int)], starts[-_SINGLE_ISSUES:], len(news)])
    for start, stop in pairwise(edges.tolist()):
        order = start + np.argsort(series[start:stop], kind="stable")
        firsts = starts_of(rows_series := series[order])
        block, seen = news[order], rows_series[firsts]
        old_counts, old_means = counts[seen], means[seen]
        usual = np.where(old_counts >= _FEWEST, old_means, np.nan)
        if repeats := len(seen) < len(order):
            usual = np.repeat(usual, np.diff(firsts, append=len(order)), axis=0)
        before[order], given = usual, np.isfinite(block)
        np.minimum(block, 5 * usual, out=block, where=usual > 0)
        block[~given] = 0
        if repeats:
            given = np.add.reduceat(given, firsts, dtype=np.intp)
            block = np.nan_to_num(np.add.reduceat(block, firsts))
        shares = 1 / np.maximum(total := old_counts + given, 1)
        means[seen] = old_means * (old_counts * shares) + block * shares
        counts[seen] = np.minimum(total, _MOST)
    return before
