"""The Diebold-Mariano test of whether two forecasts are equally good."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakeful import _checks, _core
from wakeful._inputs.arrays import Floats
from wakeful._inputs.ordering import sorted_order
from wakeful._scores.grouping import sums_by
from wakeful._scores.measure import Measure
from wakeful._scores.record import Record
from wakeful._scores.skill import BASELINES, expert_losses, forecaster_names
from wakeful._time.stamps import Times

LEVEL = 0.05
_FEWEST_WAVES, _USUAL_WAVES, _MOST_WAVES = 3, 8, 40
_FEWEST_ISSUES, _MOST_BINS = 8, 4096
_HUGE = 1e15


@dataclass(frozen=True)
class Difference:
    """Between the combination and a rival on the rows that both have, in the result's measure."""

    against: str
    measure: str
    rows: int
    issues: int
    ours: float = math.nan
    theirs: float = math.nan
    difference: float = math.nan
    lower: float = -math.inf
    upper: float = math.inf
    p_value: float = math.nan

    @property
    def reason(self) -> str | None:
        """Why there is no p-value, or None if there is one."""
        if not self.rows:
            return "no row has an outcome and both forecasts"
        if too_large(self.ours, self.theirs):
            return "the losses are too large to compare"
        if math.isinf(self.ours) or math.isinf(self.theirs):
            return "a loss is infinite, or too large to compute"
        return "too few issues" if math.isnan(self.p_value) else None


def too_large(ours: float, theirs: float) -> bool:
    """Both have overflowed, or a huge value that they share has swamped all their other rows."""
    return min(ours, theirs) > _HUGE and math.isclose(ours, theirs)


def compare(record: Record, against: Hashable, first_issue: int = 0) -> Difference:
    names, measure = forecaster_names(record), Measure.of(record.loss)
    if (name := str(against)) not in names[1:]:
        raise ValueError(f"compare with one of {_checks.listing(names[1:], 30)}, not {against!r}")
    ours, codes = record.scores.combined, record.issue_numbers
    counts: Any = ~np.isnan(ours) & (codes >= first_issue)
    if name in BASELINES:
        losses = [counts, ours, getattr(record.scores, name)]
    else:
        expert = names.index(name) - len(BASELINES)
        theirs, awake = expert_losses(record, slice(None), slice(expert, expert + 1))
        counts = counts * awake[:, 0]
        with np.errstate(invalid="ignore"):
            losses = [counts, counts * ours, counts * theirs[:, 0]]
    if not (rows := int(np.count_nonzero(counts))):
        return Difference(name, measure.name, 0, 0)
    sizes, *totals = sums_by(codes, counts if name in BASELINES else counts > 0, losses)[1]
    spans = spans_of(record) if len(sizes) >= _FEWEST_ISSUES else None
    return tested(name, measure, rows, sizes, totals, 1 if spans is None else overlap(*spans))


def tested(
    name: str, measure: Measure, rows: int, sizes: Floats, totals: Sequence[Floats], overlap: float
) -> Difference:
    """For each issue: its rows, and the total losses of the combination and of its rival."""
    if not rows:
        return Difference(name, measure.name, 0, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        own, other = (float(measure(total.sum() / sizes.sum())) for total in totals)
    found = name, measure.name, rows, len(sizes), own, other, own - other
    if not math.isfinite(own + other) or too_large(own, other):
        return Difference(*found)
    margin, p_value = diebold_mariano(totals[0] - totals[1], sizes, overlap)
    # A difference of roots is the difference of the squares over the sum of the roots.
    margin *= 1 / (own + other or 1) if measure.rooted else measure.scale
    return Difference(*found, own - other - margin, own - other + margin, p_value)


def spans_of(record: Record) -> tuple[Times, Times, Times] | None:
    """Each issue's time, and the first and the last time that it forecasts."""
    table, codes = record.table, record.issue_numbers
    if table.issued is None or table.time is None:
        return None
    order = record.steps.order if table.groups is None else sorted_order([codes])
    starts = np.cumsum(sizes := np.bincount(codes)) - sizes
    rows, times = starts, table.time.instants
    if order is not None:
        rows, times = order[starts], times[order]
    plain = times.view(np.int64) if times.dtype.kind in "mM" else times
    first, last = (f.reduceat(plain, starts).view(times.dtype) for f in (np.minimum, np.maximum))
    return table.issued.instants[rows], first, last


def overlap(issued: Times, first: Times, last: Times) -> float:
    """How many issues are typically made, from one issue up to the last time that it forecasts."""
    spans = np.searchsorted(issued, last) - np.searchsorted(issued, np.minimum(issued, first))
    spans += first <= issued  # an issue at its last time does not know that outcome either
    # The spans of the last issues are cut short by the end of the table.
    return max(float(np.median(spans[: len(spans) // 2 + 1])), 1)


def diebold_mariano(differences: Floats, sizes: Floats, overlap: float) -> tuple[float, float]:
    """The 95% margin of the mean difference per row, and the two-sided p-value of its being 0.

    Each issue has a sum of differences over `sizes` rows. The long-run variance is the mean square
    of the slowest cosine waves in them, and then the ratio has Student's distribution, with a
    degree of freedom for each wave. Waves must be slower than the dependence between issues.
    """
    issues, unit = len(sizes), float(np.abs(differences).max()) or 1.0
    mean = float((differences / unit).sum() / sizes.sum())
    residuals = differences / unit - mean * sizes
    lagged, square = (residuals[1:] * residuals[:-1]).sum(), np.square(residuals).sum()
    persistence = min(max(float(lagged / square), 0), 0.99) if square else 0
    reach = max(overlap, (1 + persistence) / (1 - persistence))
    waves = int(min(issues / reach, max(0.4 * issues ** (2 / 3), _USUAL_WAVES), _MOST_WAVES))
    if issues < max(_FEWEST_ISSUES, _FEWEST_WAVES * overlap):
        return math.inf, math.nan
    waves = min(max(waves, _FEWEST_WAVES), issues - 1)
    starts = np.arange(0, issues, -(-issues // _MOST_BINS))
    middles = (starts + np.r_[starts[1:], issues]) / (2 * issues)
    cosines = np.cos(np.pi * np.outer(np.arange(1, waves + 1), middles))
    amplitudes = (cosines * np.add.reduceat(residuals, starts)).sum(axis=1)
    error = math.sqrt(2 * np.square(amplitudes).mean()) / float(sizes.sum())
    if not error:
        return 0.0, float(mean == 0)
    critical, p_value = _core.t_test(mean / error, waves, LEVEL)
    return critical * error * unit, p_value
