"""The memory that a run adds to its table's, so that one which cannot fit is refused at once."""

import numpy as np

from wakeful import _limits
from wakeful._experts.plan import Plan
from wakeful._experts.settings import Settings
from wakeful._settings import abilities
from wakeful._tables.table import ForecastTable
from wakeful._wording import option

_FEW_WEIGHTS = 2000
# In numbers: the model of a series beside its weights, that of one of its horizons, their
# calibration, and a waiting row beside its forecasts.
_SERIES, _TASK, _CALIBRATION, _ROW = 200, 40, 50, 24


def require_memory(settings: Settings, table: ForecastTable, plan: Plan, weighed: int) -> None:
    """`weighed` is the number of rows whose weights are kept."""
    values = table.forecasts.values
    series, experts = 1 if table.series is None else len(table.series.labels), values.shape[1]
    if max(series, len(table)) * experts < _FEW_WEIGHTS:
        return
    each = experts**2 // 2 if abilities(settings.rule).quadratic else 6 * experts + _SERIES
    what = f"the weights of {experts:,} experts in {series:,} series"
    _limits.require_memory(8 * series * each, what, "use fewer experts, or run the series apart")

    width, is_dated = int(np.prod(values.shape[2:])), table.issued is not None
    tasks = len(plan.cells) // 2 if is_dated and plan.groups is None else series
    size = series * each + tasks * (_TASK + _CALIBRATION * (settings.calibrated > 0))
    size += len(table) * (2 * width + settings.calibrated) + weighed * experts * width
    row = 2 * experts * width + _ROW
    # Counting the rows that wait takes a pass over the table, so it is done only in doubt.
    if is_dated and plan.groups is None and not _limits.fits(8 * (size + len(table) * row)):
        size += row * _most_waiting(table, plan)
    _limits.require_memory(
        8 * size,
        f"combining {len(table):,} rows of {series:,} series",
        f"run the series apart, or split the rows by time and use {option('state')}",
    )


def _most_waiting(table: ForecastTable, plan: Plan) -> int:
    """The most rows that have been issued, and that the next issue may not learn."""
    assert plan.clock is not None
    cutoffs, known = plan.clock
    ends = np.arange(len(cutoffs)) if plan.closes is None else np.flatnonzero(plan.closes)
    first_to_know = np.searchsorted(cutoffs, known[~np.isnan(table.outcomes)])
    learned = np.cumsum(np.bincount(first_to_know, minlength=len(cutoffs)))[: len(cutoffs)]
    waiting = ends + 1 - np.r_[learned[1:], learned[-1:]]
    return int(waiting[: len(waiting) - plan.is_last].max(initial=0))
