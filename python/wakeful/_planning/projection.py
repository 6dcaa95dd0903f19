"""The nearest forecasts that add up and stay within their bounds.

Each column is one problem: minimise the sum over nodes of (x - forecast)^2 / variance, where every
aggregate is the sum of its members and every x is within its bounds. Given a multiplier for each
aggregate, the best x is the forecast, shifted and clipped. Newton's method finds the multipliers at
which the sums hold, and conjugate gradients find its steps, so only sparse products are needed.

A column stops when it is solved, so its result does not depend on the others.
"""

from dataclasses import dataclass, replace

import numpy as np

from wakeful._inputs.arrays import Flags, Floats
from wakeful._planning.hierarchy import Hierarchy

# Gaps, as shares of an aggregate's size. One that is fixed is closed down to rounding if it can be.
_CLOSE, _EXACT = 1e-10, 4e-16
_MOST_STEPS, _MOST_PRODUCTS, _MOST_TRIALS = 80, 500, 60
# Keeps the step finite where an aggregate and all its members are at their bounds.
_RIDGE = 1e-10
# A step is long enough once the slope has fallen to this share.
_LEVEL = 0.1


@dataclass(frozen=True)
class Problem:
    """Nodes by columns. An aggregate whose forecast is NaN is the mere sum of its members."""

    forecasts: Floats
    variances: Floats
    lowest: Floats
    highest: Floats


