"""Each outcome beside the last forecast of it, which an earlier run may have issued."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.ordering import starts_of
from wakeful._scores.alerts.memory import COVERAGE_ISSUES, Memory
from wakeful._scores.alerts.window import Window
from wakeful._scores.coverage import main_band
from wakeful._scores.record import Record
from wakeful._tables.keys import distinct, positions_in
from wakeful._time.stamps import Keys, keys_of

# The rows that wait are kept for so many issues.
_OPEN_ISSUES = 64
# Coverage is judged over so many issues, against this log likelihood ratio.
_SPANS, _EVIDENCE = (12, COVERAGE_ISSUES // 2), 12


class Arrived(NamedTuple):
    """Outcomes for rows that are not in the table. A key is a series' number, a time and a tie."""

    keys: Keys
    outcomes: Floats


@dataclass(frozen=True)
class Judged:
    """In order of issue. An earlier run's row is -1."""

    rows: Indices
    series: Indices
    times: Keys
    issues: Keys
    outcomes: Floats
    lower: Floats
    upper: Floats


def judged(
    record: Record, window: Window, memory: Memory, arrived: Arrived | None, *, wanted: bool
) -> Judged:
    """With `arrived`, the rows that still wait are remembered for a later run.

    Unless they are `wanted`, the rows that have their own outcome are left out.
    """
    table, rows = record.table, window.rows
    times = rows if table.time is None else keys_of(table.time.instants[rows])
    ties = np.zeros(len(rows), np.int64) if table.ties is None else table.ties[rows]
    ends = np.full((len(rows), 2), np.nan)
    if (band := main_band(record)) is not None:
        ends[:, 0] = -np.inf if band.lower is None else band.lower[rows]
        ends[:, 1] = band.upper[rows]
    given, outcomes, made = (
        np.c_[window.series, times, ties],
        window.outcomes,
        (window.awake > 0) & (wanted | np.isnan(window.outcomes)),
    )
    keys = np.r_[memory.open_keys, np.c_[given[made], window.issues[made]]]
    values = np.r_[memory.open_values, ends[made]]
    rows = np.r_[np.full(len(memory.open_keys), -1), rows[made]]
    order = np.argsort(keys[:, 3], kind="stable")
    if not len(order) or (table.issued is None and arrived is None):
        outcomes = outcomes[made][order]
    else:
        order = order[::-1][distinct(list(keys[order[::-1], :3].T))[0]][::-1]
        if arrived is not None:
            given, outcomes = np.r_[given, arrived.keys], np.r_[outcomes, arrived.outcomes]
        known = ~np.isnan(outcomes)
        places = positions_in(list(given[known].T), list(keys[order, :3].T))
        outcomes = np.r_[outcomes[known], np.nan][places]
    waiting, done = order[np.isnan(outcomes)], order[~np.isnan(outcomes)]
    if arrived is not None:
        recent = starts_of(keys[waiting, 3])[-_OPEN_ISSUES:].min(initial=len(waiting))
        memory.open_keys, memory.open_values = keys[waiting[recent:]], values[waiting[recent:]]
    series, times, _, issues = keys[done].T
    return Judged(rows[done], series, times, issues, outcomes[~np.isnan(outcomes)], *values[done].T)


def drifted(seen: Judged, counted: Flags, level: float, memory: Memory) -> tuple[Indices, Floats]:
    """The outcomes at which the band's coverage first falls well short, and that coverage."""
    which = np.flatnonzero(counted & np.isfinite(seen.upper))
    missed = ((seen.outcomes < seen.lower) | (seen.outcomes > seen.upper))[which]
    old = len(memory.misses)
    lines = np.r_[memory.misses, np.c_[seen.issues[which], missed, np.ones(len(which), np.int64)]]
    if not len(which):
        return which, np.zeros(0)
    # The outcomes of one issue may come in several runs.
    starts = starts_of(lines[:, 0])
    ends = np.r_[starts[1:], len(lines)] - 1
    lines = np.c_[lines[starts, 0], np.add.reduceat(lines[:, 1:], starts)]
    was_low = old and _low(memory.misses, 1 - level)[0][-1]
    memory.misses = lines[-COVERAGE_ISSUES:]
    low, covered = _low(lines, 1 - level)
    onsets = low & (_trailing(low, max(_SPANS)) == 1) & (ends >= old)
    if was_low:
        onsets[old - 1] = False
    return which[ends[onsets] - old], covered[onsets]


def _low(lines: Keys, allowed: float) -> tuple[Flags, Floats]:
    """Rows of one issue miss together, so an issue is one trial, or two if it has several."""
    low, covered = np.zeros(len(lines), bool), np.zeros(len(lines))
    trials = np.minimum(lines[:, 2], 2)
    for span in _SPANS:
        count = _trailing(trials, span)
        share = np.clip(_trailing(trials * lines[:, 1] / lines[:, 2], span) / count, 0, 1)
        ratios = share * np.log(share / allowed), (1 - share) * np.log((1 - share) / (1 - allowed))
        short = (share > allowed) & (count * np.nansum(ratios, axis=0) > _EVIDENCE)
        covered[short], low = 1 - share[short], low | short
    return low, covered


def _trailing(values: Any, span: int) -> Any:
    sums = np.cumsum(values)
    sums[span:] -= sums[:-span].copy()
    return sums
