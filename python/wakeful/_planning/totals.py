"""Quantiles of the total over an issue's horizons.

If the horizons' errors always went together, the total's quantile would be the sum of theirs. If
they were independent, their distances from the forecasts would add as squares. The quantile starts
halfway between the two. Its place on that line, and a shift, are learned from the errors of past
totals by gradient descent on the pinball loss, for each level and length, over all series.
"""

from dataclasses import dataclass

import numpy as np

from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._planning.errors import Errors, shown_by
from wakeful._planning.lead_times import LeadTimes

# The learning rates of the place and of the shift. Steps fall as in AdaGrad, but not to nothing.
_RATES, _KEPT = np.array([0.2, 0.05]), 0.998
# A first batch of few rows is damped as if it were one of this many.
_FEW = 20
# In usual errors. A row whose quantiles lie further apart teaches no more.
_WIDEST = 10


@dataclass(frozen=True)
class History:
    """For each row. Issues are counted within each group."""

    series: Indices
    groups: Indices
    issue: Indices
    seen: Indices
    forecasts: Floats
    outcomes: Floats


def total_quantiles(
    leads: LeadTimes,
    history: History,
    settings: Settings,
    quantiles: Floats,
    bounds: tuple[Floats, Floats],
) -> Floats:
    """The interval's ends and the quantiles, from each row's own. `bounds` are the totals'."""
    share, forecasts = settings.interval, history.forecasts[:, None]
    outer = [] if share is None else [(1 - share) / 2, (1 + share) / 2]
    levels, ends = np.array([*outer, *(settings.quantiles or ())]), len(outer)
    together = leads.running(quantiles)
    size = np.abs(distances := quantiles - forecasts)
    above, below = (
        leads.running(np.where(side, size, 0), np.hypot) for side in (distances > 0, distances < 0)
    )
    apart = leads.running(forecasts) + np.sign(above - below) * np.sqrt(
        np.abs(above - below)
    ) * np.sqrt(above + below)
    # An interval that is still unbounded stays so.
    finite = np.isfinite(apart)
    lever = np.where(finite, apart - together, 0)
    lowest, highest = (x[:, None] for x in bounds)
    found = _learned(
        leads, history, levels, np.where(finite, together + lever / 2, np.nan), lever, lowest
    )
    found = np.where(_are_counts(history)[:, None], np.round(found), found)
    found = np.where(finite, np.clip(found, lowest, highest), together)
    for part in np.split(found, [ends], axis=1):
        part.sort(axis=1)
    # Demand that cannot be negative does not shrink with the lead time.
    growing = leads.running(np.where(finite, found, -np.inf), np.maximum)
    return np.where(finite & (lowest >= 0), growing, found)


def _are_counts(history: History) -> Flags:
    """Whether the series' known outcomes are whole numbers, as its quantiles then are."""
    outcomes, moments = history.outcomes, (history.series, history.issue, history.seen)
    return shown_by(*moments, np.abs(outcomes) > 0) & ~shown_by(*moments, outcomes % 1 > 0)


def _learned(
    leads: LeadTimes, history: History, levels: Floats, start: Floats, lever: Floats, lowest: Floats
) -> Floats:
    totals, seen = leads.running(history.outcomes), leads.running(history.seen, np.maximum)
    errors = Errors(
        history.series.max() + 1, history.series, history.seen, history.forecasts, history.outcomes
    )
    cells = history.groups * leads.lengths.max() + leads.lengths - 1
    slopes, energy = np.zeros((2, cells.max() + 1, len(levels), 2))
    found, usual, longer = start.copy(), np.zeros(len(start)), leads.lengths > 1

    def quantiles(rows: Indices) -> Floats:
        own = slopes[cells[rows]]
        return np.asarray(start[rows] + own[..., 0] * lever[rows] + own[..., 1] * usual[rows, None])

    def learn(rows: Indices) -> None:
        rows = rows[usual[rows] > 0]
        signs = np.stack(np.broadcast_arrays(lever[rows] / usual[rows, None], 1.0), axis=2)
        signs = signs.clip(-_WIDEST, _WIDEST)
        outcomes, floor, issued = totals[rows, None], lowest[rows], quantiles(rows)
        # A quantile that was raised to the floor has met an outcome there exactly.
        surprise = np.where(
            (outcomes <= floor) & (issued <= floor), 0, levels - (outcomes <= issued)
        )
        surprise[np.isnan(issued)] = 0
        which, codes, counts = np.unique(cells[rows], return_inverse=True, return_counts=True)
        gradient, squares = (
            _means(codes, counts, x) for x in (surprise[..., None] * signs, signs**2)
        )
        squares *= (levels * (1 - levels))[:, None]
        before = np.where(
            energy[which] > 0, _KEPT * energy[which], squares * (_FEW / counts)[:, None, None]
        )
        energy[which] = before + squares
        slopes[which] += _RATES * gradient / np.sqrt(energy[which] + 1e-12)

    count = history.issue.max() + 1
    lessons = _in_turn(seen, longer & ~np.isnan(totals), count)
    for issue, rows in enumerate(_in_turn(history.issue, longer, count)):
        if len(lessons[issue]):
            learn(lessons[issue])
        squares = np.nan_to_num(errors.at(issue)[history.series[rows]])
        usual[rows] = np.sqrt(squares * leads.lengths[rows])
        found[rows] = quantiles(rows)
    return found


def _in_turn(issues: Indices, wanted: Flags, count: int) -> list[Indices]:
    rows = np.flatnonzero(wanted)
    rows = rows[np.argsort(issues[rows], kind="stable")]
    return np.split(rows, np.searchsorted(issues[rows], np.arange(1, count + 1)))[:count]


def _means(codes: Indices, counts: Indices, values: Floats) -> Floats:
    columns = values.reshape(len(values), values.shape[1] * 2).T
    sums = np.column_stack([np.bincount(codes, column, len(counts)) for column in columns])
    return np.asarray((sums / counts[:, None]).reshape(len(counts), *values.shape[1:]))