def _dot(one: Floats, other: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", one, other))


def projected(hierarchy: Hierarchy, problem: Problem) -> tuple[Floats, Floats]:
    """The bottom series, and each aggregate's gap. That is 0 unless the bounds cannot all hold."""
    found, gaps = _Projection(hierarchy, problem).solved()
    for column in np.flatnonzero(gaps.any(axis=0)).tolist():
        one = Problem(*(x[:, [column]] for x in vars(problem).values()))
        if (start := _feasible(hierarchy, one)) is None:
            break
        # Variances that lie very far apart, or hundreds of overrides, can defeat Newton's method.
        # Then any forecasts that add up are better than none.
        milder = replace(one, variances=np.sqrt(one.variances))
        for each in (milder, replace(one, forecasts=start, variances=np.ones_like(start))):
            if gaps[:, column].any():
                found[:, [column]], gaps[:, [column]] = _Projection(hierarchy, each).solved()
    return found, gaps


def _feasible(hierarchy: Hierarchy, problem: Problem) -> Floats | None:
    """One column's nearest forecasts in absolute distance, roughly. None if there are none."""
    from scipy import optimize, sparse

    split, bound = hierarchy.bottoms, ~np.isnan(problem.forecasts)
    start = np.clip(np.nan_to_num(problem.forecasts), problem.lowest, problem.highest)
    unit = 1e-4 * np.abs(start).max() or 1.0
    start[split:] = hierarchy.sums(start[:split])
    below, above = (
        np.where(bound, x - start, end)[:, 0] / unit
        for x, end in [(problem.lowest, -np.inf), (problem.highest, np.inf)]
    )
    # The unknowns are each bottom series' rise and fall.
    sums = sparse.hstack([hierarchy.members, -hierarchy.members])
    found = optimize.milp(
        np.ones(2 * split),
        bounds=optimize.Bounds(0, np.r_[above[:split], -below[:split]]),
        constraints=optimize.LinearConstraint(sums, below[split:], above[split:]),
    )
    if found.x is None:
        return None
    low = start[:split] + unit * (found.x[:split] - found.x[split:])[:, None]
    return np.where(bound, np.vstack([low, hierarchy.sums(low)]), np.nan)


class _Projection:
    def __init__(self, hierarchy: Hierarchy, problem: Problem) -> None:
        self.hierarchy, self.problem, self.split = hierarchy, problem, hierarchy.bottoms
        self.bound = ~np.isnan(problem.forecasts[self.split :])
        # The forecasts, shifted by the multipliers and not yet clipped.
        self.shifted = np.nan_to_num(problem.forecasts)

    def _clipped(self, values: Floats) -> Floats:
        return np.minimum(np.maximum(values, self.problem.lowest), self.problem.highest)

    def solved(self) -> tuple[Floats, Floats]:
        problem, split, sums = self.problem, self.split, self.hierarchy.sums
        fixed = problem.lowest[split:] == problem.highest[split:]
        sizes = np.abs(self._clipped(self.shifted))
        sizes = sums(sizes[:split]) + sizes[split:] + 1e-6 * sizes.max(axis=0) + 1e-300
        wanted = np.where(fixed, _EXACT, _CLOSE)
        widest = sums(problem.variances[:split]) + problem.variances[split:]
        count = self.shifted.shape[1]
        live, best = np.ones(count, bool), np.full(count, np.inf)
        for step in range(_MOST_STEPS + 1):
            values = self._clipped(self.shifted)
            gaps = (values[split:] - sums(values[:split])) * self.bound
            shares = np.abs(gaps) / sizes
            worst = shares.max(axis=0, initial=0)
            live &= (shares > wanted).any(axis=0) & ((worst > _CLOSE) | (worst < best / 2))
            best = np.minimum(best, worst)
            if step == _MOST_STEPS or not live.any():
                break
            # Until it is known who is at a bound, a rough step does as well as an exact one.
            tolerance = np.clip(np.maximum(worst, 0.1 * _EXACT / (worst + 1e-300)), 1e-6, 0.03)
            movable = (
                problem.variances * (values == self.shifted) * (problem.lowest < problem.highest)
            )
            direction = self._newton(gaps * live, movable, widest, tolerance)
            self._advance(np.vstack([self.hierarchy.shared(direction), -direction]), values, gaps)
        return values[:split], np.where(shares > _CLOSE, gaps, 0)

    def _newton(self, gaps: Floats, movable: Floats, widest: Floats, tolerance: Floats) -> Floats:
        """Conjugate gradients, scaled by the diagonal."""
        sums, shared = self.hierarchy.sums, self.hierarchy.shared
        low, high = movable[: self.split], movable[self.split :]
        diagonal = sums(low) + high
        ridge = np.where(diagonal > 0, _RIDGE * diagonal, 1e-3 * widest)
        high, scaling = high + ridge, self.bound / (diagonal + ridge)
        found, left = np.zeros_like(gaps), gaps.copy()
        direction = scaling * left
        size = _dot(left, direction)
        goal = tolerance**2 * size
        live: Flags = size > 0
        for _ in range(_MOST_PRODUCTS):
            if not live.any():
                break
            product = sums(low * shared(direction)) + high * direction
            length = _ratio(size, _dot(direction, product), live)
            found += length * direction
            left -= length * product
            scaled = scaling * left
            before, size = size, _dot(left, scaled)
            live &= size > goal
            direction = scaled + _ratio(size, before, live) * direction
        return found

    def _advance(self, pull: Floats, values: Floats, gaps: Floats) -> None:
        """Goes along each column's step to where the dual objective is about level."""
        move, start = self.problem.variances * pull, _dot(pull[self.split :], gaps)
        length, short, long = np.ones(len(start)), np.zeros(len(start)), np.full(len(start), np.inf)
        for _ in range(_MOST_TRIALS):
            slope = start + _dot(pull, self._clipped(self.shifted + length * move) - values)
            if not (off := (np.abs(slope) > -_LEVEL * start) & (start < 0)).any():
                break
            short, long = np.where(slope < 0, length, short), np.where(slope < 0, long, length)
            trial = np.where(short > 0, np.minimum((short + long) / 2, 8 * short), long / 8)
            length = np.where(off, trial, length)
        else:
            # An objective that rises without end belongs to bounds that cannot all hold.
            length = np.where(off, np.where(np.isinf(long), 1, short), length)
        self.shifted += length * move


def _ratio(top: Floats, bottom: Floats, live: Flags) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(top), where=live & (bottom > 0)))
