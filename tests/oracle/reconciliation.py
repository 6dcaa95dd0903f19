"""Reconciliation from its definition, with dense matrices."""

from itertools import product

import numpy as np


def nearest(sums, forecasts, variances, low, high):
    """The best of all choices of which nodes stand at a bound. `sums` is nodes by bottom series."""
    best, least = None, np.inf
    weighted = sums.T / variances
    for ends in product([np.nan, *filter(np.isfinite, (low, high))], repeat=len(sums)):
        held = ~np.isnan(ends := np.array(ends))
        system = np.block(
            [[weighted @ sums, sums[held].T], [sums[held], np.zeros((held.sum(),) * 2)]]
        )
        found = np.linalg.lstsq(system, np.r_[weighted @ forecasts, ends[held]])[0]
        values = sums @ found[: sums.shape[1]]
        cost = ((values - forecasts) ** 2 / variances).sum()
        if low - 1e-9 <= values.min() and values.max() <= high + 1e-9 and cost < least:
            best, least = values, cost
    return best


def error_variance(rows, issue):
    """Of a series' (time, error) pairs: the fading mean over known times of the mean square."""
    times = sorted({time for time, _ in rows if time <= issue})
    squares = [np.mean([error**2 for time, error in rows if time == each]) for each in times]
    return np.average(squares, weights=0.98 ** np.arange(len(times))[::-1]) if times else 1.0
