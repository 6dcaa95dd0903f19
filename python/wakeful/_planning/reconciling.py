"""Making one group's forecasts add up, for each issue and time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wakeful._checks import listing
from wakeful._inputs.arrays import BadValue, Flags, Floats, Indices
from wakeful._planning import errors
from wakeful._planning.hierarchy import Hierarchy
from wakeful._planning.projection import Problem, projected
from wakeful._tables.keys import distinct
from wakeful._wording import option

# The cells of nodes by columns that are solved at once, so that they stay in the cache.
_CELLS = 2**15
# A series without a forecast takes what its aggregates leave: its variance is this many of theirs.
_VAGUE = 1e4


@dataclass(frozen=True)
class Rows:
    """What is known of each row. `overrides` is NaN where there is none."""

    nodes: Indices
    issue: Indices
    seen: Indices
    times: Indices
    forecasts: Floats
    outcomes: Floats
    overrides: Floats
    lowest: Floats
    highest: Floats

    def take(self, rows: Indices) -> "Rows":
        return Rows(*(column[rows] for column in vars(self).values()))


class Reconciled(NamedTuple):
    """Nodes by columns, each of which is one issue and time."""

    # The row of each cell, or -1.
    rows: Indices
    # The aggregates that have no row, though a member has.
    made: Flags
    # Before the overrides, and after.
    combined: Floats
    predictions: Floats


def reconciled(
    hierarchy: Hierarchy, rows: Rows, limits: tuple[float, float]
) -> Iterator[Reconciled]:
    """The rows are in order of issue. `limits` are for the aggregates that have no row."""
    firsts, column_of = distinct([rows.issue, rows.times])
    count, order = len(hierarchy.names), np.argsort(column_of, kind="stable")
    known = errors.Errors(count, rows.nodes, rows.seen, rows.forecasts, rows.outcomes)
    width = max(_CELLS // count, 1)
    edges = np.searchsorted(column_of[order], np.arange(0, len(firsts) + width, width))
    for number, start in enumerate(range(0, len(firsts), width)):
        part, issues = order[edges[number] : edges[number + 1]], rows.issue[firsts[start:][:width]]
        cells = np.full((count, len(issues)), -1)
        cells[rows.nodes[part], column_of[part] - start] = part
        if len(lost := part[cells[rows.nodes[part], column_of[part] - start] != part]):
            name = hierarchy.names[rows.nodes[lost[0]]]
            problem = f"the series {name!r} has two rows for one time, so nothing can add up to it"
            raise BadValue(int(lost[0]), "", f"{problem}; tell them apart with {option('issued')}")
        issues, which = np.unique(issues, return_inverse=True)
        means = np.column_stack([known.at(issue) for issue in issues.tolist()])
        variances = np.ascontiguousarray(errors.variances(hierarchy, means)[:, which])
        yield _Columns(hierarchy, rows, cells, limits).reconciled(variances)


class _Columns:
    def __init__(
        self, hierarchy: Hierarchy, rows: Rows, cells: Indices, limits: tuple[float, float]
    ) -> None:
        self.hierarchy, self.rows, self.cells = hierarchy, rows, cells
        self.split = split = hierarchy.bottoms
        here = cells >= 0
        has_members = hierarchy.sums(here[:split].astype(float)) > 0
        self.made = has_members & ~here[split:]
        # A series with no row counts as 0, unless it is under an aggregate of which all are so.
        exists = np.vstack([here[:split], here[split:] | has_members])
        if (bare := here[split:] & ~has_members).any():
            exists[:split] |= hierarchy.shared(bare.astype(float)) > 0
        self.exists = exists
        self.lowest = np.where(here, rows.lowest[cells], -np.inf)
        self.highest = np.where(here, rows.highest[cells], np.inf)
        self.lowest[split:][self.made], self.highest[split:][self.made] = limits
        self.lowest[:split][~exists[:split]] = self.highest[:split][~exists[:split]] = 0

    def _cells_of(self, column: Floats) -> Floats:
        return np.where(self.cells >= 0, column[self.cells], np.nan)

    def reconciled(self, variances: Floats) -> Reconciled:
        forecasts, overrides = map(self._cells_of, (self.rows.forecasts, self.rows.overrides))
        problem = Problem(forecasts, variances, self.lowest, self.highest)
        combined = predictions = self._solved(problem)
        if (fixed := ~np.isnan(overrides)).any():
            # An override passes up in full. Other series move only to meet one that is above them.
            start = np.vstack([combined[: self.split], overrides[self.split :]])
            lowest, highest = (np.where(fixed, overrides, x) for x in (self.lowest, self.highest))
            moved = self._solved(
                Problem(np.where(fixed, overrides, start), variances, lowest, highest)
            )
            moved = np.where(fixed, overrides, np.where(np.isnan(moved), combined, moved))
            predictions = np.where(fixed.any(axis=0), moved, combined)
        return Reconciled(self.cells, self.made, combined, predictions)

    def _solved(self, problem: Problem) -> Floats:
        """All nodes. One is NaN if it rests on a series of which nothing says anything."""
        hierarchy, split = self.hierarchy, self.split
        forecasts, variances = problem.forecasts.copy(), problem.variances
        blank = np.isnan(forecasts[:split]) & self.exists[:split]
        forecasts[:split] = np.nan_to_num(forecasts[:split])
        unknown = blank
        if blank.any():
            given = ~np.isnan(forecasts[split:])
            unknown = blank & (hierarchy.shared(given.astype(float)) == 0)
            variances = variances.copy()
            variances[:split] = np.where(blank, _VAGUE * variances.max(axis=0), variances[:split])
        while True:
            low, gaps = projected(
                hierarchy, replace(problem, forecasts=forecasts, variances=variances)
            )
            high = hierarchy.sums(low)
            within = np.clip(high, problem.lowest[split:], problem.highest[split:])
            # A mere sum that has left its limits is held at them.
            if not (outside := (within != high) & np.isnan(forecasts[split:])).any():
                break
            forecasts[split:][outside] = high[outside]
        if gaps.any():
            self._refuse(problem, gaps)
        if unknown.any():
            low[unknown], within[hierarchy.sums(unknown.astype(float)) > 0] = np.nan, np.nan
        return np.vstack([low, within])

    def _refuse(self, problem: Problem, gaps: Floats) -> None:
        hierarchy, split, column = self.hierarchy, self.split, int(gaps.any(axis=0).argmax())
        cells, lowest, highest = (
            x[:, column] for x in (self.cells, problem.lowest, problem.highest)
        )
        fixed, missed = (lowest == highest) & (cells >= 0), gaps[:, column] != 0
        worst = split + int(np.lexsort([np.abs(gaps[:, column]), missed & fixed[split:]])[-1])
        row, name = int(cells[worst] if cells[worst] >= 0 else cells.max()), hierarchy.names[worst]
        under = hierarchy.members[[worst - split]].toarray()[0]
        related = fixed & (np.r_[under, hierarchy.sums(under)] > 0)
        others = [repr(hierarchy.names[n]) for n in np.flatnonzero(related).tolist() if n != worst]
        beside = f" beside the overrides of {listing(others, 5)}" * bool(others)
        if fixed[worst]:
            words = f"the override of {name!r}, {lowest[worst]:.10g}, cannot be met{beside}"
            raise BadValue(row, "", f"{words}: no forecasts within their limits add up to it")
        raise BadValue(
            row, "", f"the members of {name!r} cannot add up to a value within its limits{beside}"
        )
